#include "workload/sheets/letters.h"

#include <algorithm>
#include <map>
#include <numeric>
#include "core/lists.h"

namespace stepcast {
namespace {

void merge(Op& op, int kept, int dropped) {
  for (Stated& operand : op.stated) std::ranges::replace(operand.indices, dropped, kept);
}

void merge_by_sheet_axis(Op& op, const std::vector<RowLayout>& operands) {
  for (int axis = 0; axis < length(sheet_axes); ++axis) {
    const int* first = nullptr;
    for (int operand = 0; operand < length(operands); ++operand) {
      for (int place = 0; place < length(operands[operand].shape); ++place) {
        if (operands[operand].shape[place].powers.at(axis) == 0) continue;
        const int& letter = op.stated[operand].indices[place];
        if (first == nullptr) first = &letter;
        merge(op, *first, letter);
      }
    }
  }
}

/// Those that a reshape, a join or a cut leaves as they are, from either end.
void merge_unchanged_places(Op& op, const std::vector<RowLayout>& operands) {
  const std::vector<Extent>& result = operands.back().shape;
  for (int operand = 0; operand + 1 < length(operands); ++operand) {
    const std::vector<Extent>& own = operands[operand].shape;
    const int shared = std::min(length(own), length(result));
    const auto merges = [&](int place, int in_result) {
      if (!own[place].same_size(result[in_result])) return false;
      merge(op, op.stated.back().indices[in_result], op.stated[operand].indices[place]);
      return true;
    };
    int front = 0;
    while (front < shared && merges(front, front)) ++front;
    int back = 1;
    while (front + back <= shared && merges(length(own) - back, length(result) - back)) ++back;
  }
}

/// Whether the sheet shows the operator split along this letter: in its result, or summed away.
bool is_split_by_sheet(const Op& op, const std::vector<RowLayout>& operands, int letter) {
  const bool in_result = contains(op.stated.back().indices, letter);
  for (int operand = 0; operand < length(operands); ++operand) {
    for (int place = 0; place < length(operands[operand].shape); ++place) {
      for (int axis = 0; op.stated[operand].indices[place] == letter && axis < length(sheet_axes);
           ++axis) {
        if (operands[operand].shape[place].powers.at(axis) != 0 &&
            (in_result || operands.back().partial.at(axis)))
          return true;
      }
    }
  }
  return false;
}

void name_opaque_places(Op& op, const std::vector<RowLayout>& operands) {
  int count = 0;
  for (int operand = 0; operand < length(operands); ++operand) {
    std::vector<int>& letters = op.stated[operand].indices;
    letters.resize(operands[operand].shape.size());
    for (int& letter : letters) letter = count++;
  }
  merge_by_sheet_axis(op, operands);
  if (op.kind == &ops::sheet_rearrange_op) merge_unchanged_places(op, operands);
  for (int letter = 0; letter < count; ++letter) {
    const int least = op.kind == &ops::sheet_rearrange_op ? 1 : 0;
    const bool once_in_each = std::ranges::all_of(op.stated, [&](const Stated& operand) {
      const auto places = std::ranges::count(operand.indices, letter);
      return places >= least && places <= 1;
    });
    if (!once_in_each ||
        (op.kind == &ops::sheet_custom_op && !is_split_by_sheet(op, operands, letter)))
      op.rule.need_replication.push_back(letter);
  }
}

}  // namespace

void give_letters(Op& op, const std::vector<RowLayout>& inputs, const RowLayout& result) {
  std::vector<RowLayout> operands = inputs;
  operands.push_back(result);
  if (op.kind == &ops::sheet_rearrange_op || op.kind == &ops::sheet_custom_op)
    return name_opaque_places(op, operands);
  std::map<int, int> numbers;
  for (int operand = 0; operand < length(operands); ++operand) {
    std::vector<int>& letters = op.stated[operand].indices;
    if (op.kind != &ops::sheet_einsum_op) {
      letters.resize(operands[operand].shape.size());
      std::iota(letters.begin(), letters.end(), 0);
    }
    for (int& letter : letters) letter = numbers.try_emplace(letter, length(numbers)).first->second;
  }
}

}  // namespace stepcast
