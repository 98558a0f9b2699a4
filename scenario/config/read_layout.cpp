#include <fmt/format.h>

#include "core/quantity.h"
#include "scenario/config/checks.h"
#include "scenario/config/read_job.h"
#include "scenario/config/schema.h"

namespace stepcast {
namespace {

void check_tensor_parallelism(const Settings& settings, const Model& model) {
  require_divisor(settings, "parallel.tp", "model.heads");
  require_divisor(settings, "parallel.tp", "model.ffn_hidden");
  const int tp = settings.count("parallel.tp");
  const auto suits_kv_heads = [&](std::int64_t n) {
    return model.heads % n == 0 && (model.kv_heads % n == 0 || n % model.kv_heads == 0);
  };
  if (suits_kv_heads(tp)) return;
  throw settings.error(
      {"parallel.tp", "model.kv_heads"},
      fmt::format("parallel.tp is {}, which is neither a divisor nor a multiple of "
                  "model.kv_heads ({}). {}",
                  tp, model.kv_heads, try_instead(tp, model.heads, suits_kv_heads)));
}

/// devices = dp x tp x pp x sp, and either of the first two follows from the other.
int read_dp(Settings& settings, const Layout& layout) {
  const std::int64_t replica = std::int64_t{layout.tp} * layout.pp * layout.sp;
  const std::string factors = fmt::format("tp {} x pp {} x sp {}", layout.tp, layout.pp, layout.sp);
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
  const std::string product = fmt::format("dp {} x {} needs {} devices", dp, factors, needed);

  const std::string_view most = find_key("cluster.devices")->type.most;
  if (!settings.has("cluster.devices") && replica * dp > parse_count(most)) {
    throw settings.error({"parallel.dp", "parallel.tp", "parallel.pp"},
                         fmt::format("{}, and the limit is {}. Lower a degree.", product, most));
  }
  settings.set_default("cluster.devices", needed);
  if (settings.count("cluster.devices") == replica * dp) return dp;
  throw settings.error({"parallel.dp", "cluster.devices"},
                       fmt::format("{}, but cluster.devices is {}. Remove parallel.dp or "
                                   "cluster.devices, and it follows from the other.",
                                   product, settings.count("cluster.devices")));
}

std::vector<std::string> read_order(const Settings& settings) {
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

void read_expert_degrees(Settings& settings, const Experts& experts, Layout& layout) {
  if (experts.count == 0) {
    if (layout.ep > 1) forbid(settings, {"parallel.ep"}, "model.experts");
    return;
  }
  settings.set_default("parallel.expert_tp", std::to_string(layout.tp));
  layout.expert_tp = settings.count("parallel.expert_tp");
  const int ranks = layout.dp * layout.tp * layout.sp;
  require_divisor(settings, "parallel.expert_tp", ranks, "dp x tp x sp");
  require_divisor(settings, "parallel.expert_tp", "model.expert_ffn_hidden");
  require_divisor(settings, "parallel.ep", "model.experts");
  require_divisor(settings, "parallel.ep", ranks / layout.expert_tp, "dp x tp x sp / expert_tp");
  if (experts.shared_ffn_hidden > 0)
    require_divisor(settings, "parallel.tp", "model.shared_expert_ffn_hidden");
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
  if (layout.expert_tp > 0) forbid(settings, {key}, "a dense model");
  require_divisor(settings, key, std::int64_t{layout.dp} * layout.sp, "dp x sp");
  require_multiple(settings, key, layout.sp, "parallel.sp", "parallel.sp");
  layout.zero_group = settings.count(key);
}

}  // namespace

Layout read_layout(Settings& settings, const Model& model, bool planned) {
  settings.set_default("parallel.zero", settings.text("software.defaults.zero"));
  settings.set_default("parallel.sequence_parallel",
                       settings.text("software.defaults.sequence_parallel"));
  auto layout = settings.read<Layout>();
  if (!planned) check_tensor_parallelism(settings, model);
  layout.dp = read_dp(settings, layout);
  layout.order = read_order(settings);
  read_expert_degrees(settings, model.experts, layout);
  read_zero_group(settings, layout);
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
  if (model.experts.count == 0) forbid(settings, {"parallel.ep"}, "model.experts");
  require_divisor(settings, "parallel.ep", "model.experts");
  require_divisor(settings, "parallel.ep", "parallel.dp");
  return layout;
}

}  // namespace stepcast
