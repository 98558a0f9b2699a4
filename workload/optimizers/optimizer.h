#pragma once

// An optimizer is one file in this folder: NAME.cpp defines `Optimizer NAME_optimizer()`.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/data_type.h"

namespace stepcast {

/// A tensor of a weight's shape that the optimizer keeps from step to step.
struct OptimizerState {
  std::string_view name;
  DataType type = DataType::fp32;
  /// `verify` draws it from this range, so that the update depends on it as much as on a gradient.
  double min = 0;
  double max = 0;
};

/// One element of a weight matrix, in an update.
struct MatrixElement {
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t row = 0;
  std::int64_t column = 0;
  double gradient = 0;
  /// Its own state, unless that is factored.
  double state = 0;
};

/// An update that needs each matrix as a whole. Its elements add up to a summary, which is finished
/// in one place, and from which each element then takes its step.
struct MatrixRule {
  /// m x k by k x n, in bf16.
  struct Matmul {
    std::int64_t m = 1;
    std::int64_t n = 1;
    std::int64_t k = 1;
    int count = 1;
  };

  /// Whether it covers the embedding and the head too.
  bool covers_embeddings = false;
  /// The summary and the state have an entry for each row and then for each column. Otherwise they
  /// have one for each element, and the ranks that share a matrix have to gather it.
  bool is_factored = false;
  OptimizerState state;
  void (*summarise)(const MatrixElement&, std::span<double> summary) = nullptr;
  /// `factors` is the state, if that is factored.
  void (*finish)(std::int64_t rows, std::span<double> summary, std::span<double> factors) = nullptr;
  /// What `finish` costs, if it takes matmuls.
  std::vector<Matmul> (*matmuls)(std::int64_t rows, std::int64_t columns) = nullptr;
  /// Returns what is added to the weight, and updates the element's state.
  double (*step)(MatrixElement&, std::span<const double> summary) = nullptr;
};

struct Optimizer {
  /// As `training.optimizer`, Megatron's `--optimizer` and timelines spell it.
  std::string_view name;
  /// What it keeps besides the master weight.
  std::vector<OptimizerState> state;
  /// The update is memory-bound. These count how often it reads or writes the gradient, and the
  /// master weight and each state tensor.
  int gradient_passes = 1;
  int state_passes = 2;
  /// Updates one element in place. `state` is in the order above.
  void (*update)(double gradient, double& master, std::span<double> state) = nullptr;

  /// Replaces `state` and `update` for the matrices that it covers.
  std::optional<MatrixRule> matrices;

  /// Updates a tensor in place.
  void step(const std::vector<double>& gradient, std::vector<double>& master,
            const std::vector<std::vector<double>*>& tensors) const {
    std::vector<double> own(tensors.size());
    for (std::size_t i = 0; i < master.size(); ++i) {
      for (std::size_t s = 0; s < own.size(); ++s) own[s] = tensors[s]->at(i);
      update(gradient.at(i), master[i], own);
      for (std::size_t s = 0; s < own.size(); ++s) (*tensors[s])[i] = own[s];
    }
  }
};

inline constexpr std::string_view default_optimizer = "adam";
Optimizer adam_optimizer();

/// In name order.
const std::vector<Optimizer>& all_optimizers();

/// Null if there is none of that name.
inline const Optimizer* find_optimizer(std::string_view name) {
  const auto found = std::ranges::find_if(
      all_optimizers(), [&](const Optimizer& each) { return same_name(each.name, name); });
  return found == all_optimizers().end() ? nullptr : &*found;
}

}  // namespace stepcast
