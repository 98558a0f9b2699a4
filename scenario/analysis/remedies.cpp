#include "scenario/analysis/remedies.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/activity.h"
#include "scenario/config/changes.h"
#include "scenario/launch_rules.h"

namespace stepcast {
namespace {

/// The modules that are listed already, and `more`.
std::string with_modules(std::vector<std::string> listed, const std::vector<std::string>& more) {
  listed.insert(listed.end(), more.begin(), more.end());
  sort_unique(listed);
  return fmt::format("{}", fmt::join(listed, ","));
}

/// What saves memory tensor by tensor, and so costs less time than recomputing whole layers.
std::vector<Changes> finer_candidates(const Job& job) {
  const Training& training = job.training;
  const bool has_experts = job.model.has_experts();
  std::vector<Changes> all;
  const auto recompute = [&](const std::vector<std::string>& modules) {
    const bool is_selective = training.recompute == Recompute::selective;
    if (!is_selective && training.recompute != Recompute::none) return;
    all.push_back(
        {{"training.recompute", "selective"},
         {"training.recompute_modules",
          with_modules(is_selective ? training.recompute_modules : std::vector<std::string>(),
                       modules)}});
  };
  std::vector<std::string> cheap{"layernorm"};
  if (has_experts) cheap.emplace_back("moe_act");
  if (job.model.any("kv_lora_rank")) cheap.emplace_back("mla_up_proj");
  recompute(cheap);
  recompute(has_experts ? std::vector<std::string>{"mlp", "moe"} : std::vector<std::string>{"mlp"});
  all.push_back({{"training.offload_modules",
                  with_modules(training.offload_modules,
                               has_experts ? std::vector<std::string>{"expert_fc1", "moe_act"}
                                           : std::vector<std::string>{"core_attn", "attn_proj"})}});
  if (training.recipe) all.push_back({{"training.quantized_weights", "true"}});
  if (!job.framework.reshards_after_forward)
    all.push_back({{"software.reshard_after_forward", "true"}});
  if (job.layout.ep_overlap) all.push_back({{"software.ep_overlap", "false"}});
  return all;
}

std::vector<Changes> candidates(const Settings& given, const Job& job) {
  const Layout& layout = job.layout;
  std::vector<Changes> all{{{"training.recompute", "full"}},
                           {{"training.micro_batch", "1"}},
                           {{"training.offload", "optimizer"}},
                           {{"parallel.sequence_parallel", "true"}},
                           {{"software.attention", "flash"}}};
  std::ranges::move(finer_candidates(job), std::back_inserter(all));
  // Megatron has no chunked loss.
  if (!obeys_launch_rules(given)) all.push_back({{"software.loss", "chunked"}});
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
