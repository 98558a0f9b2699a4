#include <nlohmann/json.hpp>

#include "core/quantity.h"
#include "scenario/config/presets.h"
#include "scenario/launch_rules.h"
#include "tools/frameworks/common/model_match.h"
#include "tools/frameworks/deepspeed/deepspeed.h"

namespace stepcast::deepspeed {
namespace {

/// The command only names the model, so comments have to describe it.
PlainConfig model_keys(const Scenario& scenario) {
  const Model& model = scenario.job.model;
  const std::string& name = scenario.settings.text("model.name");
  if (find_preset("models", name) && is_same_model(model, model_of_keys("base=" + name)))
    return {{"model.base", name}};
  PlainConfig keys;
  for (const auto& [key, setting] : scenario.settings.values()) {
    if (!key.starts_with("model.") || key == "model.base" || !scenario.settings.is_given(key))
      continue;
    if (setting.text != "{}") {
      keys[key] = setting.text;
      continue;
    }
    // A type of layer that changes nothing still needs a key, and every layer takes this one.
    keys[key + ".norm_position"] = scenario.settings.text_or_default("model.norm_position");
  }
  return keys;
}

nlohmann::ordered_json deepspeed_json(const Scenario& scenario) {
  const Job& job = scenario.job;
  const Layout& layout = job.layout;
  nlohmann::ordered_json json{{"train_micro_batch_size_per_gpu", job.training.micro_batch},
                              {"gradient_accumulation_steps", job.micro_batches()},
                              {"gradient_clipping", "auto"}};
  json["bf16"]["enabled"] = job.training.precision == DataType::bf16;
  json["fp16"]["enabled"] = job.training.precision == DataType::fp16;
  if (job.training.grad_precision != job.training.precision)
    json["data_types"]["grad_accum_dtype"] = name_of(job.training.grad_precision);
  if (job.training.optimizer == "muon")
    json["optimizer"] = {{"type", "Muon"}, {"params", {{"lr", "auto"}}}};
  if (layout.tp > 1) json["tensor_parallel"]["autotp_size"] = layout.tp;
  if (layout.ep > 1) {
    json["expert_parallel"] = {
        {"enabled", true},
        {"autoep_size", layout.ep},
        {"use_grouped_mm", job.framework.experts.matmul == ExpertMatmul::grouped}};
  }
  nlohmann::ordered_json zero{{"stage", layout.zero},
                              {"overlap_comm", layout.zero > 0 && job.framework.dp_overlap}};
  if (scenario.settings.has("software.bucket_size"))
    zero["reduce_bucket_size"] = parse_count(scenario.settings.text("software.bucket_size"));
  if (job.training.offloads_optimizer()) {
    zero["offload_optimizer"] = {{"device", "cpu"}, {"pin_memory", true}};
    // Only DeepSpeed's own Adam has a fast update on the CPU.
    json["optimizer"] = {{"type", "AdamW"}, {"params", {{"lr", "auto"}}}};
  }
  json["zero_optimization"] = zero;
  return json;
}

std::vector<std::string> trainer_arguments(const Scenario& scenario) {
  const Job& job = scenario.job;
  const Training& training = job.training;
  std::vector<std::string> flags{
      "--model_name_or_path \"$MODEL\"", "--do_train",
      fmt::format("--block_size {}", training.seq_len),
      fmt::format("--per_device_train_batch_size {}", training.micro_batch),
      fmt::format("--gradient_accumulation_steps {}", job.micro_batches())};
  const auto add_if = [&](bool holds, const std::string& flag) {
    if (holds) flags.push_back(flag);
  };
  add_if(training.precision != DataType::fp32, fmt::format("--{}", name_of(training.precision)));
  add_if(training.optimizer == "sgd" || training.optimizer == "adafactor",
         "--optim " + training.optimizer);
  add_if(!job.framework.clips_gradients, "--max_grad_norm 0");
  add_if(job.framework.compiles, "--torch_compile");
  if (training.recompute == Recompute::none) return flags;
  nlohmann::ordered_json options{{"use_reentrant", training.recomputes_unread}};
  if (const int period = recompute_period(job.model); period > 1)
    options["every_n_layers"] = period;
  if (!training.offloaded_tensors.empty()) options["offload"] = true;
  flags.emplace_back("--gradient_checkpointing");
  flags.push_back("--gradient_checkpointing_kwargs '" + options.dump() + "'");
  return flags;
}

}  // namespace

Emitted emit(const Scenario& scenario) {
  const Job& job = scenario.job;
  for (const auto& [is_set, key] :
       {std::pair{job.training.recipe.has_value(), "training.precision"},
        {job.model.mtp_layers > 0, "model.mtp_layers"},
        {job.training.master_weights == MasterWeights::none, "training.master_weights"},
        {job.training.offloads_optimizer() && job.training.optimizer != default_optimizer,
         "training.optimizer"}}) {
    if (is_set) throw missing_flag_error(scenario.settings, "deepspeed", key);
  }
  Emitted out{.keys = model_keys(scenario)};
  out.notes.push_back(fmt::format(
      "For run_clm.py of transformers 5.17, with DeepSpeed edaa722. Set MODEL to the folder or the "
      "hub's name of {}. Add the data, the output folder, the learning rate and the hosts' "
      "rendezvous.",
      scenario.settings.text("model.name")));
  std::vector<std::string> flags = trainer_arguments(scenario);
  const Hosts hosts = hosts_of(scenario);
  std::string launcher = torchrun_for(hosts);
  if (job.layout.sp == 1) {
    flags.emplace_back("--deepspeed ds_config.json");
  } else {
    // Only Accelerate has a flag for Ulysses.
    launcher = fmt::format(
        "accelerate launch --num_machines {} --num_processes {} --use_deepspeed \\\n"
        "  --deepspeed_config_file ds_config.json --deepspeed_multinode_launcher standard \\\n"
        "  --use_parallelism_config --parallelism_config_sp_size {}",
        hosts.count, hosts.count * hosts.ranks_each, job.layout.sp);
  }
  out.script =
      fmt::format("cat > ds_config.json <<'EOF'\n{}\nEOF\n{}", deepspeed_json(scenario).dump(2),
                  command_lines(launcher + " run_clm.py", flags));
  return out;
}

}  // namespace stepcast::deepspeed
