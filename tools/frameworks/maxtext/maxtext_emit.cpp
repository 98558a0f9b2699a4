#include <cmath>
#include <numeric>

#include "core/lists.h"
#include "core/text.h"
#include "scenario/launch_rules.h"
#include "tools/frameworks/common/model_match.h"
#include "tools/frameworks/maxtext/mapping.h"
#include "tools/frameworks/maxtext/maxtext.h"

namespace stepcast::maxtext {
namespace {

using Arguments = std::vector<std::string>;

/// Each size that an argument can change, with the value that leaves a named model as it is.
struct ModelSize {
  const char* field;
  std::int64_t value;
  std::int64_t usual;
};

std::vector<ModelSize> sizes_of(const Model& model, bool has_pairs) {
  const int width = model.max("expert_ffn_hidden");
  int dense = 0;
  int dense_width = width;
  for (int layer = 0; layer < model.layers; ++layer) {
    const LayerSpec& spec = model.specs[model.spec_index(layer)];
    if (spec.has("experts")) continue;
    dense_width = spec["ffn_hidden"];
    dense += dense == layer ? 1 : 0;
  }
  std::vector<ModelSize> sizes{
      {"base_num_decoder_layers", model.layers / (has_pairs ? 2 : 1), 0},
      {"base_emb_dim", model.hidden, 0},
      {"base_num_query_heads", model.max("heads"), 0},
      {"base_num_kv_heads", model.max(model.any("kv_lora_rank") ? "heads" : "kv_heads"), 0},
      {"base_mlp_dim", dense_width, 0},
      {"vocab_size", model.vocab, 0},
      {"mtp_num_layers", model.mtp_layers, 0},
      {"sliding_window_size", model.max("sliding_window"), 0}};
  if (model.positions == Positions::learned)
    sizes.push_back({"trainable_position_size", model.max_positions, 0});
  if (model.has_experts()) {
    sizes.insert(sizes.end(),
                 {{"num_experts", model.max("experts"), 1},
                  {"num_experts_per_tok", model.max("top_k"), 1},
                  {"base_moe_mlp_dim", width, 0},
                  {"shared_experts", model.max("shared_expert_ffn_hidden") / width, 0}});
  }
  if (!model.any("kv_lora_rank")) {
    sizes.push_back({"head_dim", model.max("head_dim"), 128});
    return sizes;
  }
  const bool has_groups = model.router_groups > 1;
  sizes.insert(sizes.end(),
               {{"first_num_dense_layers", dense, 0},
                {"q_lora_rank", model.max("q_lora_rank"), 0},
                {"kv_lora_rank", model.max("kv_lora_rank"), 512},
                {"qk_nope_head_dim", model.max("head_dim"), 128},
                {"qk_rope_head_dim", model.max("rope_head_dim"), 64},
                {"v_head_dim", model.max("v_head_dim"), 128},
                {"n_routing_groups", has_groups ? model.router_groups : -1, -1},
                {"topk_routing_group", has_groups ? model.router_top_groups : -1, -1}});
  return sizes;
}

/// The arguments that turn a named model into the wanted one, if any do.
std::optional<Arguments> changes_to(const NamedModel& named, const Model& wanted) {
  const ImportSource nowhere;
  Translation t(nowhere);
  t.fields.set_defaults(named.fields, {});
  Arguments changes;
  for (const ModelSize& size : sizes_of(wanted, named.name.starts_with("gemma2"))) {
    if (t.fields.count(size.field, size.usual, 0) != size.value)
      changes.push_back(fmt::format("{}={}", size.field, size.value));
  }
  if (t.fields.flag("logits_via_embedding") != wanted.tied_embeddings)
    changes.push_back(fmt::format("logits_via_embedding={}", wanted.tied_embeddings));
  for (const std::string& change : changes) t.fields.set_defaults(change, {});
  try {
    map_model(t);
    if (is_same_model(wanted, t.model())) return changes;
  } catch (const InputError&) {
    return std::nullopt;  // Its layers don't take these sizes.
  }
  return std::nullopt;
}

void add_model(const Scenario& scenario, Arguments& arguments, Emitted& out) {
  const NamedModel* nearest = nullptr;
  Arguments fewest;
  for (const NamedModel& named : named_models()) {
    const std::optional<Arguments> changes = changes_to(named, scenario.job.model);
    if (!changes || (nearest != nullptr && changes->size() >= fewest.size())) continue;
    nearest = &named;
    fewest = *changes;
  }
  if (nearest == nullptr)
    throw scenario.settings.error(
        {}, "none of the MaxText models that --emit knows has this model's layers.");
  if (scenario.job.training.optimizer == "muon" &&
      std::ranges::none_of(
          std::array{"=deepseek ", "=qwen3 ", "=gemma3 ", "=llama2 "},
          [&](const char* block) { return nearest->fields.find(block) != std::string::npos; })) {
    throw scenario.settings.error(
        {"training.optimizer"},
        fmt::format("MaxText has no Muon for the layers of {}.", nearest->name));
  }
  arguments.push_back(fmt::format("model_name={}", nearest->name));
  if (!fewest.empty()) arguments.emplace_back("override_model_config=true");
  arguments.insert(arguments.end(), fewest.begin(), fewest.end());
  out.notes.push_back(fmt::format(
      "For MaxText e591f30, whose {} has its own RoPE and routing constants. Run it on every host, "
      "with your data, tokenizer and learning rate.",
      nearest->name));
}

/// Fills a slice with the axes in the order of the ranks. What is left of each goes across slices.
void add_mesh(const Scenario& scenario, Arguments& arguments) {
  const Layout& layout = scenario.job.layout;
  const int cores = cores_of(scenario.settings);
  const int group = layout.zero_group > 0 ? layout.zero_group / layout.sp : layout.dp;
  const int fsdp = layout.zero == 3 ? cores * group / layout.ep : 1;
  const int devices = cores * layout.dp * layout.tp * layout.sp * layout.pp;
  const int slice = std::min(devices, cores * scenario.settings.count("cluster.scale_up.size"));
  int room = slice;
  for (const auto& [axis, size] : {std::pair{"tensor", layout.tp},
                                   {"context_usp_ulysses", layout.ulysses_degree},
                                   {"context", layout.sp / layout.ulysses_degree},
                                   {"expert", layout.ep},
                                   {"fsdp", fsdp},
                                   {"data", cores * layout.dp / fsdp / layout.ep},
                                   {"pipeline", layout.pp}}) {
    const int within = std::gcd(size, room);
    room /= within;
    const std::string_view name = axis;
    if (within > 1 || name == "fsdp")
      arguments.push_back(fmt::format("ici_{}_parallelism={}", axis, within));
    if (size > within || name == "data")
      arguments.push_back(fmt::format("dcn_{}_parallelism={}", axis, size / within));
    if (size > within && layout.head_ranks() > 1 && name.starts_with("context"))
      throw scenario.settings.error({"parallel.sp"}, "MaxText's ulysses can't span slices.");
  }
  if (room > 1) {
    throw scenario.settings.error({"cluster.devices"},
                                  "MaxText needs slices of one size, but the job's last scale-up "
                                  "domain is only partly used.");
  }
}

void add_batch(const Scenario& scenario, Arguments& arguments) {
  const Job& job = scenario.job;
  const Layout& layout = job.layout;
  const int cores = cores_of(scenario.settings);
  const int devices = cores * layout.dp * layout.tp * layout.sp * layout.pp;
  const int rounds = layout.pp > 1 ? 1 : job.micro_batches();
  const int at_once = job.training.global_batch / rounds;
  double each = 1.0 * at_once / devices;
  // MaxText multiplies it back, and rounds down.
  if (each * devices < at_once) each = std::nextafter(each, each + 1);
  arguments.push_back(fmt::format("max_target_length={}", job.training.seq_len));
  arguments.push_back(fmt::format("per_device_batch_size={}", each));
  if (rounds > 1) arguments.push_back(fmt::format("gradient_accumulation_steps={}", rounds));
  if (layout.pp == 1) return;
  arguments.push_back(fmt::format("num_pipeline_microbatches={}", job.micro_batches()));
  arguments.push_back(
      fmt::format("num_layers_per_pipeline_stage={}", job.model.layers / layout.pp));
}

void add_attention(const Scenario& scenario, Arguments& arguments) {
  const Layout& layout = scenario.job.layout;
  const bool on_tpu = is_tpu(scenario.settings);
  const char* fused = on_tpu ? "flash" : "cudnn_flash_te";
  if (!on_tpu) arguments.emplace_back("hardware=gpu");
  arguments.push_back(fmt::format(
      "attention={}",
      scenario.job.framework.attention == AttentionKernel::flash ? fused : "dot_product"));
  if (layout.sp == 1 || layout.sp_style == SpStyle::allgather) return;
  arguments.push_back(fmt::format("context_parallel_strategy={}",
                                  layout.ulysses_degree > 1 ? "usp" : name_of(layout.sp_style)));
  if (on_tpu) arguments.emplace_back("use_tokamax_splash=true");
  if (layout.sp_style == SpStyle::ulysses)
    arguments.emplace_back("context_parallel_load_balance=false");
}

void add_remat_policy(const Training& training, Arguments& arguments) {
  if (training.recompute == Recompute::none) {
    arguments.emplace_back("remat_policy=none");
    return;
  }
  const bool is_custom = !training.saved_tensors.empty() || !training.offloaded_tensors.empty();
  arguments.emplace_back(is_custom ? "remat_policy=custom" : "remat_policy=full");
  for (const auto& [ours, theirs] : pairs_in(tensor_names)) {
    const bool is_offloaded = contains(training.offloaded_tensors, ours);
    if (!is_offloaded && !contains(training.saved_tensors, ours)) continue;
    for (const std::string& name : split(theirs, ","))
      arguments.push_back(name + (is_offloaded ? "=offload" : "=device"));
  }
}

void add_formats(const Scenario& scenario, Arguments& arguments) {
  const Training& training = scenario.job.training;
  const auto spelt = [](DataType type) {
    return name_with_value("bfloat16=bf16 float32=fp32 float16=fp16", name_of(type));
  };
  if (training.precision != DataType::bf16)
    arguments.push_back("dtype=" + spelt(training.precision));
  if (training.master_weights == MasterWeights::none) {
    arguments.push_back("weight_dtype=" + spelt(training.precision));
  } else if (training.moment_types == std::vector{DataType::bf16, DataType::fp32}) {
    arguments.emplace_back("mu_dtype=bfloat16");
  }
  if (!training.recipe) return;
  const std::string name = name_with_value(
      recipe_names, training.matmul_type() == DataType::int8 ? "int8" : training.recipe->name);
  if (name.empty() || (name.starts_with("te_") && is_tpu(scenario.settings)))
    throw missing_flag_error(scenario.settings, "maxtext", "training.precision_recipe.name");
  arguments.push_back("quantization=" + name);
  if (!name.starts_with("te_")) arguments.emplace_back("use_qwix_quantization=true");
}

void add_features(const Scenario& scenario, Arguments& arguments) {
  const Job& job = scenario.job;
  const auto add_if = [&](bool holds, const std::string& argument) {
    if (holds) arguments.push_back(argument);
  };
  add_if(job.training.optimizer != default_optimizer, "opt_type=" + job.training.optimizer);
  add_if(job.layout.zero == 1, "shard_optimizer_over_data=true");
  add_if(job.training.offloads_optimizer(), "optimizer_memory_host_offload=true");
  add_if(!job.framework.clips_gradients, "gradient_clipping_threshold=0");
  add_if(job.framework.loss == LossKernel::chunked, "num_vocab_tiling=8");
  if (!job.model.has_experts()) return;
  add_if(job.framework.experts.dispatcher == Dispatcher::allgather, "use_ring_of_experts=true");
  add_if(job.framework.experts.matmul == ExpertMatmul::dense, "sparse_matmul=false");
  // Its kernel for grouped experts runs only on TPUs.
  add_if(!is_tpu(scenario.settings), "megablox=false");
  if (scenario.settings.has("training.capacity_factor"))
    arguments.push_back(
        fmt::format("capacity_factor={}", scenario.settings.number("training.capacity_factor")));
}

}  // namespace

Emitted emit(const Scenario& scenario) {
  Emitted out{.keys_in_code = {"training.saved_tensors", "training.precision_recipe."}};
  Arguments arguments{"src/maxtext/configs/base.yml", "dataset_type=synthetic", "packing=false"};
  add_model(scenario, arguments, out);
  add_mesh(scenario, arguments);
  add_batch(scenario, arguments);
  add_attention(scenario, arguments);
  add_remat_policy(scenario.job.training, arguments);
  add_formats(scenario, arguments);
  add_features(scenario, arguments);
  out.script = command_lines("python3 -m maxtext.trainers.pre_train.train", arguments);
  return out;
}

}  // namespace stepcast::maxtext
