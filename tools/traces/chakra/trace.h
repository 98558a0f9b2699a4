#pragma once

// One rank's Chakra execution trace as plain data, whichever schema it is stored in.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/error.h"
#include "core/mesh.h"
#include "core/names.h"

namespace stepcast::chakra {

enum class Schema : std::uint8_t { v4, v1, json };

enum class NodeKind : std::uint8_t { marker, load, store, compute, send, receive, collective };

/// In the order of v0.0.4.
enum class CommType : std::uint8_t {
  all_reduce,
  reduce,
  all_gather,
  gather,
  scatter,
  broadcast,
  all_to_all,
  reduce_scatter,
  reduce_scatter_block,
  barrier
};

/// The `stepcast.*` attributes, without that prefix. Only v0.0.4 has room for them.
struct StepcastAttributes {
  std::map<std::string, std::string> texts;
  std::map<std::string, std::vector<double>> numbers;

  [[nodiscard]] bool has(const std::string& name) const { return numbers.contains(name); }
  /// Throws an InputError unless there are `count` of them, from 0 to `most`.
  [[nodiscard]] const std::vector<double>& list(const std::string& name, int count,
                                                double most = 0x1p60) const;
  /// 0 if it is absent.
  [[nodiscard]] int whole(const std::string& name) const;
  [[nodiscard]] std::string text(const std::string& name) const;
  bool operator==(const StepcastAttributes&) const = default;
};

/// The part of a node that is the same on every rank that runs it.
struct NodeWork {
  NodeKind kind = NodeKind::compute;
  bool on_cpu = false;
  std::optional<std::int64_t> num_ops;
  std::optional<std::int64_t> tensor_size;
  std::int64_t duration_micros = 0;
  std::optional<CommType> comm_type;
  /// Each rank's input: for an all-gather, its shard.
  std::optional<std::int64_t> comm_size;
  StepcastAttributes attributes;

  bool operator==(const NodeWork&) const = default;
};

struct Node {
  std::uint64_t id = 0;
  std::string name;
  NodeWork work;
  std::vector<std::uint64_t> data_deps;
  std::vector<std::uint64_t> ctrl_deps;

  /// 0: all ranks, along the dimensions that `involved_dims` doesn't rule out. Only if the node
  /// names it, and something defines it, is 0 a group like any other.
  std::int64_t group = 0;
  bool names_group = false;
  std::vector<bool> involved_dims;
  /// The other end of a send or a receive.
  std::optional<std::int64_t> peer;
  /// The rank that it says it runs on: a send's comm_src, or a receive's comm_dst.
  std::optional<std::int64_t> own_rank;
  std::int64_t tag = 0;
  /// The bytes that it leaves allocated, which only STG's JSON demands.
  std::int64_t result_size = 0;
  /// For ASTRA-sim's `track-local-mem`: the allocations that end and begin with it, by number, with
  /// their bytes. They are written, and not read.
  std::vector<std::pair<int, std::int64_t>> freed;
  std::vector<std::pair<int, std::int64_t>> allocated;
  /// For a metadata node: the JSON that defines groups.
  std::string definitions;
  /// For a GPU's node in a recording: the storage ids of the tensors that it reads or writes.
  std::vector<std::int64_t> storages;
};

struct Trace {
  std::vector<Node> nodes;
  StepcastAttributes attributes;
  /// Whether Chakra's converter made it from a PyTorch run.
  bool is_recorded = false;
};

/// Ranks by group id. An empty list is all ranks.
using Groups = std::map<std::int64_t, std::vector<Rank>>;

/// "node 7 ('name')".
std::string describe(const Node& node);

}  // namespace stepcast::chakra

template <>
inline constexpr auto stepcast::enum_names<stepcast::chakra::Schema> =
    std::array{"v0.0.4", "v0.0.1", "json"};
template <>
inline constexpr auto stepcast::enum_names<stepcast::chakra::CommType> = std::array{
    "ALL_REDUCE", "REDUCE",         "ALL_GATHER",           "GATHER", "SCATTER", "BROADCAST",
    "ALL_TO_ALL", "REDUCE_SCATTER", "REDUCE_SCATTER_BLOCK", "BARRIER"};
