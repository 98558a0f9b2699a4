#pragma once

#include <filesystem>

#include "tools/traces/chakra/trace.h"

namespace stepcast::chakra {

/// Reads one rank's file after another, in any schema, gzipped or not. Neighbouring ranks share
/// most of their records, and those are decoded once.
class TraceReader {
 public:
  /// A record's place in a file.
  struct Span {
    int start = 0;
    int size = 0;
  };

  /// Valid until the next call. Throws an InputError that names the file, and the record or node.
  const Trace& read(const std::filesystem::path& path);

 private:
  void read_records(std::string bytes);

  Trace trace_;
  std::string bytes_;
  /// Where each node's record lies in `bytes_`.
  std::vector<Span> records_;
};

/// Writes one rank's file after another. A node without a group or a peer is encoded only once, and
/// in v0.0.4 so is the rank-independent part of every other node.
class TraceWriter {
 public:
  /// `trace` must outlive this. Its nodes' groups and peers may change between calls.
  TraceWriter(const Trace& trace, Schema schema);

  [[nodiscard]] std::string file(Rank rank, bool gzipped) const;

 private:
  /// What all ranks share of a node's record: the whole of it, or what surrounds its address.
  struct Shared {
    std::string start;
    std::string end;
  };

  [[nodiscard]] std::string record(const Node& node, Rank rank) const;

  const Trace& trace_;
  Schema schema_;
  std::vector<Shared> shared_;
};

}  // namespace stepcast::chakra
