#pragma once

// What torchtitan defines in Python, under torchtitan/models/, and a command only names.

#include <span>
#include <string>
#include <vector>

namespace stepcast::torchtitan {

struct Flavor {
  std::string_view model;
  std::string_view name;
  /// NAME=VALUE for the keys of the `model` section.
  std::string keys;
};

const std::vector<Flavor>& flavors();

/// A function in a model's config_registry.py.
struct ConfigFunction {
  std::string_view model;
  std::string_view name;
  std::string_view flavor;
  /// NAME=VALUE for the fields that it sets. What has no flag is under `recipe`, `mtp_layers` or
  /// its name in v0.2.2.
  std::string fields;
};

const std::vector<ConfigFunction>& config_functions();

/// The Python module that an emitted script writes. Its one function has the name of the function
/// that it starts from.
inline constexpr std::string_view emitted_module = "stepcast_job";

/// PyTorch's names of schedules, with ours.
inline constexpr std::string_view schedule_names =
    "GPipe=gpipe 1F1B=1f1b Interleaved1F1B=interleaved ZBVZeroBubble=zb-v DualPipeV=dualpipe-v";

/// The layers in each chunk if torchtitan splits them itself, counting the embedding and the head
/// as so many layers. The first chunks take what is left over.
std::vector<int> default_split(int layers, int chunks, int first_weight, int last_weight);

}  // namespace stepcast::torchtitan
