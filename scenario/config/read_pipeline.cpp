#include <fmt/format.h>

#include <numeric>

#include "core/files.h"
#include "formats/megatron_patterns.h"
#include "scenario/config/checks.h"
#include "scenario/config/read_job.h"
#include "workload/pipeline/schedule_text.h"
#include "workload/pipeline/stage_split.h"

namespace stepcast {
namespace {

InputError split_error(const Settings& settings, const std::string& cause) {
  return settings.error({"parallel.stage_split"},
                        fmt::format("parallel.stage_split is '{}', {}",
                                    excerpt(settings.text("parallel.stage_split"), 200), cause));
}

/// Absent unless `parallel.stage_split` is meant as a layout string of Megatron's.
std::optional<megatron::PipelineLayout> read_layout_string(const Settings& settings) {
  const Setting* given = settings.find("parallel.stage_split");
  if (given == nullptr || !is_layout_string(given->text)) return std::nullopt;
  if (auto layout = megatron::read_pipeline_layout(given->text)) return layout;
  throw split_error(
      settings,
      "which is no layout string. One starts with E, has a t for each layer, then any m, and "
      "ends with L. A bar ends a chunk, and *N repeats, as in Et*3|(t*4|)*2t*3L.");
}

std::vector<int> layers_of_layout(const Settings& settings, megatron::PipelineLayout layout,
                                  const Model& model) {
  if (layout.mtp_layers != model.mtp_layers) {
    throw split_error(settings,
                      fmt::format("which has {} m, but model.mtp_layers is {}. Make them agree.",
                                  layout.mtp_layers, model.mtp_layers));
  }
  // The head holds those layers. Their own chunk takes an ordinary layer in their place.
  std::vector<int>& counts = layout.chunk_layers;
  const int own = layout.mtp_chunk;
  if (layout.parts_mtp_from_loss() && own > 0 && counts[own] == 0 && counts[own - 1] > 1) {
    --counts[own - 1];
    ++counts[own];
  }
  return counts;
}

std::vector<int> listed_layers(const Settings& settings) {
  std::vector<int> counts;
  for (const std::string& item : split(settings.text("parallel.stage_split"), ", ")) {
    if (item.find_first_not_of("0123456789") != std::string::npos || item.size() > 5) {
      throw split_error(settings,
                        "which is unknown. Use even, ends-count, balanced, a list of layer counts, "
                        "or a layout string.");
    }
    counts.push_back(std::stoi(item));
  }
  return counts;
}

std::vector<int> read_chunk_layers(const Settings& settings, const Model& model, int chunks) {
  const int layers = model.layers;
  const auto refusal = [&](const std::string& cause) { return split_error(settings, cause); };
  const std::optional<megatron::PipelineLayout> layout = read_layout_string(settings);
  std::vector<int> counts =
      layout ? layers_of_layout(settings, *layout, model) : listed_layers(settings);
  if (length(counts) != chunks) {
    throw refusal(
        fmt::format("which has {} count(s), but the model is cut into {}. Give one for each.",
                    counts.size(), chunks));
  }
  if (const int sum = std::accumulate(counts.begin(), counts.end(), 0); sum != layers) {
    throw refusal(
        fmt::format("which adds up to {}, but model.layers is {}. Make them agree.", sum, layers));
  }
  if (chunks > 2 && std::count(counts.begin() + 1, counts.end() - 1, 0) > 0) {
    throw refusal(
        "which leaves a middle chunk with nothing to do. Only the ends may have 0 layers.");
  }
  return counts;
}

void read_stage_split(Settings& settings, const Model& model, Layout& layout) {
  const int layers = model.layers;
  const std::string key = "parallel.stage_split";
  const int chunks = layout.chunks();
  const std::string what = chunks == layout.pp ? "parallel.pp" : "pp x virtual_stages";
  std::vector<std::string> possible = all_names<SplitRule>();
  std::erase_if(possible, [&](const std::string& rule) {
    return !can_split(from_name<SplitRule>(rule).value(), layers, chunks);
  });
  if (possible.empty()) {
    throw settings.error({"parallel.pp", "parallel.virtual_stages", "model.layers"},
                         fmt::format("{} is {}, but model.layers ({}), the embedding and the head "
                                     "fill at most {} chunks. Lower it.",
                                     what, chunks, layers, layers + 2));
  }
  settings.set_default(key, possible.front());
  const std::optional<SplitRule> rule = from_name<SplitRule>(settings.text(key));
  if (!rule) {
    layout.chunk_layers = read_chunk_layers(settings, model, chunks);
    return;
  }
  layout.split_rule = *rule;
  if (can_split(*rule, layers, chunks)) return;
  throw settings.error(
      {key}, fmt::format("{} is {}, but {} ({}) does not divide model.layers ({}){}. Use {}.", key,
                         name_of(*rule), what, chunks, layers,
                         *rule == SplitRule::even ? "" : " plus 2", one_of(possible)));
}

Schedule read_schedule_file(Settings& settings, const Job& job) {
  const Setting given = settings.at("parallel.schedule_file");
  const std::filesystem::path path = given.path();
  const std::string text = at_location(given.where, [&] { return read_file(path, 16_MiB); });
  Schedule schedule = parse_schedule(text, path.string());
  if (length(schedule.stages) != job.layout.pp || schedule.micro_batches != job.micro_batches()) {
    throw InputError(given.where,
                     fmt::format("{} has {} stage(s) and {} micro-batch(es), but the job has pp {} "
                                 "and {}. Make them agree.",
                                 path.string(), schedule.stages.size(), schedule.micro_batches,
                                 job.layout.pp, job.micro_batches()));
  }
  at_location({path.string()}, [&] { check_schedule(schedule); });
  settings.set("parallel.schedule_file", given.absolute_path());
  return schedule;
}

/// The smallest number of chunks on each stage, above 1, that the stage split allows. A single
/// stage has nothing to interleave.
int min_interleaved_chunks(const Settings& settings, const Job& job) {
  const std::string key = "parallel.stage_split";
  const int stages = job.layout.pp;
  const std::optional<SplitRule> rule =
      settings.has(key) ? from_name<SplitRule>(settings.text(key)) : SplitRule::balanced;
  if (const auto layout = read_layout_string(settings))
    return std::max(1, length(layout->chunk_layers) / stages);
  if (!rule) return std::max(1, length(split(settings.text(key), ", ")) / stages);
  if (stages == 1) return 1;
  for (int each = 2; stages * each <= job.model.layers + 2; ++each) {
    if (can_split(*rule, job.model.layers, stages * each)) return each;
  }
  throw settings.error(
      {"parallel.schedule", key},
      fmt::format("parallel.schedule is interleaved, but model.layers ({}) can't be split{} into "
                  "two or more chunks on each of {} stages. Use 1f1b, or lower parallel.pp.",
                  job.model.layers, settings.has(key) ? " by the rule " + settings.text(key) : "",
                  stages));
}

void read_schedule(Settings& settings, Job& job) {
  Layout& layout = job.layout;
  const std::string chunks_key = "parallel.virtual_stages";
  const int asked = settings.count_or(chunks_key, 1);
  if (settings.has("parallel.schedule_file")) settings.set_default("parallel.schedule", "custom");
  // As in Megatron, a layout string gives the number of chunks.
  const std::optional<megatron::PipelineLayout> written = read_layout_string(settings);
  const bool has_chunks = asked > 1 || (written && length(written->chunk_layers) > layout.pp);
  settings.set_default("parallel.schedule", has_chunks ? "interleaved" : "1f1b");
  layout.schedule = settings.choice<ScheduleKind>("parallel.schedule");

  layout.virtual_stages = layout.traits().v_shaped ? 2 : 1;
  if (layout.traits().interleaves)
    layout.virtual_stages =
        settings.has(chunks_key) ? asked : min_interleaved_chunks(settings, job);
  if (layout.traits().from_file) {
    layout.custom_schedule = read_schedule_file(settings, job);
    layout.virtual_stages = length(layout.custom_schedule.stage_of_chunk) / layout.pp;
  } else {
    forbid(settings, {"parallel.schedule_file"}, "parallel.schedule custom");
  }
  if (asked > 1 && asked != layout.virtual_stages) {
    throw settings.error(
        {chunks_key},
        fmt::format(
            "{} is {}, but the schedule {} has {}. Remove the key, or use schedule: interleaved.",
            chunks_key, asked, name_of(layout.schedule), layout.virtual_stages));
  }
  settings.set(chunks_key, std::to_string(layout.virtual_stages));
}

void read_ep_overlap(const Settings& settings, Job& job) {
  const std::string key = "software.ep_overlap";
  Layout& layout = job.layout;
  if (!parse_flag(settings.text_or_default(key)) || layout.ep == 1 || job.model.sheets ||
      layout.pairs_passes())
    return;
  layout.ep_overlap = layout.traits().alternates;
  if (layout.ep_overlap) return;
  throw settings.error({key, "parallel.schedule"},
                       fmt::format("{} is true, but the schedule {} has no passes to pair. Use "
                                   "1f1b, interleaved or dualpipe.",
                                   key, name_of(layout.schedule)));
}

void check_micro_batches(const Settings& settings, const Job& job) {
  const Layout& layout = job.layout;
  const int count = job.micro_batches();
  const std::string need = unmet_need(layout.schedule, {layout.pp, count, layout.virtual_stages});
  if (!need.empty()) {
    throw settings.error(
        {"parallel.schedule", "training.global_batch"},
        fmt::format("training.global_batch ({}) makes {} micro-batches for each of dp {}, but {} "
                    "on pp {} needs {}. Change the batch or the layout.",
                    job.training.global_batch, count, layout.dp, name_of(layout.schedule),
                    layout.pp, need));
  }
  if (std::int64_t{count} * layout.chunks() <= max_chunk_passes) return;
  throw settings.error(
      {"training.global_batch"},
      fmt::format("training.global_batch is {}, which makes {} micro-batches for each of {} "
                  "chunk(s), and the limit is {} in all. The batch counts sequences, not tokens.",
                  job.training.global_batch, count, layout.chunks(), max_chunk_passes));
}

}  // namespace

void warn_of_moved_mtp(const Settings& settings, std::vector<std::string>& warnings) {
  const std::optional<megatron::PipelineLayout> layout = read_layout_string(settings);
  if (!layout || !layout->parts_mtp_from_loss()) return;
  warnings.emplace_back(
      "parallel.stage_split puts m in another chunk than L, but the multi-token prediction layers "
      "are simulated "
      "with the loss. If that empties their chunk, it takes a layer from the chunk before.");
}

void read_pipeline(Settings& settings, Job& job) {
  require_multiple(settings, "training.global_batch",
                   std::int64_t{job.training.micro_batch} * job.layout.dp,
                   fmt::format("micro_batch {} x dp {}", job.training.micro_batch, job.layout.dp),
                   "training.micro_batch");
  read_schedule(settings, job);
  check_micro_batches(settings, job);
  read_ep_overlap(settings, job);
  read_stage_split(settings, job.model, job.layout);
}

bool is_layout_string(std::string_view split) {
  return !from_name<SplitRule>(split) && split.find_first_of("|*EL") != std::string_view::npos;
}

}  // namespace stepcast
