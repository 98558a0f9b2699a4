#include "tools/search/space.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "core/lists.h"
#include "scenario/cluster/read_fabric.h"
#include "scenario/config/combinations.h"
#include "scenario/config/read_job.h"
#include "scenario/config/read_plan.h"
#include "scenario/config/read_sheets.h"
#include "scenario/config/schema.h"
#include "scenario/launch_rules.h"
#include "scenario/stragglers.h"

namespace stepcast {
namespace {

/// Below this, ring attention has too little to compute while its keys travel.
constexpr int min_tokens_per_sp_rank = 2048;
/// Kernels are saturated well below this, and a larger micro-batch only widens the bubble.
constexpr std::int64_t max_micro_batch_tokens = 32'768;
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
  batch_tolerance_ = static_cast<int>(
      batch_ * parse_number(given_.text_or_default("training.batch_tolerance")) + 1e-9);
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

std::set<int> SearchSpace::smaller_counts() const {
  // A placement names a device for each rank of the whole cluster.
  if (!is_open("parallel.placement")) return {};
  KeyValues stages;
  for (int pp = 1; pp <= model_.layers; ++pp) stages.push_back(std::to_string(pp));
  const int tp_limit = model_.split_limit(Split::tp);
  std::set<int> counts{1};
  for (const auto& [key, usual] :
       {std::pair{"parallel.dp", divisors(given_.count("training.global_batch"))},
        {"parallel.tp", divisors(tp_limit > 0 ? tp_limit : devices_)},
        {"parallel.sp", divisors(given_.count("training.seq_len"))},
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
  counts.merge(counts_with_tolerance());
  counts.erase(devices_);
  return counts;
}

void SearchSpace::vary(std::vector<Changes>& all, const std::string& key,
                       const std::function<KeyValues(const Changes&)>& defaults) const {
  if (is_open(key) && !defaults) return;
  int count = 0;
  vary_key(all, key, [&](const Changes& so_far) {
    KeyValues values = is_open(key) ? defaults(so_far) : fixed_.at(key);
    count += length(values);
    if (count <= max_families) return values;
    throw given_.error({key}, fmt::format("the search has more than {} layouts. Fix some keys, "
                                          "or list fewer candidates.",
                                          with_commas(max_families)));
  });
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

std::vector<Changes> SearchSpace::meshes(int devices) const {
  const int domain =
      given_.has("cluster.scale_up.size") ? given_.count("cluster.scale_up.size") : 1;
  const int seq_len = given_.count("training.seq_len");
  const int tp_limit = model_.split_limit(Split::tp);
  std::vector<Changes> all(1);
  const auto add = [&](const std::string& key, bool open, auto suits) {
    if (is_open(key) != open) return;
    vary(all, key,
         [&](const Changes& so_far) { return divisors(remaining_degree(devices, so_far), suits); });
  };
  // Fixed degrees come first, so that the open ones divide what they leave.
  for (const bool open : {false, true}) {
    add("parallel.tp", open, [&](int tp) {
      return tp_limit % tp == 0 && (devices <= domain || domain % tp == 0 || 8 % tp == 0);
    });
    add("parallel.sp", open, [&](int sp) {
      return sp == 1 || (seq_len % sp == 0 && seq_len / sp >= min_tokens_per_sp_rank);
    });
    add("parallel.pp", open, [&](int pp) { return pp <= model_.layers; });
  }
  std::vector<Changes> matching;
  for (Changes& mesh : all) {
    const int dp = remaining_degree(devices, mesh);
    const auto is_dp = [&](const std::string& text) { return parse_count(text) == dp; };
    if (!is_open("parallel.dp") && std::ranges::none_of(fixed_.at("parallel.dp"), is_dp)) continue;
    mesh["parallel.dp"] = std::to_string(dp);
    matching.push_back(std::move(mesh));
  }
  if (!matching.empty() || devices < devices_) return matching;
  vary(all, "parallel.dp");
  return all;  // All of these are illegal, and reading them gives the reason.
}

KeyValues SearchSpace::micro_batches(const Changes& so_far) const {
  const std::int64_t dp = count_in(so_far, "parallel.dp");
  const std::int64_t tokens = given_.count("training.seq_len") / count_in(so_far, "parallel.sp");
  KeyValues sizes{"1"};
  for (int size = 2; size * tokens <= max_micro_batch_tokens && batch_in_units(so_far, dp * size);
       size *= 2)
    sizes.push_back(std::to_string(size));
  return sizes;
}

int SearchSpace::batch_of(const Changes& layout) const {
  return layout.contains(batch_key) ? count_in(layout, batch_key) : batch_;
}

/// With a tolerance nearly any number of devices has legal layouts, which would be too many to try.
/// The best are all the devices, and those numbers with the most factors of two.
std::set<int> SearchSpace::counts_with_tolerance() const {
  std::set<int> counts;
  for (int unit = 1; batch_tolerance_ > 0 && unit <= devices_; unit *= 2)
    counts.insert(devices_ / unit * unit);
  return counts;
}

std::optional<int> SearchSpace::batch_in_units(const Changes& so_far, std::int64_t unit) const {
  const bool may_change = batch_tolerance_ > 0 &&
                          (!so_far.contains("cluster.devices") ||
                           counts_with_tolerance().contains(count_in(so_far, "cluster.devices")));
  const int change = may_change ? batch_tolerance_ : 0;
  const std::int64_t batch = (batch_ + change) / unit * unit;
  if (batch < batch_ - change) return std::nullopt;
  return static_cast<int>(batch);
}

/// A larger batch is faster for each token, and interleaving needs a multiple of pp micro-batches.
KeyValues SearchSpace::batches(const Changes& so_far) const {
  const std::int64_t unit =
      std::int64_t{count_in(so_far, "parallel.dp")} * count_in(so_far, "training.micro_batch");
  const int batch = batch_in_units(so_far, unit * count_in(so_far, "parallel.pp"))
                        .value_or(batch_in_units(so_far, unit).value_or(batch_));
  return {batch == batch_ ? "" : std::to_string(batch)};
}

/// Whether the degrees chosen so far divide the devices and the batch. Families on fewer devices
/// than all are so many that those which fail this aren't worth reading.
bool SearchSpace::may_be_legal(const Changes& so_far) const {
  const auto count = [&](const std::string& key) -> std::int64_t {
    return so_far.contains(key) ? count_in(so_far, key) : 1;
  };
  const std::int64_t ranks = count("parallel.dp") * count("parallel.tp") * count("parallel.sp");
  return ranks * count("parallel.pp") == count("cluster.devices") &&
         ranks % (count("parallel.ep") * count("parallel.expert_tp")) == 0 &&
         batch_in_units(so_far, count("parallel.dp") * count("training.micro_batch"));
}

KeyValues SearchSpace::zero_stages(const Changes& so_far) const {
  const int usual = given_.count("software.defaults.zero");
  const bool has_replicas = count_in(so_far, "parallel.dp") > 1 ||
                            count_in(so_far, "parallel.sp") > 1 ||
                            (model_.has_experts() && count_in(so_far, "parallel.tp") > 1);
  // ZeRO 2 and 3 communicate for every micro-batch, and a pipeline needs many.
  const int highest = count_in(so_far, "parallel.pp") == 1 ? 3 : 1;
  KeyValues stages;
  for (int zero = 0; zero <= 3; ++zero) {
    if (zero == usual || (has_replicas && zero <= highest)) stages.push_back(std::to_string(zero));
  }
  return stages;
}

/// Besides all ranks: one domain's, and every fourth multiple of that.
KeyValues SearchSpace::zero_groups(const Changes& so_far) const {
  const int ranks = count_in(so_far, "parallel.dp") * count_in(so_far, "parallel.sp");
  KeyValues groups{""};
  if (count_in(so_far, "parallel.zero") < 3) return groups;
  const auto domain = static_cast<unsigned>(devices_in_domain(given_));
  const int first = static_cast<int>(std::bit_floor(domain)) / count_in(so_far, "parallel.tp");
  const std::int64_t expert_ranks = model_.has_experts()
                                        ? std::int64_t{1} * count_in(so_far, "parallel.ep") *
                                              count_in(so_far, "parallel.expert_tp")
                                        : 1;
  for (std::int64_t group = first; group > 0 && group < ranks; group *= 4) {
    if (group > 1 && ranks % group == 0 && group % count_in(so_far, "parallel.sp") == 0 &&
        group * count_in(so_far, "parallel.tp") % expert_ranks == 0)
      groups.push_back(std::to_string(group));
  }
  return groups;
}

Changes SearchSpace::family_of(Changes layout) const {
  std::erase_if(layout, [&](const auto& entry) {
    const std::string& key = entry.first;
    return contains(pipeline_keys, key) ||
           !(contains(family_keys, key) || listed_.contains(key) || key.starts_with("cluster.") ||
             key == "parallel.zero_group" || key == batch_key || key == "training.grad_precision");
  });
  return layout;
}

std::vector<Changes> SearchSpace::families(int devices) const {
  const bool has_experts = model_.has_experts();
  std::vector<Changes> all = meshes(devices);
  const auto drop_illegal = [&] {
    std::erase_if(all,
                  [&](const Changes& each) { return devices < devices_ && !may_be_legal(each); });
  };
  for (auto mesh = all.begin(); mesh != all.end() && devices < devices_; ++mesh) {
    mesh->insert({{"cluster.devices", std::to_string(devices)},
                  {"cluster.unused_devices", std::to_string(devices_ - devices)}});
  }
  drop_illegal();
  if (has_experts) {
    vary(all, "parallel.expert_tp", expert_tp_values);
    vary(all, "parallel.ep", [&](const Changes& so_far) {
      const int ranks =
          devices / count_in(so_far, "parallel.pp") / count_in(so_far, "parallel.expert_tp");
      return divisors(model_.split_limit(Split::ep), [&](int ep) { return ranks % ep == 0; });
    });
  }
  vary(all, "training.micro_batch", [&](const Changes& so_far) { return micro_batches(so_far); });
  drop_illegal();
  if (batch_tolerance_ > 0)
    vary_key(all, batch_key, [&](const Changes& so_far) { return batches(so_far); });
  vary(all, "parallel.zero", [&](const Changes& so_far) { return zero_stages(so_far); });
  vary(all, "parallel.sequence_parallel", [&](const Changes& so_far) {
    if (count_in(so_far, "parallel.tp") == 1) return KeyValues{""};
    return has_experts ? KeyValues{"true"}
                       : KeyValues{"true", "false"};  // Megatron's experts need it.
  });
  // Megatron's ring attention supports neither a sliding window nor sparse attention.
  const bool avoids_ring =
      (model_.any("sliding_window") || model_.any("index_topk")) && obeys_launch_rules(given_);
  vary(all, "parallel.sp_style", [&](const Changes& so_far) {
    return avoids_ring && count_in(so_far, "parallel.sp") > 1 ? KeyValues{"allgather", "ulysses"}
                                                              : KeyValues{""};
  });
  if (features_.tunes("zero_group", "parallel.zero_group"))
    vary(all, "parallel.zero_group", [&](const Changes& so_far) { return zero_groups(so_far); });
  for (const std::string& key : listed_) {
    if (!all.empty() && !all.front().contains(key) && !contains(pipeline_keys, key)) vary(all, key);
  }
  keep_gradient_format(all);
  return all;
}

/// Under `auto`, ZeRO 2 and 3 would also round the gradients to 16 bits, which nobody asked for.
void SearchSpace::keep_gradient_format(std::vector<Changes>& all) const {
  if (!is_open("training.grad_precision") || !is_open("parallel.zero") ||
      !given_.is("software.defaults.grad_precision", "auto"))
    return;
  const char* key = "training.precision";
  for (Changes& family : all) {
    const std::string& precision = family.contains(key) ? family.at(key) : given_.text(key);
    if (count_in(family, "parallel.zero") >= 2 && !same_name(precision, "fp16"))
      family["training.grad_precision"] = "fp32";
  }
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

int SearchSpace::count_layouts(const Changes& family) const {
  return length(layouts({*family.find("parallel.pp")}));
}

std::vector<Recompute> SearchSpace::recompute_modes(const Job& job) const {
  if (!tunes_recomputation()) return {job.training.recompute};
  // A flash kernel keeps no scores, so selective recomputation has nothing to save.
  if (job.framework.attention == AttentionKernel::flash) return {Recompute::none, Recompute::full};
  return {Recompute::none, Recompute::selective, Recompute::full};
}

}  // namespace stepcast
