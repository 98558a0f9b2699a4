#pragma once

#include <filesystem>

#include "formats/chakra/trace.h"

namespace stepcast::chakra {

/// Reads one rank's file after another, in any schema, gzipped or not. Neighbouring ranks share
/// most of their records, and those are decoded once.
class TraceReader {
 public:
  /// Valid until the next call. Throws an InputError that names the file, and the record or node.
  const Trace& read(const std::filesystem::path& path);

 private:
  void read_records(std::string bytes);

  Trace trace_;
  std::string bytes_;
  /// Of the nodes, in `bytes_`: the start and the size.
  std::vector<std::pair<std::size_t, std::size_t>> records_;
};

/// The same for writing: a node that has no group and no peer is encoded once.
class TraceWriter {
 public:
  /// `trace` must outlive this. Its nodes' groups and peers may change between calls.
  TraceWriter(const Trace& trace, Schema schema);

  [[nodiscard]] std::string file(Rank rank, bool gzipped) const;

 private:
  [[nodiscard]] std::string record(const Node& node, Rank rank) const;

  const Trace& trace_;
  Schema schema_;
  /// By node. Empty for those that differ between ranks.
  std::vector<std::string> shared_;
};

}  // namespace stepcast::chakra
