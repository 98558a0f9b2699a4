#include "scenario/config/read_job.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/quantity.h"
#include "scenario/config/schema.h"
#include "workload/pipeline/stage_split.h"

namespace stepcast {
namespace {

/// Keeps a program's list of steps under 100 MB.
constexpr std::int64_t most_stage_passes = 1 << 20;

/// "Try 4 or 8.": the values nearest to `value`, on either side, that `work`.
template <class Works>
std::string try_instead(std::int64_t value, std::int64_t most, Works works) {
  std::vector<std::string> found;
  for (const int step : {-1, 1}) {
    std::int64_t other = std::min(value + step, most);
    while (other >= 1 && other <= most && !works(other)) other += step;
    const std::string text = std::to_string(other);
    if (other >= 1 && other <= most && std::ranges::count(found, text) == 0) found.push_back(text);
  }
  return "Try " + one_of(found) + ".";
}

void require_divisor(const Settings& settings, std::string_view part_key,
                     std::string_view whole_key, std::string_view hint = "") {
  const int part = settings.count(part_key);
  const int whole = settings.count(whole_key);
  if (whole % part == 0) return;
  throw settings.error(
      {part_key, whole_key},
      fmt::format("{} is {}, which does not divide {} ({}). {}{}", part_key, part, whole_key, whole,
                  try_instead(part, whole, [&](std::int64_t n) { return whole % n == 0; }), hint));
}

void require_multiple(const Settings& settings, std::string_view key, std::int64_t unit,
                      const std::string& unit_name, std::string_view other_key) {
  const int value = settings.count(key);
  if (value % unit == 0) return;
  const std::int64_t below = value / unit * unit;
  throw settings.error(
      {key, other_key},
      fmt::format("{} is {}, which is not a multiple of {} ({}). Try {}{}.", key, value, unit_name,
                  unit, below > 0 ? fmt::format("{} or ", below) : "", below + unit));
}

Model read_model(Settings& settings) {
  Model model{.family = settings.choice<Family>("model.family"),
              .layers = settings.count("model.layers"),
              .hidden = settings.count("model.hidden"),
              .heads = settings.count("model.heads"),
              .vocab = settings.count("model.vocab")};
  const bool gpt = model.family == Family::gpt;
  if (!settings.has("model.head_dim")) {
    require_divisor(settings, "model.heads", "model.hidden", " Or give model.head_dim.");
  }
  settings.set_default("model.head_dim", std::to_string(model.hidden / model.heads));
  settings.set_default("model.ffn_hidden", std::to_string(4 * model.hidden));
  settings.set_default("model.kv_heads", std::to_string(model.heads));
  settings.set_default("model.tied_embeddings", gpt ? "true" : "false");
  settings.set_default("model.dropout", gpt ? "true" : "false");
  require_divisor(settings, "model.kv_heads", "model.heads");
  model.head_dim = settings.count("model.head_dim");
  model.ffn_hidden = settings.count("model.ffn_hidden");
  model.kv_heads = settings.count("model.kv_heads");
  model.tied_embeddings = settings.flag("model.tied_embeddings");
  model.dropout = settings.flag("model.dropout");
  return model;
}

int read_max_positions(Settings& settings, Family family) {
  const std::string key = "model.max_positions";
  const int seq_len = settings.count("training.seq_len");
  if (family != Family::gpt) {
    if (!settings.has(key)) return seq_len;
    throw settings.error({key}, key +
                                    " is given, but only the gpt family has a position table. "
                                    "Remove the key.");
  }
  settings.set_default(key, std::to_string(seq_len));
  if (settings.count(key) >= seq_len) return settings.count(key);
  throw settings.error({"training.seq_len", key},
                       fmt::format("training.seq_len is {}, but {} is only {}. Raise that too.",
                                   seq_len, key, settings.count(key)));
}

Training read_training(Settings& settings) {
  settings.set_default("training.grad_precision",
                       settings.text("software.defaults.grad_precision"));
  return {.seq_len = settings.count("training.seq_len"),
          .global_batch = settings.count("training.global_batch"),
          .micro_batch = settings.count("training.micro_batch"),
          .precision = settings.choice<DataType>("training.precision"),
          .grad_precision = settings.choice<DataType>("training.grad_precision"),
          .recompute = settings.choice<Recompute>("training.recompute")};
}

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
    require_multiple(settings, "cluster.devices", replica, factors, "parallel.pp");
    settings.set("parallel.dp", std::to_string(settings.count("cluster.devices") / replica));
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

std::vector<int> read_stage_layers(const Settings& settings, int layers, int pp) {
  const std::string& text = settings.text("parallel.stage_split");
  const auto refusal = [&](const std::string& cause) {
    return settings.error({"parallel.stage_split"},
                          fmt::format("parallel.stage_split is '{}', {}", text, cause));
  };
  std::vector<int> counts;
  for (const std::string& item : split(text, ", ")) {
    if (item.find_first_not_of("0123456789") != std::string::npos || item.size() > 5) {
      throw refusal("which is unknown. Use even, ends-count, balanced, or a list of layer counts.");
    }
    counts.push_back(std::stoi(item));
  }
  if (length(counts) != pp) {
    throw refusal(
        fmt::format("which has {} count(s), but parallel.pp is {}. Give one for each stage.",
                    counts.size(), pp));
  }
  if (const int sum = std::accumulate(counts.begin(), counts.end(), 0); sum != layers) {
    throw refusal(
        fmt::format("which adds up to {}, but model.layers is {}. Make them agree.", sum, layers));
  }
  if (pp > 2 && std::count(counts.begin() + 1, counts.end() - 1, 0) > 0) {
    throw refusal(
        "which leaves a middle stage with nothing to do. Only the ends may have 0 layers.");
  }
  return counts;
}

void read_stage_split(Settings& settings, int layers, Layout& layout) {
  const std::string key = "parallel.stage_split";
  std::vector<std::string> possible = all_names<SplitRule>();
  std::erase_if(possible, [&](const std::string& rule) {
    return !can_split(from_name<SplitRule>(rule).value(), layers, layout.pp);
  });
  if (possible.empty()) {
    throw settings.error({"parallel.pp", "model.layers"},
                         fmt::format("parallel.pp is {}, but model.layers ({}), the embedding and "
                                     "the head fill at most {} stages. Lower it.",
                                     layout.pp, layers, layers + 2));
  }
  settings.set_default(key, possible.front());
  const std::optional<SplitRule> rule = from_name<SplitRule>(settings.text(key));
  if (!rule) {
    layout.stage_layers = read_stage_layers(settings, layers, layout.pp);
    return;
  }
  layout.split_rule = *rule;
  if (can_split(*rule, layers, layout.pp)) return;
  throw settings.error(
      {key},
      fmt::format("{} is {}, but parallel.pp ({}) does not divide model.layers ({}){}. Use {}.",
                  key, name_of(*rule), layout.pp, layers, *rule == SplitRule::even ? "" : " plus 2",
                  one_of(possible)));
}

Layout read_layout(Settings& settings, const Model& model) {
  settings.set_default("parallel.zero", settings.text("software.defaults.zero"));
  settings.set_default("parallel.sequence_parallel",
                       settings.text("software.defaults.sequence_parallel"));
  Layout layout{.tp = settings.count("parallel.tp"),
                .pp = settings.count("parallel.pp"),
                .sp = settings.count("parallel.sp"),
                .sp_style = settings.choice<SpStyle>("parallel.sp_style"),
                .sequence_parallel = settings.flag("parallel.sequence_parallel"),
                .zero = settings.count("parallel.zero"),
                .schedule = settings.choice<ScheduleKind>("parallel.schedule")};
  check_tensor_parallelism(settings, model);
  layout.dp = read_dp(settings, layout);
  layout.order = read_order(settings);
  read_stage_split(settings, model.layers, layout);
  return layout;
}

void check_sequence_split(const Settings& settings, const Job& job) {
  const Layout& layout = job.layout;
  if (layout.sp_style == SpStyle::ulysses) {
    const int heads = job.model.heads / layout.tp;
    if (heads % layout.sp != 0) {
      throw settings.error(
          {"parallel.sp", "parallel.sp_style"},
          fmt::format("parallel.sp is {}, but ulysses must divide the {} heads of a tp rank by it. "
                      "{} Or use sp_style: ring.",
                      layout.sp, heads, try_instead(layout.sp, heads, [&](std::int64_t n) {
                        return heads % n == 0;
                      })));
    }
    require_multiple(settings, "training.seq_len", layout.sp, "parallel.sp", "parallel.sp");
  } else if (layout.sp > 1) {
    require_multiple(settings, "training.seq_len", std::int64_t{2} * layout.sp,
                     "2 x sp, which balances causal attention", "parallel.sp");
  }
  if (layout.sequence_parallel) {
    require_multiple(settings, "training.seq_len", std::int64_t{layout.sp} * layout.tp,
                     "sp x tp, which sequence_parallel splits it by", "parallel.tp");
  }
}

void check_batch(const Settings& settings, const Job& job) {
  require_multiple(settings, "training.global_batch",
                   std::int64_t{job.training.micro_batch} * job.layout.dp,
                   fmt::format("micro_batch {} x dp {}", job.training.micro_batch, job.layout.dp),
                   "training.micro_batch");
  if (std::int64_t{job.micro_batches()} * job.layout.pp <= most_stage_passes) return;
  throw settings.error(
      {"training.global_batch"},
      fmt::format("training.global_batch is {}, which makes {} micro-batches on each of {} "
                  "stage(s), and the limit is {} in all. The batch counts sequences, not tokens.",
                  job.training.global_batch, job.micro_batches(), job.layout.pp,
                  most_stage_passes));
}

}  // namespace

Job read_job(Settings& settings) {
  Job job{.model = read_model(settings), .training = read_training(settings)};
  job.model.max_positions = read_max_positions(settings, job.model.family);
  job.layout = read_layout(settings, job.model);
  job.framework = {.attention = settings.choice<AttentionKernel>("software.attention"),
                   .fusion = settings.flag("software.fusion"),
                   .dp_overlap = settings.flag("software.dp_overlap"),
                   .fp32_gradient_copy = settings.flag("software.fp32_gradient_copy"),
                   .vocab_multiple = settings.count("software.vocab_multiple")};
  check_sequence_split(settings, job);
  check_batch(settings, job);
  return job;
}

}  // namespace stepcast
