#include <fmt/format.h>

#include "scenario/config/checks.h"
#include "scenario/config/read_job.h"
#include "scenario/config/read_layers.h"
#include "workload/layers/layer.h"

namespace stepcast {
namespace {

void check_divisibility(const Settings& settings, const Model& model, const LayerSpec& spec,
                        const Divisibility& rule, int degree) {
  const int size = spec[rule.key];
  if (size % degree == 0) return;
  const std::string key = "parallel." + std::string(name_of(rule.axis));
  const std::string size_key = layer_key_name(settings, spec, rule.key);
  if (rule.rule != Divisibility::Rule::or_multiple)
    return require_divisor(settings, key, size, size_key);
  if (degree % size == 0) return;
  const int limit = model.split_limit(rule.axis);
  const auto works = [&](std::int64_t n) {
    return limit % n == 0 && (size % n == 0 || n % size == 0);
  };
  throw settings.error(
      {key, size_key},
      fmt::format("{} is {}, which is neither a divisor nor a multiple of {} ({}). {}", key, degree,
                  size_key, size, try_instead(degree, std::max(limit, size), works)));
}

/// The degree of this axis must suit the divisibility rules of every layer.
void check_degree(const Settings& settings, const Model& model, Split axis, int degree) {
  if (degree == 1) return;
  for_each_divisibility(model, [&](const LayerSpec& spec, const Divisibility& rule) {
    if (rule.axis == axis) check_divisibility(settings, model, spec, rule, degree);
  });
}

/// Ulysses and scans trade the sequence's split for a further split of the heads.
void check_heads_split_by_sp(const Settings& settings, const Model& model, const Layout& layout) {
  for_each_divisibility(model, [&](const LayerSpec& spec, const Divisibility& rule) {
    const bool is_scan = rule.rule == Divisibility::Rule::then_sp;
    const bool is_ulysses =
        rule.rule == Divisibility::Rule::then_ulysses && layout.sp_style == SpStyle::ulysses;
    if (rule.rule == Divisibility::Rule::then_ulysses && layout.ulysses_degree > 1)
      require_divisor(settings, "parallel.ulysses_degree", spec[rule.key] / layout.tp,
                      fmt::format("the {} of a tp rank", rule.key));
    const int part = spec[rule.key] / layout.tp;
    if ((!is_scan && !is_ulysses) || part % layout.sp == 0) return;
    throw settings.error(
        {"parallel.sp", "parallel.sp_style"},
        fmt::format("parallel.sp is {}, but {} must divide the {} {} of a tp rank by it. {}{}",
                    layout.sp, is_scan ? "a scan" : "ulysses", part, rule.key,
                    try_instead(layout.sp, part, [&](std::int64_t n) { return part % n == 0; }),
                    is_scan ? "" : " Or use sp_style: ring."));
  });
}

/// devices = dp x tp x pp x sp, so a config needs only one of `cluster.devices` and `parallel.dp`.
int read_dp(Settings& settings, const Layout& layout) {
  const std::int64_t replica = std::int64_t{layout.tp} * layout.pp * layout.sp;
  if (settings.has("cluster.devices") && !settings.has("parallel.dp")) {
    const int devices = settings.count("cluster.devices");
    require_divisor(settings, "parallel.tp", "cluster.devices");
    require_divisor(settings, "parallel.sp", devices / layout.tp, "cluster.devices / tp");
    require_divisor(settings, "parallel.pp", devices / layout.tp / layout.sp,
                    "cluster.devices / (tp x sp)");
    settings.set("parallel.dp", std::to_string(devices / replica));
  }
  settings.set_default("parallel.dp", "1");
  const int dp = settings.count("parallel.dp");
  const std::string needed = std::to_string(replica * dp);
  const auto product = [&] {
    return fmt::format("dp {} x tp {} x pp {} x sp {} needs {} devices", dp, layout.tp, layout.pp,
                       layout.sp, needed);
  };

  if (!settings.has("cluster.devices") && replica * dp > device_limit()) {
    throw settings.error(
        {"parallel.dp", "parallel.tp", "parallel.pp"},
        fmt::format("{}, and the limit is {}. Lower a degree.", product(), device_limit()));
  }
  settings.set_default("cluster.devices", needed);
  if (settings.count("cluster.devices") == replica * dp) return dp;
  throw settings.error({"parallel.dp", "cluster.devices"},
                       fmt::format("{}, but cluster.devices is {}. Remove parallel.dp or "
                                   "cluster.devices, and it follows from the other.",
                                   product(), settings.count("cluster.devices")));
}

std::vector<std::string> read_order(const Settings& settings) {
  if (!settings.differs_from_default("parallel.order")) return Layout().order;
  const std::string& text = settings.text("parallel.order");
  const auto refusal = [&](const std::string& cause) {
    return settings.error({"parallel.order"},
                          fmt::format("parallel.order is '{}', which {}. Name tp, sp, dp and pp "
                                      "once each, the fastest first, as in tp-sp-dp-pp.",
                                      text, cause));
  };
  const std::vector<std::string> axes = Layout().order;
  std::vector<std::string> order;
  for (std::string axis : split(lowercase(text), "-, ")) {
    if (axis == "ep") continue;  // Megatron's order names it. It is no factor of the dense mesh.
    if (axis == "cp") axis = "sp";
    if (std::ranges::count(axes, axis) == 0) throw refusal("names the unknown axis " + axis);
    if (std::ranges::count(order, axis) > 0) throw refusal("names " + axis + " twice");
    order.push_back(axis);
  }
  for (const std::string& axis : axes) {
    if (std::ranges::count(order, axis) > 0) continue;
    if (settings.count("parallel." + axis) > 1) throw refusal("leaves out " + axis);
    order.push_back(axis);
  }
  return order;
}

void read_expert_degrees(Settings& settings, const Model& model, Layout& layout) {
  if (!model.has_experts()) {
    if (layout.ep > 1) forbid(settings, {"parallel.ep"}, "model.experts");
    return;
  }
  settings.set_default("parallel.expert_tp", std::to_string(layout.tp));
  layout.expert_tp = settings.count("parallel.expert_tp");
  const int ranks = layout.dp * layout.tp * layout.sp;
  require_divisor(settings, "parallel.expert_tp", ranks, "dp x tp x sp");
  check_degree(settings, model, Split::expert_tp, layout.expert_tp);
  check_degree(settings, model, Split::ep, layout.ep);
  require_divisor(settings, "parallel.ep", ranks / layout.expert_tp, "dp x tp x sp / expert_tp");
  const Mesh mesh = layout.mesh();
  if (layout.pp > 1 && mesh.stride(mesh.axis("pp")) != ranks) {
    throw settings.error({"parallel.order"},
                         fmt::format("parallel.order is '{}', but experts regroup consecutive "
                                     "ranks of a stage. Put pp last.",
                                     settings.text("parallel.order")));
  }
}

void read_zero_group(const Settings& settings, Layout& layout) {
  const std::string key = "parallel.zero_group";
  if (layout.zero == 0) forbid(settings, {key}, "parallel.zero above 0");
  if (!settings.has(key) || settings.count(key) == layout.dp * layout.sp) return;
  require_divisor(settings, key, std::int64_t{layout.dp} * layout.sp, "dp x sp");
  require_multiple(settings, key, layout.sp, "parallel.sp", "parallel.sp");
  layout.zero_group = settings.count(key);
  const int expert_ranks = std::max(1, layout.ep * layout.expert_tp);
  if (layout.zero_group * layout.tp % expert_ranks == 0) return;
  throw settings.error(
      {key, "parallel.ep"},
      fmt::format("{} is {}, but its {} ranks with tp must hold whole copies of the experts, which "
                  "take ep x expert_tp = {}. Raise it, or lower parallel.ep.",
                  key, layout.zero_group, layout.zero_group * layout.tp, expert_ranks));
}

void check_ulysses_degree(const Settings& settings, const Layout& layout, bool planned) {
  const std::string key = "parallel.ulysses_degree";
  if (layout.ulysses_degree == 1) return;
  if (planned) forbid(settings, {key}, "no sharding plan");
  if (layout.sp_style != SpStyle::ring) forbid(settings, {key}, "parallel.sp_style ring");
  require_divisor(settings, key, "parallel.sp");
}

}  // namespace

Layout read_layout(Settings& settings, const Model& model, bool planned) {
  settings.set_default("parallel.zero", settings.text("software.defaults.zero"));
  settings.set_default("parallel.sequence_parallel",
                       settings.text("software.defaults.sequence_parallel"));
  auto layout = settings.read<Layout>();
  if (!planned) check_degree(settings, model, Split::tp, layout.tp);
  layout.dp = read_dp(settings, layout);
  layout.order = read_order(settings);
  read_expert_degrees(settings, model, layout);
  read_zero_group(settings, layout);
  check_ulysses_degree(settings, layout, planned);
  if (!planned && layout.sp > 1) check_heads_split_by_sp(settings, model, layout);
  return layout;
}

Layout read_sheet_layout(Settings& settings, const Model& model) {
  Layout layout{.tp = settings.count("parallel.tp"),
                .pp = settings.count("parallel.pp"),
                .sp = settings.count("parallel.sp"),
                .zero = settings.count("parallel.zero"),
                .ep = settings.count("parallel.ep")};
  layout.dp = read_dp(settings, layout);
  layout.order = read_order(settings);
  if (layout.ep == 1) return layout;
  if (!model.has_experts()) forbid(settings, {"parallel.ep"}, "model.experts");
  require_divisor(settings, "parallel.ep", "model.experts");
  require_divisor(settings, "parallel.ep", "parallel.dp");
  return layout;
}

}  // namespace stepcast
