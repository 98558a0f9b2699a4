#include "scenario/config/unbuilt.h"

#include <algorithm>

#include "scenario/config/schema.h"

namespace stepcast {
namespace {

constexpr std::string_view planned_keys =
    "training.batch_tolerance cluster.price_per_device cluster.lifetime purchase jobs";

}  // namespace

const std::vector<std::string>& unbuilt_keys() {
  static const std::vector<std::string> keys = [] {
    std::vector<std::string> all = split(planned_keys, " ");
    std::erase_if(all, [](const auto& key) { return find_key(key) || is_key_prefix(key); });
    return all;
  }();
  return keys;
}

bool is_unbuilt_key(std::string_view key) {
  return std::ranges::any_of(unbuilt_keys(), [&](const std::string& planned) {
    return key == planned || key.starts_with(planned + ".");
  });
}

}  // namespace stepcast
