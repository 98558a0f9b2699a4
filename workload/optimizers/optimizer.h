#pragma once

// An optimizer is one file in this folder: NAME.cpp defines `Optimizer NAME_optimizer()`.

#include <algorithm>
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

struct Optimizer {
  /// As `training.optimizer`, Megatron's `--optimizer` and timelines spell it.
  std::string_view name;
  /// What it keeps besides the fp32 master weight, which every optimizer has.
  std::vector<OptimizerState> state;
  /// The update is memory-bound. These count how often it reads or writes the gradient, and the
  /// master weight and each state tensor.
  int gradient_passes = 1;
  int state_passes = 2;
  /// Updates one element in place. `state` is in the order above.
  void (*update)(double gradient, double& master, std::span<double> state) = nullptr;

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

/// In name order.
const std::vector<Optimizer>& all_optimizers();

/// Null if there is none of that name.
inline const Optimizer* find_optimizer(std::string_view name) {
  const auto found = std::ranges::find_if(
      all_optimizers(), [&](const Optimizer& each) { return same_name(each.name, name); });
  return found == all_optimizers().end() ? nullptr : &*found;
}

}  // namespace stepcast
