#include "tools/shard/meshes.h"

#include <algorithm>
#include <climits>

#include "core/quantity.h"

namespace stepcast::sharding {
namespace {

using Texts = std::vector<std::string>;

int count_in(const Changes& changes, const std::string& key) {
  return static_cast<int>(parse_count(changes.at(key)));
}

Texts divisors(std::int64_t whole, std::int64_t most) {
  Texts all;
  for (int divisor = 1; divisor <= std::min(whole, most); ++divisor) {
    if (whole % divisor == 0) all.push_back(std::to_string(divisor));
  }
  return all;
}

template <class Values>
void expand(std::vector<Changes>& all, const Settings& given, const std::string& key,
            Values values) {
  std::vector<Changes> expanded;
  for (const Changes& so_far : all) {
    for (const std::string& value : given.is_given(key) ? Texts{given.text(key)} : values(so_far))
      expanded.emplace_back(so_far)[key] = value;
  }
  all = std::move(expanded);
}

}  // namespace

Simulated simulate_briefly(Scenario scenario) {
  const Prediction prediction = simulate(scenario);
  const Bytes peak = prediction.overall.memory.total;
  const bool fits = peak <= usable_memory(scenario);
  return {std::move(scenario),
          prediction.outcome.step_time,
          peak,
          prediction.fullest_stage,
          fits,
          prediction.overall.times.launch_gap / prediction.step_seconds};
}

void keep_better(std::optional<Simulated>& kept, Simulated other) {
  if (!kept || rank_of(other) < rank_of(*kept)) kept = std::move(other);
}

std::vector<Changes> meshes_of(const Settings& given) {
  std::vector<std::string> axes{"parallel.pp", "parallel.tp", "parallel.sp", "parallel.dp"};
  const auto open = std::ranges::stable_partition(
      axes, [&](const std::string& key) { return given.is_given(key); });
  // As in a search, the degrees give the devices only if dp is among them.
  const bool has_devices = given.has("cluster.devices") || !given.is_given("parallel.dp");
  const int devices = has_devices ? given.count("cluster.devices") : 1;
  const auto rest = [&](const Changes& so_far) {
    std::int64_t taken = 1;
    for (const auto& entry : so_far) taken = checked_multiply(taken, count_in(so_far, entry.first));
    return devices % taken == 0 ? devices / taken : 1;
  };
  std::vector<Changes> all(1);
  for (const std::string& key : axes) {
    expand(all, given, key, [&](const Changes& so_far) {
      if (key == open.back()) return Texts{std::to_string(rest(so_far))};
      return divisors(rest(so_far), key == "parallel.pp" ? given.count("model.layers") : devices);
    });
  }
  if (!given.has("model.experts") || given.has("model.sheets")) return all;
  expand(all, given, "parallel.expert_tp", [](const Changes& so_far) {
    return count_in(so_far, "parallel.tp") > 1 ? Texts{"1", so_far.at("parallel.tp")} : Texts{"1"};
  });
  expand(all, given, "parallel.ep",
         [&](const Changes&) { return divisors(given.count("model.experts"), INT_MAX); });
  return all;
}

std::optional<Simulated> best_hand_written(const Settings& given, const Changes& mesh) {
  std::vector<Changes> layouts{mesh};
  if (!given.has("model.sheets") && count_in(mesh, "parallel.tp") > 1) {
    expand(layouts, given, "parallel.sequence_parallel",
           [](const Changes&) { return Texts{"true", "false"}; });
  }
  if (!given.has("model.sheets") && count_in(mesh, "parallel.sp") > 1)
    expand(layouts, given, "parallel.sp_style",
           [](const Changes&) { return all_names<SpStyle>(); });
  std::optional<Simulated> best;
  for (const Changes& layout : layouts) {
    try {
      keep_better(best, simulate_briefly(read_scenario(changed(given, layout))));
    } catch (const InputError&) {
      continue;  // The model's sizes don't allow this one.
    }
  }
  return best;
}

}  // namespace stepcast::sharding
