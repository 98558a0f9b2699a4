#include "tools/search/space.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "core/lists.h"
#include "scenario/config/combinations.h"
#include "scenario/config/read_job.h"
#include "scenario/config/read_plan.h"
#include "scenario/config/read_sheets.h"
#include "scenario/config/schema.h"
#include "scenario/launch_rules.h"
#include "scenario/stragglers.h"

namespace stepcast {
namespace {

constexpr int max_families = 500'000;
constexpr const char* batch_key = "training.global_batch";

/// The keys in which the layouts of one family, and their tunings, differ.
constexpr std::array pipeline_keys{"parallel.schedule",    "parallel.schedule_file",
                                   "parallel.stage_split", "parallel.virtual_stages",
                                   "training.recompute",   "training.recompute_layers"};

/// The other keys with default candidates.
constexpr std::array family_keys{"parallel.dp",          "parallel.tp",
                                 "parallel.pp",          "parallel.sp",
                                 "parallel.ep",          "parallel.expert_tp",
                                 "parallel.zero",        "parallel.sp_style",
                                 "training.micro_batch", "parallel.sequence_parallel"};

bool has_default_candidates(std::string_view key) {
  return contains(family_keys, key) ||
         (contains(pipeline_keys, key) && key != "parallel.schedule_file");
}

bool is_layout_key(std::string_view key) {
  constexpr std::array with_recompute{"training.recompute_modules", "training.recomputed_layer_ids",
                                      "training.saved_tensors", "training.offloaded_tensors"};
  return key.starts_with("parallel.") || has_default_candidates(key) ||
         contains(with_recompute, key);
}

bool is_job_key(std::string_view key) {
  return key.starts_with("parallel.") || key.starts_with("training.");
}

void check_searchable(const Variable& variable) {
  const std::string& key = variable.key;
  const bool defines_the_problem = key == "training.seq_len" || key == "training.global_batch" ||
                                   key == "training.memory_margin" ||
                                   key == "training.batch_tolerance" || key == "parallel.plan";
  if (find_key(key) != nullptr && !defines_the_problem &&
      (is_job_key(key) || key.starts_with("software.")))
    return;
  throw InputError(variable.where,
                   fmt::format("{} can't be searched over: a search varies single keys of how one "
                               "job runs on one cluster. List it under `sweep:` or `compare:`.",
                               key));
}

}  // namespace

SearchSpace::SearchSpace(Settings given, const std::vector<Variable>& listed)
    : given_(std::move(given)) {
  refuse_sheets(given_, "a search over layouts");
  refuse_plan(given_, "a search over layouts");
  refuse_uneven_devices(given_, "a search over layouts");
  for (const Key& key : config_keys()) {
    if (is_job_key(key.name) && given_.is_given(key.name))
      fixed_[std::string(key.name)] = {given_.text(key.name)};
  }
  const SweepGrid grid(listed);  // Throws if the lists have too many combinations.
  for (const Variable& variable : listed) {
    check_searchable(variable);
    listed_.insert(variable.key);
    KeyValues& values = fixed_[variable.key] = {};
    for (const Choice& choice : variable.choices) {
      const Setting& setting = choice.values.at(variable.key);
      const bool is_path = find_key(variable.key)->type.kind == ValueType::Kind::path;
      const std::string text = is_path ? (setting.folder / setting.text).string() : setting.text;
      if (!contains(values, text)) values.push_back(text);
    }
  }
  const auto set_devices = [&](std::int64_t devices) {
    check_value(*find_key("cluster.devices"), std::to_string(devices));
    given_.set("cluster.devices", std::to_string(devices));
  };
  if (!given_.has("cluster.devices") && given_.has("parallel.dp")) {
    set_devices(std::int64_t{given_.count("parallel.dp")} * given_.count("parallel.tp") *
                given_.count("parallel.pp") * given_.count("parallel.sp"));
  }
  if (const int unused = unused_devices(given_); unused > 0) {
    set_devices(given_.count("cluster.devices") + unused);
    given_.set("cluster.unused_devices", "0");
  }
  devices_ = given_.count("cluster.devices");
  batch_ = given_.count(batch_key);
  remember_model(given_);
  model_ = read_model(given_);
  features_ = Features(given_, listed_);
  if (given_.has("training.tokens") && !given_.has("training.checkpoint_time"))
    share_checkpoint_time();
}

/// It is the same for all layouts, and the objective needs it before any is read.
void SearchSpace::share_checkpoint_time() {
  try {
    given_.set("training.checkpoint_time",
               on_one_device().front().settings.text("training.checkpoint_time"));
  } catch (const InputError&) {
    return;  // Each layout derives its own, and the objective does without.
  }
}

const LaunchRule* SearchSpace::avoidable_violation(const Job& job, const Settings& settings) const {
  for (const LaunchRule& rule : launch_rules(launch_rules_name(settings))) {
    if (!rule.is_broken(job, settings)) continue;
    const auto is_chosen = [&](const std::string& key) {
      return varies(key) && (is_open(key) || !rule.is_foreign);
    };
    if (std::ranges::any_of(rule.keys, is_chosen)) return &rule;
  }
  return nullptr;
}

std::vector<std::string> searched_keys() {
  std::vector<std::string> keys;
  for (const Key& key : config_keys()) {
    if (is_layout_key(key.name) || is_feature_key(key.name)) keys.push_back(key.name);
  }
  return keys;
}

int broken_rules(const Job& job, const Settings& settings) {
  return static_cast<int>(
      std::ranges::count_if(launch_rules(launch_rules_name(settings)),
                            [&](const LaunchRule& rule) { return rule.is_broken(job, settings); }));
}

bool SearchSpace::varies(const std::string& key) const {
  if (!is_open(key)) return fixed_.at(key).size() > 1;
  // Any other feature is turned on only where it breaks no rule.
  const bool is_in_families = key == "software.ep_overlap" || key == "parallel.zero_group";
  return is_in_families ? features_.tunes(last_part(key), key) : has_default_candidates(key);
}

std::optional<std::string> SearchSpace::only_value(const std::string& key) const {
  if (is_open(key) || varies(key)) return std::nullopt;
  return fixed_.at(key).front();
}

std::vector<std::string> SearchSpace::fixed_keys() const {
  std::vector<std::string> keys;
  for (const Key& key : config_keys()) {
    const std::string name(key.name);
    const bool is_held =
        is_open(name) ? features_.held_keys().contains(name) : is_layout_key(name) && !varies(name);
    if (is_held) keys.push_back(name);
  }
  return keys;
}

std::vector<ScheduleKind> SearchSpace::schedules() const {
  if (!is_open("parallel.schedule_file")) return {ScheduleKind::custom};
  if (is_open("parallel.schedule")) return {ScheduleKind::one_f_one_b, ScheduleKind::interleaved};
  std::vector<ScheduleKind> kinds;
  for (const std::string& name : fixed_.at("parallel.schedule"))
    kinds.push_back(from_name<ScheduleKind>(name).value());
  return kinds;
}

void SearchSpace::vary(std::vector<Changes>& all, const std::string& key,
                       const std::function<KeyValues(const Changes&)>& defaults) const {
  if (is_open(key) && !defaults) return;
  int count = 0;
  vary_key(all, key, [&](const Changes& so_far) {
    KeyValues values = is_open(key) ? defaults(so_far) : fixed_.at(key);
    check_count(key, count += length(values));
    return values;
  });
}

void SearchSpace::check_count(const std::string& key, int families) const {
  if (families <= max_families) return;
  throw given_.error({key}, fmt::format("the search has more than {} layouts. Fix some keys, or "
                                        "list fewer candidates.",
                                        with_commas(max_families)));
}

std::vector<Scenario> SearchSpace::on_one_device() const {
  Settings::Map values = given_.values();
  std::erase_if(values, [](const auto& entry) { return is_layout_key(entry.first); });
  const Settings unsplit = resolve_settings(given_.source(), std::move(values));
  std::vector<Changes> all{{{"cluster.devices", "1"},
                            {"cluster.unused_devices", std::to_string(devices_ - 1)},
                            {"training.global_batch", "1"},
                            {"parallel.zero", "3"}}};
  for (const std::string& key : listed_) {
    if (!is_layout_key(key)) vary(all, key);
  }
  std::vector<Scenario> scenarios;
  for (const Changes& changes : all) {
    try {
      scenarios.push_back(read_scenario(changed(unsplit, changes)));
    } catch (const InputError&) {
      if (scenarios.empty() && &changes == &all.back()) throw;
    }
  }
  return scenarios;
}

bool SearchSpace::varies_by_family(const std::string& key) { return !contains(pipeline_keys, key); }

Changes SearchSpace::family_of(Changes layout) const {
  std::erase_if(layout, [&](const auto& entry) {
    const std::string& key = entry.first;
    return contains(pipeline_keys, key) ||
           !(contains(family_keys, key) || listed_.contains(key) || key.starts_with("cluster.") ||
             key == "parallel.zero_group" || key == batch_key || key == "training.grad_precision");
  });
  return layout;
}

KeyValues SearchSpace::virtual_stages(const Changes& so_far) const {
  const int pp = count_in(so_far, "parallel.pp");
  const bool any_schedule = is_open("parallel.schedule") && is_open("parallel.schedule_file");
  const bool interleaved =
      !is_open("parallel.schedule") && same_name(so_far.at("parallel.schedule"), "interleaved");
  // A layout string gives the number of chunks itself.
  const auto split = fixed_.find("parallel.stage_split");
  if (split != fixed_.end() && std::ranges::all_of(split->second, is_layout_string)) return {""};
  KeyValues counts;
  const int layers = model_.layers;
  for (int each = 2; (any_schedule || interleaved) && pp > 1 && pp * each <= layers + 2; ++each) {
    if (layers % (pp * each) == 0 || (layers + 2) % (pp * each) == 0 ||
        std::has_single_bit(static_cast<unsigned>(each)))
      counts.push_back(std::to_string(each));
  }
  // On one stage, `interleaved` is the same as 1f1b. On several it differs even with one chunk,
  // because it sends its messages differently.
  const auto is_1f1b = [](const std::string& name) { return same_name(name, "1f1b"); };
  if (interleaved && pp == 1 && std::ranges::any_of(fixed_.at("parallel.schedule"), is_1f1b))
    return {};
  if (!interleaved) counts.insert(counts.begin(), "");
  if (counts.empty()) counts.emplace_back("1");
  return counts;
}

std::vector<Changes> SearchSpace::layouts(const Changes& family) const {
  std::vector<Changes> all{family};
  vary(all, "parallel.schedule");
  vary(all, "parallel.virtual_stages",
       [&](const Changes& so_far) { return virtual_stages(so_far); });
  vary(all, "training.recompute", [&](const Changes&) {
    return KeyValues{is_open("training.recompute_layers") ? "" : "full"};
  });
  for (const char* key :
       {"parallel.schedule_file", "parallel.stage_split", "training.recompute_layers"}) {
    if (listed_.contains(key)) vary(all, key);
  }
  return all;
}

int SearchSpace::count_layouts(int pp) const {
  return length(layouts({{"parallel.pp", std::to_string(pp)}}));
}

std::vector<Recompute> SearchSpace::recompute_modes(const Job& job) const {
  if (!tunes_recomputation()) return {job.training.recompute};
  // A flash kernel keeps no scores, so selective recomputation has nothing to save.
  if (job.framework.attention == AttentionKernel::flash) return {Recompute::none, Recompute::full};
  return {Recompute::none, Recompute::selective, Recompute::full};
}

}  // namespace stepcast
