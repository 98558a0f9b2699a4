#include "tools/search/space.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "core/lists.h"
#include "core/quantity.h"
#include "scenario/analysis/training_run.h"
#include "scenario/config/combinations.h"
#include "scenario/config/read_plan.h"
#include "scenario/config/read_sheets.h"
#include "scenario/config/schema.h"
#include "scenario/launch_rules.h"
#include "scenario/stragglers.h"

namespace stepcast {
namespace {

/// Below this, ring attention has too little to compute while its keys travel.
constexpr int fewest_tokens_of_an_sp_rank = 2048;
/// Kernels are long saturated by then, and a larger micro-batch only widens the bubble.
constexpr std::int64_t most_tokens_of_a_pass = 32'768;
constexpr int most_families = 500'000;

/// These leave the modules as they are, or change them in ways that a family keeps track of.
constexpr std::array pipeline_keys{"parallel.schedule",    "parallel.schedule_file",
                                   "parallel.stage_split", "parallel.virtual_stages",
                                   "training.recompute",   "training.recompute_layers"};

constexpr std::array keys_with_default_candidates{"parallel.dp",
                                                  "parallel.tp",
                                                  "parallel.pp",
                                                  "parallel.sp",
                                                  "parallel.ep",
                                                  "parallel.expert_tp",
                                                  "parallel.zero",
                                                  "parallel.sequence_parallel",
                                                  "parallel.sp_style",
                                                  "parallel.schedule",
                                                  "parallel.virtual_stages",
                                                  "parallel.stage_split",
                                                  "training.micro_batch",
                                                  "training.recompute",
                                                  "training.recompute_layers"};

int count_in(const Changes& changes, const std::string& key) {
  return static_cast<int>(parse_count(changes.at(key)));
}

template <class Suits>
std::vector<std::string> divisors(int whole, Suits suits) {
  std::set<int> all;
  for (int low = 1; low <= whole / low; ++low) {
    if (whole % low == 0) all.insert({low, whole / low});
  }
  std::vector<std::string> texts;
  for (const int divisor : all) {
    if (suits(divisor)) texts.push_back(std::to_string(divisor));
  }
  return texts;
}

bool is_of_the_layout(std::string_view key) {
  return key.starts_with("parallel.") || contains(keys_with_default_candidates, key);
}

bool is_of_the_job(std::string_view key) {
  return key.starts_with("parallel.") || key.starts_with("training.");
}

void check_searchable(const Variable& variable) {
  const std::string& key = variable.key;
  const bool changes_the_question = key == "training.seq_len" || key == "training.global_batch" ||
                                    key == "training.memory_margin" || key == "parallel.plan";
  if (find_key(key) != nullptr && !changes_the_question &&
      (is_of_the_job(key) || key.starts_with("software.")))
    return;
  throw InputError(variable.where,
                   fmt::format("{} can't be searched over: a search varies single keys of how one "
                               "job runs on one cluster. List it under `sweep:` or `compare:`.",
                               key));
}

}  // namespace

Settings changed(Settings settings, const Changes& changes) {
  for (const auto& [key, value] : changes) settings.set(key, value);
  return settings;
}

SearchSpace::SearchSpace(Settings given, const std::vector<Variable>& listed)
    : given_(std::move(given)) {
  refuse_sheets(given_, "a search over layouts");
  refuse_plan(given_, "a search over layouts");
  refuse_uneven_devices(given_, "a search over layouts");
  for (const Key& key : config_keys()) {
    if (is_of_the_job(key.name) && given_.is_given(key.name))
      fixed_[std::string(key.name)] = {given_.text(key.name)};
  }
  const SweepGrid within_the_limit(listed);
  for (const Variable& variable : listed) {
    check_searchable(variable);
    listed_.insert(variable.key);
    Values& values = fixed_[variable.key] = {};
    for (const Choice& choice : variable.choices) {
      const Setting& setting = choice.values.at(variable.key);
      const bool is_path = find_key(variable.key)->type.kind == ValueType::Kind::path;
      const std::string text = is_path ? (setting.folder / setting.text).string() : setting.text;
      if (std::ranges::count(values, text) == 0) values.push_back(text);
    }
  }
  if (!given_.has("cluster.devices") && given_.has("parallel.dp")) {
    std::int64_t product = 1;
    for (const char* key : {"parallel.dp", "parallel.tp", "parallel.pp", "parallel.sp"})
      product *= given_.count(key);
    check_value(*find_key("cluster.devices"), std::to_string(product));
    given_.set("cluster.devices", std::to_string(product));
  }
  devices_ = given_.count("cluster.devices");
  if (const int unused = unused_devices(given_); unused > 0) {
    devices_ += unused;
    check_value(*find_key("cluster.devices"), std::to_string(devices_));
    given_.set("cluster.devices", std::to_string(devices_));
    given_.set("cluster.unused_devices", "0");
  }
}

bool SearchSpace::varies(const std::string& key) const {
  return is_open(key) ? contains(keys_with_default_candidates, key) : fixed_.at(key).size() > 1;
}

std::vector<std::string> SearchSpace::fixed_keys() const {
  std::vector<std::string> keys;
  for (const Key& key : config_keys()) {
    const std::string name(key.name);
    if (is_of_the_layout(name) && !is_open(name) && !varies(name)) keys.push_back(name);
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

std::set<int> SearchSpace::smaller_counts() const {
  // A placement names a device for each rank of the whole cluster.
  if (!is_open("parallel.placement")) return {};
  const auto all_divisors = [&](const char* key) {
    return divisors(given_.count(key), [](int) { return true; });
  };
  Values stages;
  for (int pp = 1; pp <= given_.count("model.layers"); ++pp) stages.push_back(std::to_string(pp));
  std::set<int> counts{1};
  for (const auto& [key, usual] : {std::pair{"parallel.dp", all_divisors("training.global_batch")},
                                   {"parallel.tp", all_divisors("model.heads")},
                                   {"parallel.sp", all_divisors("training.seq_len")},
                                   {"parallel.pp", stages}}) {
    std::set<int> products;
    for (const std::string& text : is_open(key) ? usual : fixed_.at(key)) {
      const std::int64_t degree = parse_count(text);
      for (auto count = counts.begin(); count != counts.end() && *count * degree < devices_;
           ++count)
        products.insert(static_cast<int>(*count * degree));
    }
    counts = std::move(products);
  }
  return counts;
}

template <class Defaults>
void SearchSpace::expand(std::vector<Changes>& all, const std::string& key,
                         Defaults defaults) const {
  std::vector<Changes> expanded;
  for (const Changes& so_far : all) {
    for (const std::string& value : is_open(key) ? defaults(so_far) : fixed_.at(key)) {
      expanded.push_back(so_far);
      if (!value.empty()) expanded.back()[key] = value;
    }
    if (length(expanded) > most_families) {
      throw given_.error({key}, fmt::format("the search has more than {} layouts. Fix some keys, "
                                            "or list fewer candidates.",
                                            with_commas(most_families)));
    }
  }
  all = std::move(expanded);
}

std::vector<Scenario> SearchSpace::on_one_device() const {
  Settings::Map values = given_.values();
  std::erase_if(values, [](const auto& entry) { return is_of_the_layout(entry.first); });
  const Settings unsplit = resolve_settings(given_.source(), std::move(values));
  std::vector<Changes> all{{{"cluster.devices", "1"},
                            {"cluster.unused_devices", std::to_string(devices_ - 1)},
                            {"training.global_batch", "1"},
                            {"parallel.zero", "3"}}};
  for (const std::string& key : listed_) {
    if (!is_of_the_layout(key)) expand(all, key, [](const Changes&) { return Values(); });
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

std::vector<Changes> SearchSpace::meshes(int devices) const {
  const int domain =
      given_.has("cluster.scale_up.size") ? given_.count("cluster.scale_up.size") : 1;
  const int seq_len = given_.count("training.seq_len");
  const int layers = given_.count("model.layers");
  const int heads = given_.count("model.heads");
  // 1 if the degrees so far don't divide the devices, which reading the layout then reports.
  const auto rest = [&](const Changes& so_far) {
    std::int64_t taken = 1;
    for (const auto& entry : so_far) taken *= count_in(so_far, entry.first);
    return devices % taken == 0 ? static_cast<int>(devices / taken) : 1;
  };
  std::vector<Changes> all(1);
  const auto add = [&](const std::string& key, bool open, auto suits) {
    if (is_open(key) != open) return;
    expand(all, key, [&](const Changes& so_far) { return divisors(rest(so_far), suits); });
  };
  for (const bool open : {false, true}) {
    add("parallel.tp", open, [&](int tp) {
      return heads % tp == 0 && (devices <= domain || domain % tp == 0 || 8 % tp == 0);
    });
    add("parallel.sp", open, [&](int sp) {
      return sp == 1 || (seq_len % sp == 0 && seq_len / sp >= fewest_tokens_of_an_sp_rank);
    });
    add("parallel.pp", open, [&](int pp) { return pp <= layers; });
  }
  std::vector<Changes> matching;
  for (Changes& mesh : all) {
    const int dp = rest(mesh);
    const auto is_dp = [&](const std::string& text) { return parse_count(text) == dp; };
    if (!is_open("parallel.dp") && std::ranges::none_of(fixed_.at("parallel.dp"), is_dp)) continue;
    mesh["parallel.dp"] = std::to_string(dp);
    matching.push_back(std::move(mesh));
  }
  if (!matching.empty() || devices < devices_) return matching;
  expand(all, "parallel.dp", [](const Changes&) { return Values(); });
  return all;  // All illegal, and reading them says why.
}

/// Of a family on fewer devices than all, as far as its keys are chosen. Those are so many that
/// the plainly illegal ones aren't worth reading.
bool SearchSpace::may_be_legal(const Changes& so_far) const {
  const auto count = [&](const std::string& key) -> std::int64_t {
    return so_far.contains(key) ? count_in(so_far, key) : 1;
  };
  const std::int64_t ranks = count("parallel.dp") * count("parallel.tp") * count("parallel.sp");
  return ranks * count("parallel.pp") == count("cluster.devices") &&
         ranks % (count("parallel.ep") * count("parallel.expert_tp")) == 0 &&
         given_.count("training.global_batch") %
                 (count("parallel.dp") * count("training.micro_batch")) ==
             0;
}

SearchSpace::Values SearchSpace::micro_batches(const Changes& so_far) const {
  const int batch = given_.count("training.global_batch");
  const int dp = count_in(so_far, "parallel.dp");
  const std::int64_t tokens = given_.count("training.seq_len") / count_in(so_far, "parallel.sp");
  return divisors(batch % dp == 0 ? batch / dp : 1, [&](unsigned size) {
    return size == 1 || (std::has_single_bit(size) && size * tokens <= most_tokens_of_a_pass);
  });
}

SearchSpace::Values SearchSpace::zero_stages(const Changes& so_far) const {
  const int usual = given_.count("software.defaults.zero");
  const bool has_replicas = count_in(so_far, "parallel.dp") > 1 ||
                            count_in(so_far, "parallel.sp") > 1 ||
                            (given_.has("model.experts") && count_in(so_far, "parallel.tp") > 1);
  // ZeRO 2 and 3 communicate for every micro-batch, and a pipeline needs many.
  const int highest = count_in(so_far, "parallel.pp") == 1 ? 3 : 1;
  Values stages;
  for (int zero = 0; zero <= 3; ++zero) {
    if (zero == usual || (has_replicas && zero <= highest)) stages.push_back(std::to_string(zero));
  }
  return stages;
}

void SearchSpace::expand_experts(std::vector<Changes>& all, int devices) const {
  expand(all, "parallel.expert_tp", [](const Changes& so_far) {
    return count_in(so_far, "parallel.tp") > 1 ? Values{"1", so_far.at("parallel.tp")}
                                               : Values{"1"};
  });
  expand(all, "parallel.ep", [&](const Changes& so_far) {
    const int ranks =
        devices / count_in(so_far, "parallel.pp") / count_in(so_far, "parallel.expert_tp");
    return divisors(given_.count("model.experts"), [&](int ep) { return ranks % ep == 0; });
  });
}

std::vector<Changes> SearchSpace::families(int devices) const {
  const bool has_experts = given_.has("model.experts");
  std::vector<Changes> all = meshes(devices);
  const auto drop_illegal = [&] {
    if (devices < devices_)
      std::erase_if(all, [&](const Changes& so_far) { return !may_be_legal(so_far); });
  };
  for (auto mesh = all.begin(); mesh != all.end() && devices < devices_; ++mesh) {
    mesh->insert({{"cluster.devices", std::to_string(devices)},
                  {"cluster.unused_devices", std::to_string(devices_ - devices)}});
  }
  drop_illegal();
  if (has_experts) expand_experts(all, devices);
  expand(all, "training.micro_batch", [&](const Changes& so_far) { return micro_batches(so_far); });
  drop_illegal();
  expand(all, "parallel.zero", [&](const Changes& so_far) { return zero_stages(so_far); });
  expand(all, "parallel.sequence_parallel", [&](const Changes& so_far) {
    if (count_in(so_far, "parallel.tp") == 1) return Values{""};
    return has_experts ? Values{"true"} : Values{"true", "false"};  // Megatron's experts need it.
  });
  // Transformer Engine has no ring for a window.
  const bool avoids_ring = given_.has("model.sliding_window") &&
                           given_.count("model.sliding_window") > 0 && obeys_launch_rules(given_);
  expand(all, "parallel.sp_style", [&](const Changes& so_far) {
    return avoids_ring && count_in(so_far, "parallel.sp") > 1 ? Values{"allgather", "ulysses"}
                                                              : Values{""};
  });
  for (const std::string& key : listed_) {
    if (!all.empty() && !all.front().contains(key) && std::ranges::count(pipeline_keys, key) == 0)
      expand(all, key, [](const Changes&) { return Values(); });
  }
  return all;
}

SearchSpace::Values SearchSpace::virtual_stages(const Changes& so_far) const {
  const int pp = count_in(so_far, "parallel.pp");
  const bool any_schedule = is_open("parallel.schedule") && is_open("parallel.schedule_file");
  const bool interleaved =
      !is_open("parallel.schedule") && same_name(so_far.at("parallel.schedule"), "interleaved");
  Values counts;
  const int layers = given_.count("model.layers");
  for (int each = 2; (any_schedule || interleaved) && pp > 1 && pp * each <= layers + 2; ++each) {
    if (layers % (pp * each) == 0 || (layers + 2) % (pp * each) == 0 ||
        std::has_single_bit(static_cast<unsigned>(each)))
      counts.push_back(std::to_string(each));
  }
  // On one stage it is the same as 1f1b. On several, even one chunk sends its messages differently.
  const auto is_1f1b = [](const std::string& name) { return same_name(name, "1f1b"); };
  if (interleaved && pp == 1 && std::ranges::any_of(fixed_.at("parallel.schedule"), is_1f1b))
    return {};
  if (!interleaved) counts.insert(counts.begin(), "");
  if (counts.empty()) counts.emplace_back("1");
  return counts;
}

std::vector<Changes> SearchSpace::layouts(const Changes& family) const {
  std::vector<Changes> all{family};
  const auto as_given = [](const Changes&) { return Values{""}; };
  expand(all, "parallel.schedule", as_given);
  expand(all, "parallel.virtual_stages",
         [&](const Changes& so_far) { return virtual_stages(so_far); });
  expand(all, "training.recompute", [&](const Changes&) {
    return Values{is_open("training.recompute_layers") ? "" : "full"};
  });
  for (const char* key :
       {"parallel.schedule_file", "parallel.stage_split", "training.recompute_layers"}) {
    if (listed_.contains(key)) expand(all, key, as_given);
  }
  return all;
}

std::vector<Recompute> SearchSpace::recompute_modes(const Job& job) const {
  if (!tunes_recomputation()) return {job.training.recompute};
  // A flash kernel keeps no scores, so selective recomputation has nothing to save.
  if (job.framework.attention == AttentionKernel::flash) return {Recompute::none, Recompute::full};
  return {Recompute::none, Recompute::selective, Recompute::full};
}

}  // namespace stepcast
