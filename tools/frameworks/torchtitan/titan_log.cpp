#include "core/plain_text.h"
#include "core/text.h"
#include "tools/frameworks/common/field_readers.h"
#include "tools/frameworks/torchtitan/mapping.h"
#include "tools/frameworks/torchtitan/torchtitan.h"

namespace stepcast::torchtitan {
namespace {

constexpr std::string_view mesh_line = "Building device mesh with parallelism: ";
constexpr std::string_view trainer_line = "Trainer is initialized with ";
constexpr std::string_view config_line = "Running with configs: {";

bool log_says(const Translation& t, std::string_view words) {
  return t.source.text.find(words) != std::string::npos;
}

void note(Translation& t, const std::string& field, const std::string& text,
          std::string_view line) {
  t.fields.set(field, {text, t.source.place_of(line), "", true});
}

/// A setting that only the printed config shows.
void leave_unlogged(Translation& t, const std::string& field) {
  if (t.fields.has(field)) return;
  t.fields.set(field, {"", {t.source.path}, "the log doesn't show it"});
}

void read_logged_sizes(Translation& t, bool is_current) {
  const std::string& text = t.source.text;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = take_line(rest);
    const std::vector<std::string> words = split(rest_of_line("Model ", line), " ");
    if (words.size() < 3 || words[2] != "size:") continue;
    note(t, "model.name", words[0], line);
    note(t, "model.flavor", words[1], line);
    break;
  }
  leave_unlogged(t, "model.name");

  const auto degrees = pairs_in(
      "pp=pipeline_parallel dp_replicate=data_parallel_replicate dp_shard=data_parallel_shard "
      "cp=context_parallel tp=tensor_parallel ep=expert_parallel etp=expert_tensor_parallel");
  for (const auto& [axis, kind] : degrees) {
    const std::string after = rest_of_line(" " + axis + "=", " " + rest_of_line(mesh_line, text));
    const std::string field = "parallelism." + kind + "_degree";
    if (!after.empty()) note(t, field, after.substr(0, after.find(',')), mesh_line);
    if (after.empty() && axis != "etp") leave_unlogged(t, field);
  }

  // Each part of the line between commas has one number.
  std::vector<std::string> numbers;
  for (const std::string& word : split(rest_of_line(trainer_line, text), " ,")) {
    if (is_digits(word)) numbers.push_back(word);
  }
  if (numbers.size() < 4)
    throw InputError(t.source.place_of(trainer_line), "the line ends before the sequence length.");
  note(t, is_current ? "training.num_tokens_per_train_step" : "training.global_batch_size",
       numbers[1], trainer_line);
  note(t, is_current ? "training.max_context_length" : "training.seq_len", numbers[3],
       trainer_line);
  note(t, "training.local_batch_size", numbers[0], trainer_line);
}

void read_logged_pipeline(Translation& t, bool is_current) {
  constexpr std::string_view line = "Using pipeline schedule ";
  const std::vector<std::string> words = split(rest_of_line(line, t.source.text), " ");
  std::int64_t passes = 1;
  if (words.size() > 2) {
    note(t, "parallelism.pipeline_parallel_schedule", words[0], line);
    note(t, "parallelism.num_pp_microbatches", words[2], line);
    passes = t.fields.count("parallelism.num_pp_microbatches", 1);
  } else {
    leave_unlogged(t, "parallelism.pipeline_parallel_schedule");
  }
  const std::int64_t local = t.fields.count("training.local_batch_size", 1);
  note(t,
       is_current ? "training.num_tokens_per_microbatch_per_dp_rank"
                  : "parallelism.pipeline_parallel_microbatch_size",
       std::to_string(local / passes), trainer_line);
  leave_unlogged(t, "parallelism.pipeline_parallel_first_stage_less_layers");
}

void read_logged_features(Translation& t) {
  struct Sign {
    const char* words;
    const char* fields;
  };
  // A later sign overrides an earlier one.
  for (const auto& [words, fields] : std::initializer_list<Sign>{
           {"Trainer is", "activation_checkpoint.mode=none training.disable_cuda_graphs=true"},
           {"Applied full activation", "activation_checkpoint.mode=full"},
           {"Applied FullAC activation", "activation_checkpoint.mode=full"},
           {"Applied selective activation", "activation_checkpoint.mode=selective"},
           {"Applied SelectiveAC activation", "activation_checkpoint.mode=selective"},
           {" budget option", "activation_checkpoint.mode=memory_budget"},
           {"Compiling each TransformerBlock", "compile.enable=true"},
           {"Async TP is enabled", "compile.enable_async_tensor_parallel=true"},
           {"Recorded CUDA graph", "training.disable_cuda_graphs=false"},
           {"Applied CPU Offloading", "training.enable_cpu_offload=true"},
           {"Float8 tensorwise scaled training active", "recipe=tensorwise"},
           {"Float8 training active with recipe tensorwise", "recipe=tensorwise"},
           {"Float8 training active with recipe rowwise", "recipe=rowwise"},
           {"MX training active", "recipe=mxfp8"},
           {"Linear layers to MXFP8Linear", "recipe=mxfp8"},
           {"Linear layers to NVFP4Linear", "recipe=nvfp4"}}) {
    if (log_says(t, words)) t.fields.set_defaults(fields, t.source.place_of(words));
  }
  if (t.fields.has("model.converters")) t.fields.remove("recipe");
}

}  // namespace

bool is_log(std::string_view text) {
  return text.find(trainer_line) != std::string_view::npos &&
         text.find("total steps") != std::string_view::npos;
}

Imported import_log(const ImportSource& log) {
  Translation t(log);
  if (log_says(t, config_line)) {
    const std::string json = text_from(log.text, config_line).substr(config_line.size() - 1);
    t.fields = json_fields(json, log.place_of(config_line));
    t.fields.mark_as_defaults();
    t.fields.rename("parallelism.enable_async_tensor_parallel",
                    "compile.enable_async_tensor_parallel");
  }
  const bool is_current = log_says(t, "tokens per DP rank");
  read_logged_sizes(t, is_current);
  read_logged_pipeline(t, is_current);
  read_logged_features(t);
  for (const char* field :
       {"training.dtype", "training.mixed_precision_param",
        "parallelism.fsdp_reshard_after_forward", "activation_checkpoint.selective_ac_option"})
    leave_unlogged(t, field);
  if (is_current && !log_says(t, config_line)) leave_unlogged(t, "loss.num_chunks");
  if (is_current && log_says(t, config_line) && !t.fields.has("loss.num_chunks"))
    note(t, "loss.num_chunks", "1", config_line);
  const auto is_on = [&](const std::string& kind) {
    const auto degree = t.fields.all().find("parallelism." + kind + "_parallel_degree");
    return degree->second.text != "1";
  };
  if (is_on("expert")) leave_unlogged(t, "parallelism.expert_parallel_comm_backend");
  if (is_on("tensor") && is_current) leave_unlogged(t, "parallelism.enable_sequence_parallel");
  if (is_on("context") && !is_current)
    leave_unlogged(t, "parallelism.context_parallel_rotate_method");
  return to_config(std::move(t), is_current);
}

LogFigures log_figures(const ImportSource& log, const Settings& job) {
  // It reports tokens a second for each device, and the most that the allocator reserved.
  const double rate = steady_figure(log.text, log.path, "step: ", "tps:", 1);
  const double tokens = job.number("training.global_batch") * job.number("training.seq_len");
  return {.step_seconds = tokens / job.number("cluster.devices") / rate,
          .reserved_gib = largest_after("  memory:", log.text)};
}

}  // namespace stepcast::torchtitan
