#include "scenario/analysis/remedies.h"

#include <algorithm>

#include "core/activity.h"
#include "scenario/config/changes.h"
#include "scenario/launch_rules.h"

namespace stepcast {
namespace {

std::vector<Changes> candidates(const Settings& given, const Job& job) {
  const Layout& layout = job.layout;
  std::vector<Changes> all{{{"training.recompute", "full"}},
                           {{"training.micro_batch", "1"}},
                           {{"training.offload", "optimizer"}},
                           {{"parallel.sequence_parallel", "true"}},
                           {{"software.attention", "flash"}}};
  if (job.framework.attention == AttentionKernel::unfused) {
    all.push_back({{"training.recompute", "selective"}});
  }
  if (layout.schedule != ScheduleKind::one_f_one_b)
    all.push_back({{"parallel.schedule", "1f1b"}, {"parallel.virtual_stages", "1"}});
  if (job.model.has_experts()) all.push_back({{"parallel.ep", std::to_string(2 * layout.ep)}});
  for (int zero = layout.zero + 1; zero <= 3; ++zero) {
    all.push_back({{"parallel.zero", std::to_string(zero)}});
  }
  if (layout.dp % 2 != 0) return all;
  for (const auto& [axis, size] :
       {std::pair{"tp", layout.tp}, {"pp", layout.pp}, {"sp", layout.sp}}) {
    Changes& wider = all.emplace_back();
    wider[std::string("parallel.") + axis] = std::to_string(2 * size);
    if (given.has("parallel.dp")) wider["parallel.dp"] = std::to_string(layout.dp / 2);
  }
  return all;
}

/// Simulates each candidate on top of `so_far`, and keeps those that lower the peak.
std::vector<Remedy> improvements(const Settings& given, const Remedy& so_far) {
  std::vector<Remedy> found;
  const Scenario start = read_scenario(changed(given, so_far.changes));
  const std::string known_violation = launch_warning(start.job, start.settings);
  std::vector<Changes> all = candidates(given, start.job);
  Activity activity("ways to fit tried", length(all));
  for (int tried = 0; tried < length(all); ++tried) {
    activity.count(tried);
    Changes& changes = all[tried];
    changes.insert(so_far.changes.begin(), so_far.changes.end());
    try {
      const Scenario scenario = read_scenario(changed(given, changes));
      // A remedy must not stop the job from launching.
      const std::string violation = launch_warning(scenario.job, scenario.settings);
      if (!violation.empty() && violation != known_violation) continue;
      const Prediction result = simulate(scenario);
      if (result.overall.memory.total >= so_far.peak) continue;
      found.push_back(
          {changes, result.overall.memory.total, result.outcome.step_time, result.fits});
    } catch (const InputError&) {
      continue;  // This job can't take that change.
    }
  }
  return found;
}

}  // namespace

std::vector<Remedy> find_remedies(const Settings& given, const Prediction& prediction) {
  if (prediction.fits) return {};
  Remedy best{.peak = prediction.overall.memory.total};
  while (true) {
    std::vector<Remedy> found = improvements(given, best);
    if (found.empty()) return best.changes.empty() ? found : std::vector{best};
    const bool is_first_round = best.changes.empty();
    best = *std::ranges::min_element(found, {}, &Remedy::peak);
    if (!best.fits) continue;
    std::erase_if(found, [](const Remedy& remedy) { return !remedy.fits; });
    std::ranges::stable_sort(found, {}, &Remedy::step_time);
    if (!is_first_round) found.resize(1);
    return found;
  }
}

}  // namespace stepcast
