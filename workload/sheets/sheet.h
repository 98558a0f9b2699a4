#pragma once

// STG's sharding spreadsheets as plain data. A row is one tensor and the operator that makes it.

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/error.h"
#include "core/names.h"

namespace stepcast {

enum class RowOp : std::uint8_t {
  source,
  identity,
  einsum,
  add,
  unary,
  reshape,
  concat,
  broadcast,
  slice,
  binary,
  custom
};
template <>
inline constexpr auto enum_names<RowOp> =
    std::array{"T", "I", "M", "A", "E", "R", "C", "B", "SLICE", "E2", "CUSTOM"};

struct SheetRow {
  /// The cells of x1 or of x2.
  struct Operand {
    std::string id;
    std::string shape;
    std::string hidden;
  };

  Location where;
  std::string id;
  bool is_weight = false;
  RowOp op = RowOp::source;
  std::string attribute;
  std::array<Operand, 2> operands;
  std::string gradient_of;
  /// Further rows that it reads, and rows that only have to run before it.
  std::vector<std::string> data_deps;
  std::vector<std::string> control_deps;

  /// "FILE:LINE: row ID: " followed by `cause`.
  [[nodiscard]] InputError error(const std::string& cause) const {
    return {where, "row " + id + ": " + cause};
  }
};

/// Its ids are unique, and every id that a row names exists.
struct Sheet {
  std::string source;
  std::vector<SheetRow> rows;
  /// What its JSON companion says that it hands out.
  std::vector<std::string> outputs;

  /// The row's index, or -1.
  [[nodiscard]] int find(const std::string& id) const {
    const auto found = places.find(id);
    return found == places.end() ? -1 : found->second;
  }
  std::map<std::string, int> places;
};

/// The sheets that a model is linked from, named as their files are.
namespace sheet_names {
inline constexpr auto embedding = "embedding";
inline constexpr auto head = "head";
inline constexpr auto loss = "loss";
inline constexpr auto layer = "layer";
// STG's layer of 2024.
inline constexpr auto attention = "multi_head_attention";
inline constexpr auto mlp = "feed_forward_network";
// And that of 2025.
inline constexpr auto norm = "layer_norm";
inline constexpr auto residual = "residual";
inline constexpr auto projections = "group_query_attention_surrounding";
inline constexpr auto fused_kernel = "group_query_attention_kernel_fused";
inline constexpr auto kernel = "group_query_attention_kernel";
inline constexpr auto gated_mlp = "llama_feed_forward_network";
inline constexpr auto router = "moe_frame";
inline constexpr auto expert = "expert_wrapper";
}  // namespace sheet_names

struct SheetSet {
  std::map<std::string, Sheet> sheets;
  /// The model's sizes. The batch, the sequence and the axes come from the job.
  std::map<std::string, std::int64_t> sizes;
  /// The symbol `fsdp` stands for dp, and otherwise for 1.
  bool fsdp = false;
  /// As STG reads them: the embedding's input gets a gradient, and a reshape reads its operand
  /// twice.
  bool counts_unused_rows = false;

  [[nodiscard]] bool has(const std::string& name) const { return sheets.contains(name); }
};

}  // namespace stepcast
