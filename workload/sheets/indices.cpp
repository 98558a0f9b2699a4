#include "workload/sheets/indices.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/lists.h"

namespace stepcast {
namespace {

void merge(Op& op, int kept, int dropped) {
  for (RequiredPlacement& operand : op.stated) std::ranges::replace(operand.indices, dropped, kept);
}

/// Gives one index to all the dimensions that the sheet splits by the same axis.
void merge_by_sheet_axis(Op& op, const std::vector<RowLayout>& operands) {
  for (int axis = 0; axis < length(sheet_axes); ++axis) {
    const int* first = nullptr;
    for (int operand = 0; operand < length(operands); ++operand) {
      for (int dim = 0; dim < length(operands[operand].shape); ++dim) {
        if (operands[operand].shape[dim].powers.at(axis) == 0) continue;
        const int& index = op.stated[operand].indices[dim];
        if (first == nullptr) first = &index;
        merge(op, *first, index);
      }
    }
  }
}

/// Matches the dimensions, from either end, that a reshape, concatenation or slice leaves
/// unchanged.
void merge_unchanged_dims(Op& op, const std::vector<RowLayout>& operands) {
  const std::vector<Extent>& result = operands.back().shape;
  for (int operand = 0; operand + 1 < length(operands); ++operand) {
    const std::vector<Extent>& own = operands[operand].shape;
    const int shared = std::min(length(own), length(result));
    const auto merges = [&](int dim, int in_result) {
      if (!own[dim].same_size(result[in_result])) return false;
      merge(op, op.stated.back().indices[in_result], op.stated[operand].indices[dim]);
      return true;
    };
    int front = 0;
    while (front < shared && merges(front, front)) ++front;
    int back = 1;
    while (front + back <= shared && merges(length(own) - back, length(result) - back)) ++back;
  }
}

/// Whether the sheet shows the operator split along this index: in its result, or summed away.
bool is_split_by_sheet(const Op& op, const std::vector<RowLayout>& operands, int index) {
  const bool in_result = contains(op.stated.back().indices, index);
  for (int operand = 0; operand < length(operands); ++operand) {
    for (int dim = 0; dim < length(operands[operand].shape); ++dim) {
      for (int axis = 0; op.stated[operand].indices[dim] == index && axis < length(sheet_axes);
           ++axis) {
        if (operands[operand].shape[dim].powers.at(axis) != 0 &&
            (in_result || operands.back().partial.at(axis)))
          return true;
      }
    }
  }
  return false;
}

/// Starts with a new index for every dimension, and merges those that must be split alike.
void infer_indices(Op& op, const std::vector<RowLayout>& operands) {
  int count = 0;
  for (int operand = 0; operand < length(operands); ++operand) {
    Dims& indices = op.stated[operand].indices;
    indices.resize(operands[operand].shape.size());
    for (int& index : indices) index = count++;
  }
  merge_by_sheet_axis(op, operands);
  if (op.kind == &ops::sheet_rearrange_op) merge_unchanged_dims(op, operands);
  for (int index = 0; index < count; ++index) {
    const int min_uses = op.kind == &ops::sheet_rearrange_op ? 1 : 0;
    const bool once_in_each = std::ranges::all_of(op.stated, [&](const RequiredPlacement& operand) {
      const auto uses = std::ranges::count(operand.indices, index);
      return uses >= min_uses && uses <= 1;
    });
    if (!once_in_each ||
        (op.kind == &ops::sheet_custom_op && !is_split_by_sheet(op, operands, index)))
      op.rule.need_replication.push_back(index);
  }
}

}  // namespace

void assign_indices(Op& op, const std::vector<RowLayout>& inputs, const RowLayout& result) {
  std::vector<RowLayout> operands = inputs;
  operands.push_back(result);
  if (op.kind == &ops::sheet_rearrange_op || op.kind == &ops::sheet_custom_op)
    return infer_indices(op, operands);
  std::map<int, int> numbers;
  for (int operand = 0; operand < length(operands); ++operand) {
    Dims& indices = op.stated[operand].indices;
    if (op.kind != &ops::sheet_einsum_op) {
      indices.resize(operands[operand].shape.size());
      std::iota(indices.begin(), indices.end(), 0);
    }
    for (int& index : indices) index = numbers.try_emplace(index, length(numbers)).first->second;
  }
}

}  // namespace stepcast
