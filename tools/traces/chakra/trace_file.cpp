#include "tools/traces/chakra/trace_file.h"

#include <fmt/format.h>
#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <utility>

#include "core/files.h"
#include "core/plain_text.h"
#include "core/quantity.h"
#include "formats/gzip.h"
#include "tools/traces/chakra/records.h"

namespace stepcast::chakra {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

constexpr Bytes largest_trace = 1024_MiB;
/// A node takes hundreds of bytes in memory, and may take three in a file.
constexpr int max_records = 10'000'000;

/// Each record is a varint length and then a message.
std::vector<TraceReader::Span> find_records(const std::string& bytes) {
  std::vector<TraceReader::Span> records;
  CodedInputStream stream(reinterpret_cast<const std::uint8_t*>(bytes.data()), length(bytes));
  while (stream.CurrentPosition() < length(bytes)) {
    const int start = stream.CurrentPosition();
    int size = 0;
    if (!stream.ReadVarintSizeAsInt(&size) || !stream.Skip(size)) {
      throw InputError(
          fmt::format("record {}, at byte {}, reaches past the end. The file is truncated, or is "
                      "no Chakra trace.",
                      records.size() + 1, start));
    }
    if (size == 0 && !records.empty() && records.back().size == 0) {
      throw InputError(
          fmt::format("it holds zeros from byte {} on. The file is damaged, or is no Chakra trace.",
                      start - 1));
    }
    if (length(records) == max_records) {
      throw InputError(
          fmt::format("it has more records than the limit of {}.", with_commas(max_records)));
    }
    records.push_back({stream.CurrentPosition() - size, size});
  }
  return records;
}

/// A binary trace may start with the same byte, as its first record's length.
bool is_json(const std::string& bytes) {
  std::string opening = without_spaces(plain_text(bytes.substr(0, 256)));
  std::erase(opening, '\n');
  if (opening.starts_with("{\"")) return opening.find("\":") < 64;
  if (opening.starts_with('{')) opening.erase(0, 1);
  // No record starts as a comment or a Markdown fence does.
  return opening.starts_with("//") || opening.starts_with("/*") || opening.starts_with("```");
}

std::string varint(std::size_t number) {
  std::array<std::uint8_t, 10> bytes{};
  const std::uint8_t* const end = CodedOutputStream::WriteVarint64ToArray(number, bytes.data());
  return {std::as_const(bytes).data(), end};
}

std::string framed(const std::string& record) { return varint(record.size()) + record; }

bool has_address(const Node& node) { return node.work.kind >= NodeKind::send; }

}  // namespace

const Trace& TraceReader::read(const std::filesystem::path& path) {
  std::string bytes = read_file(path, largest_trace);
  at_location({path.string()}, [&] {
    if (is_gzip(bytes)) bytes = gunzip(bytes, largest_trace);
    if (is_json(bytes)) {
      trace_ = read_json_trace(plain_text(std::move(bytes)), path.string());
      records_.clear();
    } else {
      read_records(std::move(bytes));
    }
    if (trace_.nodes.empty()) throw InputError("it holds no node. Is it truncated?");
    if (trace_.attributes.has("nodes") && trace_.attributes.whole("nodes") > length(trace_.nodes)) {
      throw InputError(
          fmt::format("it was written with {} nodes, but ends after {}. It is truncated.",
                      trace_.attributes.whole("nodes"), describe(trace_.nodes.back())));
    }
  });
  return trace_;
}

void TraceReader::read_records(std::string bytes) {
  auto records = find_records(bytes);
  const auto text = [](const std::string& all, const Span& record) {
    return std::string_view(all).substr(record.start, record.size);
  };
  // v0.0.1 has no metadata, and so starts with a node's id.
  const bool is_v1 = !records.empty() && text(bytes, records.front()).starts_with('\x08');
  const int first_node = is_v1 || records.empty() ? 0 : 1;
  // It grows as the records prove to be nodes.
  trace_.nodes.resize(std::min(trace_.nodes.size(), records.size() - first_node));
  for (int index = 0; index < length(records); ++index) {
    const std::string_view record = text(bytes, records[index]);
    const int node = index - first_node;
    try {
      if (node < 0) {
        read_v4_metadata(record, trace_);
      } else if (node >= length(records_) || record != text(bytes_, records_[node])) {
        if (node == length(trace_.nodes)) trace_.nodes.emplace_back();
        trace_.nodes[node] =
            is_v1 ? read_v1_node(record) : read_v4_node(record, trace_.is_recorded);
      }
    } catch (const InputError& error) {
      throw InputError(
          fmt::format("record {}, at byte {}: {}", index + 1, records[index].start, error.what()));
    }
  }
  records_.assign(records.begin() + first_node, records.end());
  bytes_ = std::move(bytes);
}

TraceWriter::TraceWriter(const Trace& trace, Schema schema) : trace_(trace), schema_(schema) {
  for (const Node& node : trace.nodes) {
    Shared& shared = shared_.emplace_back();
    if (!has_address(node)) {
      shared.start = record(node, 0);
    } else if (schema == Schema::v4) {
      shared = {v4_work(node), v4_attributes(node)};
    }
  }
}

std::string TraceWriter::record(const Node& node, Rank rank) const {
  if (schema_ == Schema::json) return json_node(node) + ",\n";
  if (schema_ == Schema::v1) return framed(v1_node(node, rank));
  return framed(v4_work(node) + v4_address(node, rank) + v4_attributes(node));
}

std::string TraceWriter::file(Rank rank, bool gzipped) const {
  std::string bytes;
  if (schema_ == Schema::v4) bytes = framed(v4_metadata(trace_.attributes));
  if (schema_ == Schema::json) bytes = "{\"nodes\": [\n";
  std::map<std::int64_t, std::string> by_group;
  const auto address_of = [&](const Node& node) {
    if (node.peer) return v4_address(node, rank);
    const auto [entry, is_new] = by_group.try_emplace(node.group);
    if (is_new) entry->second = v4_address(node, rank);
    return entry->second;
  };
  for (int index = 0; index < length(shared_); ++index) {
    const Node& node = trace_.nodes[index];
    const auto& [start, end] = shared_[index];
    if (!has_address(node)) {
      bytes += start;
    } else if (schema_ == Schema::v4) {
      const std::string address = address_of(node);
      bytes += varint(start.size() + address.size() + end.size());
      bytes.append(start).append(address).append(end);
    } else {
      bytes += record(node, rank);
    }
  }
  if (schema_ == Schema::json) {
    const std::string checksum = trace_.attributes.text("checksum");
    bytes.replace(bytes.size() - 2, 2,
                  checksum.empty() ? "\n]}\n" : "\n], \"checksum\": \"" + checksum + "\"}\n");
  }
  return gzipped ? gzip(bytes) : bytes;
}

}  // namespace stepcast::chakra
