#include <fmt/ranges.h>

#include <algorithm>

#include "core/lists.h"
#include "core/text.h"
#include "formats/megatron_patterns.h"
#include "tools/frameworks/megatron/mapping.h"
#include "tools/frameworks/shell/arithmetic.h"

namespace stepcast::megatron {
namespace {

using Counts = std::vector<std::int64_t>;

Counts number_list(Flags& flags, const std::string& name) {
  Counts numbers;
  for (const std::string& item : split(flags.text(name, ""), ", ")) {
    const shell::Number number = shell::to_number(item);
    if (!number || *number < 0 || *number > max_model_layers) {
      throw flags.error(name, "but it must be a list of layers, such as 4,5.");
    }
    numbers.push_back(*number);
  }
  return numbers;
}

/// The stages' layers, by --decoder-first-pipeline-num-layers and its twin.
Counts uneven_stages(Flags& flags, std::int64_t pp) {
  const std::int64_t first = flags.count_or("decoder-first-pipeline-num-layers", -1, 0);
  const std::int64_t last = flags.count_or("decoder-last-pipeline-num-layers", -1, 0);
  if (first < 0 && last < 0) return {};
  const std::int64_t others = pp - (first < 0 ? 0 : 1) - (last < 0 ? 0 : 1);
  const std::int64_t left =
      (flags.has("hybrid-layer-pattern") ? real_layers(flags) : flags.count("num-layers")) -
      std::max<std::int64_t>(first, 0) - std::max<std::int64_t>(last, 0);
  if (left < 0 || (others == 0 ? left : left % others) != 0) {
    throw flags.error(
        first < 0 ? "decoder-last-pipeline-num-layers" : "decoder-first-pipeline-num-layers",
        fmt::format("which leaves {} layers that the other {} stages can't share evenly.", left,
                    others));
  }
  Counts stages(pp, others == 0 ? 0 : left / others);
  if (first >= 0) stages.front() = first;
  if (last >= 0) stages.back() = last;
  return stages;
}

Counts chunks_of(Flags& flags, const Counts& stages, std::int64_t per_stage) {
  Counts chunks;
  for (std::int64_t round = 0; round < per_stage; ++round) {
    for (const std::int64_t layers : stages) {
      if (layers % per_stage != 0) {
        throw flags.error(
            "num-layers",
            fmt::format("which gives a stage {} layers, to be cut into {} equal chunks.", layers,
                        per_stage));
      }
      chunks.push_back(layers / per_stage);
    }
  }
  return chunks;
}

struct Split {
  std::int64_t per_stage = 1;
  /// Empty if `rule` says it all.
  Counts chunks;
  std::string rule;
  std::string flag;
};

Split layout_split(Flags& flags, std::int64_t pp) {
  const std::string flag = "pipeline-model-parallel-layout";
  const std::string text = flags.text(flag, "");
  const std::optional<PipelineLayout> layout = read_pipeline_layout(text);
  if (!layout || std::ssize(layout->chunk_layers) % pp != 0) {
    throw flags.error(flag,
                      fmt::format("which is not modelled. It must have a multiple of {} chunks, "
                                  "with E first, L last, and any m in one chunk after the last t.",
                                  pp));
  }
  const std::vector<int>& chunks = layout->chunk_layers;
  // Counts alone can't say where m is.
  if (layout->parts_mtp_from_loss())
    return {std::ssize(chunks) / pp, {}, without_spaces(text), flag};
  return {std::ssize(chunks) / pp, {chunks.begin(), chunks.end()}, "", flag};
}

Split hybrid_split(Flags& flags, std::int64_t pp) {
  const std::string flag = "hybrid-layer-pattern";
  Counts chunks{0};
  for (const char letter : hybrid_chunks(flags))
    letter == '|' ? chunks.emplace_back() : ++chunks.back();
  if (std::ssize(chunks) % pp == 0) return {std::ssize(chunks) / pp, chunks, "", flag};
  throw flags.error(
      flag, fmt::format("but its {} chunks are no multiple of the {} stages.", chunks.size(), pp));
}

Split read_split(Flags& flags, std::int64_t pp, bool v_shaped) {
  if (flags.has("pipeline-model-parallel-layout")) return layout_split(flags, pp);
  if (contains(hybrid_chunks(flags), '|')) return hybrid_split(flags, pp);
  const int embedding = flags.has("account-for-embedding-in-pipeline-split") ? 1 : 0;
  const int loss = flags.has("account-for-loss-in-pipeline-split") ? 1 : 0;
  const Counts empty_layers = number_list(flags, "noop-layers");
  const std::int64_t places = real_layers(flags) + std::ssize(empty_layers) + embedding + loss;

  std::int64_t per_stage = flags.count_or("num-virtual-stages-per-pipeline-rank", v_shaped ? 2 : 1);
  if (const std::string flag = "num-layers-per-virtual-pipeline-stage";
      flags.count_if_any(flag) > 0) {
    if (places % (pp * flags.count(flag)) != 0) {
      throw flags.error(
          flag, fmt::format("but {} layers don't make such chunks on {} stages.", places, pp));
    }
    per_stage = places / pp / flags.count(flag);
  }
  if (pp * per_stage > max_model_layers) {
    throw flags.error("pipeline-model-parallel-size",
                      "which makes more chunks than any model has layers.");
  }
  Counts stages = number_list(flags, "num-layer-list");
  if (stages.empty()) stages = uneven_stages(flags, pp);
  if (!stages.empty()) return {per_stage, chunks_of(flags, stages, per_stage), "", "num-layers"};

  if (places % (pp * per_stage) != 0) {
    throw flags.error("num-layers",
                      fmt::format("which Megatron can't split evenly into {} chunks. Check the "
                                  "pipeline's flags.",
                                  pp * per_stage));
  }
  if (embedding == loss && empty_layers.empty())
    return {per_stage, {}, loss == 1 ? "ends-count" : "even"};
  const std::int64_t each = places / (pp * per_stage);
  Counts chunks(pp * per_stage, each);
  chunks.front() -= embedding;
  chunks.back() -= loss;
  for (const std::int64_t layer : empty_layers) --chunks[(layer + embedding) / each];
  return {per_stage, chunks, "", "num-layers"};
}

}  // namespace

std::int64_t real_layers(Flags& flags) {
  if (const std::string letters = hybrid_chunks(flags); flags.has("hybrid-layer-pattern")) {
    flags.has("num-layers");  // The pattern overrides it.
    const std::int64_t listed = std::ssize(letters) - std::ranges::count(letters, '|');
    if (listed > 0 && listed <= max_model_layers) return listed;
    throw flags.error("hybrid-layer-pattern",
                      fmt::format("but it must have from 1 to {} layers.", max_model_layers));
  }
  const std::int64_t layers = flags.count("num-layers");
  if (layers > max_model_layers)
    throw flags.error("num-layers", fmt::format("but the limit is {}.", max_model_layers));
  const Counts empty = number_list(flags, "noop-layers");
  const std::set<std::int64_t> distinct(empty.begin(), empty.end());
  if (distinct.size() < empty.size() || (!empty.empty() && *distinct.rbegin() >= layers)) {
    throw flags.error("noop-layers",
                      fmt::format("but it must name different layers below {}.", layers));
  }
  return layers - std::ssize(empty);
}

void map_pipeline(Mapping& m) {
  m.derive({"parallel.schedule", "parallel.virtual_stages", "parallel.stage_split"}, [&] {
    const std::string method = m.flags.text("schedules-method", "");
    if (!method.empty() && method != "dualpipev") {
      throw m.flags.error("schedules-method", "which is not modelled. Only dualpipev is.");
    }
    // So that a plain pipeline stays plain while its sizes are open.
    const bool is_plain = std::ranges::none_of(m.flags.all(), [](const auto& flag) {
      return flag.first != "pipeline-model-parallel-size" &&
             std::ranges::any_of(
                 std::array{"pipeline-", "noop-layers", "layer-list", "schedules-", "hybrid-"},
                 [&](const char* part) { return flag.first.find(part) != std::string::npos; });
    });
    const auto is_open = [&](const char* key) {
      return m.config.find(key) != nullptr && m.config.find(key)->text.empty();
    };
    if (is_plain && (is_open("parallel.pp") || is_open("model.layers"))) return;

    const std::int64_t pp = m.flags.count_or("pipeline-model-parallel-size", 1);
    if (pp == 1) return;
    const Split split = read_split(m.flags, pp, !method.empty());
    if (split.per_stage > 1) {
      m.set("parallel.schedule", method.empty() ? "interleaved" : "dualpipe-v");
      m.set("parallel.virtual_stages", split.per_stage);
    }
    if (split.chunks.empty()) return m.set("parallel.stage_split", split.rule);
    m.config.set({"parallel.stage_split", fmt::format("{}", fmt::join(split.chunks, ", ")),
                  m.flags.place(split.flag), true});
  });
}

}  // namespace stepcast::megatron
