#include <fmt/ranges.h>

#include "core/lists.h"
#include "tools/frameworks/common/model_match.h"
#include "tools/frameworks/shell/words.h"
#include "tools/frameworks/torchtitan/catalog.h"
#include "tools/frameworks/torchtitan/python_module.h"
#include "tools/frameworks/torchtitan/torchtitan.h"

namespace stepcast::torchtitan {
namespace {

const Flavor& flavor_of(const Scenario& scenario) {
  const Model& wanted = scenario.job.model;
  for (const Flavor& flavor : flavors()) {
    std::string keys = flavor.keys;
    if (flavor.model == "deepseek_v3") keys += fmt::format(" mtp_layers={}", wanted.mtp_layers);
    // The vocabulary of this one differs between versions.
    const bool varies = flavor.model == "gpt_oss" && flavor.name == "debugmodel";
    if (!varies && is_same_model(wanted, model_of_keys(keys))) return flavor;
  }
  throw scenario.settings.error(
      {},
      "torchtitan defines its models in Python, and none of its Llama 3, Llama 4, Qwen3, "
      "DeepSeek or gpt-oss flavors has this model's layers and sizes.");
}

class TitanWriter {
 public:
  TitanWriter(const Scenario& scenario, const std::vector<int>& chunk_layers)
      : scenario_(scenario),
        job_(scenario.job),
        chunk_layers_(chunk_layers),
        flavor_(flavor_of(scenario)),
        recipe_(job_.training.recipe ? job_.training.recipe->name : ""),
        is_current_(older_feature().empty()) {}

  Emitted write() && {
    if (job_.training.optimizer != default_optimizer) refuse("training.optimizer");
    out_.notes.push_back(fmt::format(
        "For torchtitan {}, whose {} {} has its own RoPE and routing constants. Add the data, the "
        "tokenizer, the learning rate and the hosts' rendezvous.",
        is_current_ ? "b5bcd76" : "v0.2.2", flavor_.model, flavor_.name));
    is_current_ ? name_current_job() : name_older_job();
    layout();
    pipeline();
    training();
    // tyro takes a subcommand only after all flags.
    if (is_current_) arguments_.push_back("activation-checkpoint:" + recompute_mode());
    out_.script +=
        command_lines(torchrun_for(hosts_of(scenario_)) + " -m torchtitan.train", arguments_);
    return std::move(out_);
  }

 private:
  [[noreturn]] void refuse(const std::string& key) const {
    throw missing_flag_error(scenario_.settings, "torchtitan", key);
  }
  template <class Value>
  void add(std::string_view flag, const Value& value) {
    arguments_.push_back(fmt::format("--{} {}", flag, value));
  }
  void add_switch(std::string_view table, std::string_view name, bool is_on) {
    arguments_.push_back(fmt::format("--{}.{}{}", table, is_on ? "" : "no-", name));
  }
  [[nodiscard]] std::string recompute_mode() const {
    const Recompute mode = job_.training.recompute;
    return mode == Recompute::per_op ? "selective" : std::string(name_of(mode));
  }
  [[nodiscard]] bool has_graphs() const {
    return scenario_.settings.is("software.cuda_graphs", "full");
  }

  /// What the job needs that torchtitan has dropped since v0.2.2, if anything.
  [[nodiscard]] std::string_view older_feature() const {
    if (recipe_ == "tensorwise") return "tensorwise scaling";
    if (!recipe_.empty() && backend_of(job_) == "deepep") return "deepep with quantised experts";
    return flavor_.model == "llama4" ? "Llama 4" : "";
  }

  void name_older_job() {
    const Layout& layout = job_.layout;
    const auto require = [&](bool holds, const std::string& key) {
      if (holds) return;
      throw scenario_.settings.error(
          {key}, fmt::format("{} needs torchtitan v0.2.2, which can't launch this job's {}.",
                             older_feature(), key));
    };
    const bool is_basic = flavor_.model == "qwen3" || flavor_.model == "gpt_oss";
    require(layout.pp == 1 || !is_basic, "parallel.pp");
    require(backend_of(job_) == "standard" || !is_basic, "software.dispatcher");
    require(layout.zero == 3 || layout.tp * layout.pp == 1, "parallel.zero");
    require(job_.model.mtp_layers == 0, "model.mtp_layers");
    require(flavor_.name != "1B" && flavor_.name != "3B", "model");
    require(recipe_ != "nvfp4", "training.precision");
    require(!has_graphs(), "software.cuda_graphs");
    require(backend_of(job_) != "hybridep", "software.dispatcher");
    require(layout.tp == 1 || layout.sequence_parallel, "parallel.sequence_parallel");
    add("model.name", flavor_.model);
    add("model.flavor", flavor_.name);
    if (layout.ep > 1) add("parallelism.expert_parallel_comm_backend", backend_of(job_));
    if (!recipe_.empty()) add_older_converters();
    add("activation_checkpoint.mode", recompute_mode());
    if (recompute_mode() == "selective") add("activation_checkpoint.selective_ac_option", "op");
    add("training.seq_len", job_.training.seq_len);
    add("training.local_batch_size",
        job_.training.micro_batch * (layout.pp > 1 ? job_.micro_batches() : 1));
    add("training.global_batch_size", job_.training.global_batch);
    if (layout.pp > 1)
      add("parallelism.pipeline_parallel_microbatch_size", job_.training.micro_batch);
  }

  void add_older_converters() {
    const std::string kind = recipe_ == "mxfp8" ? "mx" : "float8";
    const bool has_experts = job_.model.has_experts();
    add("model.converters",
        "quantize.linear." + kind + (has_experts ? ",quantize.grouped_mm." + kind : ""));
    if (recipe_ == "rowwise") add("quantize.linear.float8.recipe_name", recipe_);
    add("quantize.linear." + kind + ".filter_fqns",
        job_.training.fp8_head ? "router.gate" : "output,router.gate");
    if (!has_experts) return;
    add("quantize.grouped_mm." + kind + ".fqns", "experts");
    if (recipe_ == "tensorwise")
      out_.caveats.emplace_back("torchtitan scales its experts rowwise, also under tensorwise.");
  }

  void name_current_job() {
    const auto is_plain = [&](const ConfigFunction& each) {
      return each.model == flavor_.model &&
             std::ranges::none_of(
                 std::array{"recipe=", "comm_backend=", "num_chunks=", "fine_tunes="},
                 [&](const char* field) { return each.fields.find(field) != std::string::npos; });
    };
    auto start = std::ranges::find_if(config_functions(), [&](const ConfigFunction& each) {
      return is_plain(each) && each.flavor == flavor_.name;
    });
    const bool needs_module = start == config_functions().end() || !recipe_.empty() ||
                              backend_of(job_) != "standard" || job_.model.mtp_layers > 0 ||
                              (flavor_.model == "gpt_oss" && job_.layout.sp > 1);
    if (start == config_functions().end())
      start = std::ranges::find_if(config_functions(), is_plain);
    if (needs_module) write_module(scenario_, flavor_, *start, out_);
    arguments_.push_back(fmt::format("--module {} --config {}",
                                     needs_module ? emitted_module : flavor_.model, start->name));
    const std::int64_t length = job_.training.seq_len;
    add("training.max_context_length", length);
    add("training.num_tokens_per_microbatch_per_dp_rank", length * job_.training.micro_batch);
    add("training.num_tokens_per_train_step", length * job_.training.global_batch);
    if (job_.layout.pp > 1) add("parallelism.num_pp_microbatches", job_.micro_batches());
    if (job_.layout.tp > 1)
      add_switch("parallelism", "enable_sequence_parallel", job_.layout.sequence_parallel);
    add_switch("training", "disable_cuda_graphs", !has_graphs());
    current_loss_and_moments();
  }

  void current_loss_and_moments() {
    const bool is_chunked = scenario_.settings.is("software.loss", "chunked");
    if (job_.model.mtp_layers == 0) {
      add("loss.num_chunks", is_chunked ? 8 : 1);
    } else if (is_chunked) {
      refuse("software.loss");
    } else {
      out_.keys_in_code.emplace_back("software.loss");
    }
    if (scenario_.settings.is("training.moment_precision", "bf16"))
      add("optimizer.implementation", "fused_opt_states_bf16");
  }

  void layout() {
    const Layout& layout = job_.layout;
    const int group = layout.zero_group > 0 ? layout.zero_group / layout.sp : layout.dp;
    const int shards = layout.zero == 0 ? 1 : group;
    add("parallelism.data_parallel_replicate_degree", layout.dp / shards);
    add("parallelism.data_parallel_shard_degree", shards);
    add("parallelism.tensor_parallel_degree", layout.tp);
    if (layout.sp > 1) add("parallelism.context_parallel_degree", layout.sp);
    if (job_.model.has_experts()) add("parallelism.expert_parallel_degree", layout.ep);
    if (!job_.framework.reshards_after_forward)
      add("parallelism.fsdp_reshard_after_forward", "never");
  }

  void pipeline() {
    const Layout& layout = job_.layout;
    if (layout.pp == 1) return;
    add("parallelism.pipeline_parallel_degree", layout.pp);
    if (layout.traits().from_file) {
      add("parallelism.pipeline_parallel_schedule", "PipelineScheduleMulti");
      add("parallelism.pipeline_parallel_schedule_csv",
          shell::quoted_word(scenario_.settings.text("parallel.schedule_file")));
    } else {
      add("parallelism.pipeline_parallel_schedule",
          name_with_value(schedule_names, name_of(layout.schedule)));
    }
    if (layout.virtual_stages <= 2 && !layout.traits().from_file &&
        chunk_layers_ == default_split(job_.model.layers, layout.chunks(), 1, 1))
      return;
    arguments_.emplace_back("--parallelism.module_fqns_per_model_part");
    for (int next = 0, chunk = 0; const int layers : chunk_layers_) {
      std::vector<std::string> modules;
      if (chunk == 0) modules.emplace_back("tok_embeddings");
      for (int layer = 0; layer < layers; ++layer)
        modules.push_back(fmt::format("layers.{}", next++));
      if (++chunk == layout.chunks())
        modules.emplace_back(is_current_ ? "norm,lm_head" : "norm,output");
      arguments_.push_back(fmt::to_string(fmt::join(modules, ",")));
    }
  }

  void training() {
    const Training& training = job_.training;
    if (training.precision == DataType::fp32) add("training.mixed_precision_param", "float32");
    if (training.master_weights == MasterWeights::none) {
      if (training.precision == DataType::bf16) add("training.dtype", "bfloat16");
    } else if (training.grad_precision != DataType::fp32) {
      out_.caveats.emplace_back(
          "torchtitan reduces gradients in fp32. Set training.grad_precision to fp32 to predict "
          "that.");
      out_.keys_in_code.emplace_back("training.grad_precision");
    }
    const bool compiles = job_.framework.compiles;
    const bool fuses_loss = scenario_.settings.is("software.loss", "fused");
    add_switch("compile", "enable", compiles || fuses_loss);
    if (compiles || fuses_loss) add("compile.components", compiles ? "model,loss" : "loss");
    if (compiles && fuses_loss) out_.keys_in_code.emplace_back("software.loss");
    if (job_.layout.tp > 1 && scenario_.settings.flag("software.tp_overlap"))
      add_switch(is_current_ ? "compile" : "parallelism", "enable_async_tensor_parallel", true);
  }

  const Scenario& scenario_;
  const Job& job_;
  const std::vector<int>& chunk_layers_;
  const Flavor& flavor_;
  std::string recipe_;
  bool is_current_;
  std::vector<std::string> arguments_;
  Emitted out_;
};

}  // namespace

Emitted emit(const Scenario& scenario, const std::vector<int>& chunk_layers) {
  return TitanWriter(scenario, chunk_layers).write();
}

}  // namespace stepcast::torchtitan
