#include "tools/search/features.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "core/lists.h"
#include "core/plain_text.h"

namespace stepcast {
namespace {

/// Each feature, with a key that it sets.
constexpr std::array<std::pair<std::string_view, std::string_view>, 19> feature_keys{{
    {"tp_overlap", "software.tp_overlap"},
    {"ep_overlap", "software.ep_overlap"},
    {"shared_expert_overlap", "software.shared_expert_overlap"},
    {"hybridep", "software.dispatcher"},
    {"deepep", "software.dispatcher"},
    {"fused_experts", "software.expert_matmul"},
    {"cuda_graphs", "software.cuda_graphs"},
    {"compile", "software.compile"},
    {"chunked_loss", "software.loss"},
    {"reshard_after_forward", "software.reshard_after_forward"},
    {"zero_group", "parallel.zero_group"},
    {"sp_style", "parallel.sp_style"},
    {"sp_style", "parallel.ulysses_degree"},
    {"stage_layout", "parallel.stage_split"},
    {"recompute_modules", "training.recompute_modules"},
    {"offload_modules", "training.offload_modules"},
    {"per-op", "training.recompute"},
    {"saved_tensors", "training.saved_tensors"},
    {"offloaded_tensors", "training.offloaded_tensors"},
}};

std::vector<std::string> read_feature_names(const Settings& given) {
  std::vector<std::string> known;
  for (const auto& entry : feature_keys) {
    if (!contains(known, entry.first)) known.emplace_back(entry.first);
  }
  std::vector<std::string> names = split(lowercase(given.text("software.tunes")), ", ");
  std::erase(names, "none");
  for (const std::string& name : names) {
    if (contains(known, name)) continue;
    throw given.error({"software.tunes"},
                      fmt::format("software.tunes has '{}', which is unknown. Use {}.",
                                  excerpt(name), one_of(known)));
  }
  return names;
}

/// A calibrated profile spells out every key, and so means none of them as a choice.
bool is_users_choice(const Settings& given, std::string_view key) {
  if (!given.is_from_user(key)) return false;
  const std::string& source = given.at(key).where.source;
  return source == given.source() || source != given.at("software.launch_cost").where.source ||
         source != given.at("software.step_overhead").where.source;
}

/// The names that apply, as a list.
std::string list_of(std::initializer_list<std::pair<bool, const char*>> names) {
  std::vector<const char*> chosen;
  for (const auto& [applies, name] : names) {
    if (applies) chosen.push_back(name);
  }
  return fmt::to_string(fmt::join(chosen, ", "));
}

}  // namespace

bool is_feature_key(std::string_view key) {
  return std::ranges::any_of(feature_keys, [&](const auto& entry) { return entry.second == key; });
}

Features::Features(const Settings& given, const std::set<std::string>& listed)
    : names_(read_feature_names(given)),
      listed_(listed.begin(), listed.end()),
      is_gpu_(given.has("cluster.device.multiprocessors")) {
  if (given.has("cluster.device.compute_capability"))
    compute_capability_ = given.number("cluster.device.compute_capability");
  for (const auto& [feature, key] : feature_keys) {
    if (contains(names_, feature) && is_users_choice(given, key)) held_.emplace(key);
  }
}

bool Features::tunes(std::string_view feature, std::string_view key) const {
  return contains(names_, feature) && !held_.contains(key) && !listed_.contains(key);
}

KeyValues Features::graph_values(const Job& job) {
  const Model& model = job.model;
  if (!model.has_experts()) return {"full", "layer", ""};
  return {"full",
          list_of({{model.any("heads"), "attn"},
                   {model.has_scans(), "mamba"},
                   {true, "moe_router"},
                   {true, "moe_preprocess"}}),
          ""};
}

void Features::add_expert_switches(const Job& job, std::vector<Switch>& all) const {
  const bool is_hopper_or_later = compute_capability_ >= 9;
  KeyValues dispatchers;
  if (tunes("hybridep", "software.dispatcher") && is_hopper_or_later)
    dispatchers.emplace_back("hybridep");
  if (tunes("deepep", "software.dispatcher") && is_gpu_ &&
      (is_hopper_or_later || compute_capability_ == 0))
    dispatchers.emplace_back("deepep");
  if (job.layout.ep > 1 && !dispatchers.empty()) {
    dispatchers.emplace_back();
    all.push_back({"software.dispatcher", dispatchers});
  }
  // Transformer Engine's fused experts are written for Blackwell's block scales.
  if (tunes("fused_experts", "software.expert_matmul") && compute_capability_ >= 10 &&
      job.training.recipe && job.training.recipe->has_hardware_scales)
    all.push_back({"software.expert_matmul", {"fused", ""}});
  if (tunes("ep_overlap", "software.ep_overlap") && job.layout.ep > 1)
    all.push_back({"software.ep_overlap", {"true", ""}, false});
  if (tunes("shared_expert_overlap", "software.shared_expert_overlap") && job.layout.ep > 1 &&
      job.model.any("shared_expert_ffn_hidden"))
    all.push_back({"software.shared_expert_overlap", {"true", ""}, false});
}

std::vector<Switch> Features::switches(const Job& job) const {
  const Layout& layout = job.layout;
  std::vector<Switch> all;
  const auto add = [&](bool applies, std::string_view feature, Switch added) {
    if (applies && tunes(feature, added.key)) all.push_back(std::move(added));
  };
  add(layout.sp > 1, "sp_style", {"parallel.sp_style", {"", "allgather", "ulysses"}});
  KeyValues inner = divisors(layout.sp, [&](int degree) { return degree < layout.sp; });
  if (!inner.empty()) inner.front().clear();
  add(length(inner) > 1, "sp_style", {"parallel.ulysses_degree", inner, false});
  add(true, "compile", {"software.compile", {"true", ""}});
  add(true, "chunked_loss", {"software.loss", {"chunked", ""}});
  add(layout.tp > 1 && layout.sequence_parallel, "tp_overlap",
      {"software.tp_overlap", {"true", ""}});
  if (job.model.has_experts()) add_expert_switches(job, all);
  add(is_gpu_, "cuda_graphs", {"software.cuda_graphs", graph_values(job)});
  add(layout.zero == 3, "reshard_after_forward",
      {"software.reshard_after_forward", {"false", ""}, false});
  return all;
}

void Features::add_module_policies(const Job& job, std::vector<MemoryPolicy>& all) const {
  const Model& model = job.model;
  const bool has_experts = model.has_experts();
  const bool is_latent = model.any("kv_lora_rank");
  // Under delayed scaling, Megatron can't recompute an output that it has quantized.
  const bool drops_outputs = !job.training.recipe || !job.training.recipe->is_delayed();
  const auto modules = [&](bool activation, bool mlp, bool moe) {
    return list_of({{drops_outputs, "layernorm"},
                    {is_latent, "mla_up_proj"},
                    {activation && drops_outputs && has_experts, "moe_act"},
                    {mlp && model.has_layer_without_experts(), "mlp"},
                    {moe && has_experts, "moe"}});
  };
  const auto selective = [](const std::string& list) {
    return list.empty()
               ? Changes{{"training.recompute", "none"}}
               : Changes{{"training.recompute", "selective"}, {"training.recompute_modules", list}};
  };
  if (!tunes("recompute_modules", "training.recompute_modules")) return;
  // Each list has all that the one before it has, or recomputes the whole module around that.
  const std::string cheap = modules(true, false, false);
  KeyValues seen{""};
  std::optional<int> last;
  std::optional<int> with_cheap;
  for (const std::string& list : {list_of({{is_latent, "mla_up_proj"}}), cheap,
                                  modules(true, true, false), modules(false, true, true)}) {
    if (!contains(seen, list)) {
      seen.push_back(list);
      all.push_back({selective(list), false, std::exchange(last, length(all))});
    }
    if (list == cheap) with_cheap = last;
  }
  if (!tunes("offload_modules", "training.offload_modules")) return;
  last = with_cheap;
  for (const char* offloaded :
       {has_experts ? "expert_fc1" : "core_attn, attn_proj",
        has_experts ? "expert_fc1, moe_act" : "qkv_linear, core_attn, attn_proj"}) {
    all.push_back({selective(cheap), false, std::exchange(last, length(all))});
    all.back().changes["training.offload_modules"] = offloaded;
  }
}

std::vector<MemoryPolicy> Features::memory_policies(const Job& job) const {
  std::vector<MemoryPolicy> all;
  add_module_policies(job, all);
  if (tunes("per-op", "training.recompute")) all.push_back({{{"training.recompute", "per-op"}}});
  const auto add = [&](const char* feature, const char* tensors) {
    const std::string key = fmt::format("training.{}", feature);
    if (!tunes(feature, key)) return;
    all.push_back(
        {{{"training.recompute", "full"}, {key, tensors}}, key == "training.offloaded_tensors"});
  };
  add("saved_tensors", "input, q, k, v, context, out, mlp_in, mlp_out");
  add("saved_tensors", "input, q, k, v, context, out, mlp_out");
  add("saved_tensors", "input, context");
  add("offloaded_tensors", "input, q, k, v, context, out");
  add("offloaded_tensors", "input");
  return all;
}

}  // namespace stepcast
