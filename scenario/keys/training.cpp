#include "workload/training.h"

#include "scenario/keys/sections.h"
#include "workload/optimizers/optimizer.h"

namespace stepcast {

Keys training_keys() {
  using namespace key_type;
  constexpr KeyLevel everyday = KeyLevel::everyday;
  ValueType optimizers = choice({});
  for (const Optimizer& each : all_optimizers()) optimizers.choices.emplace_back(each.name);
  ValueType precisions = choice({});
  ValueType quantized_types = choice({});
  for (const DataType type : arithmetic_types) {
    precisions.choices.emplace_back(name_of(type));
    if (is_quantized(type)) quantized_types.choices.emplace_back(name_of(type));
  }
  // clang-format off
  Keys keys{
    {"training.seq_len", count("1", "134217728"), "", everyday, member<&Training::seq_len>,
     "Required. The number of tokens in a sequence."},
    {"training.global_batch", count("1", "1073741824"), "", everyday, member<&Training::global_batch>,
     "Required. The number of sequences in one training step."},
    {"training.micro_batch", count("1", "1048576"), "1", everyday, member<&Training::micro_batch>,
     "The number of sequences in a micro-batch, which goes through the pipeline as one forward and one backward pass."},
    {"training.precision", precisions, "bf16", everyday,
     "The number format of weights and activations. `fp8` and `fp4` train in bf16, but run the layers' linear matmuls in that format, by a [recipe](guides/precision.md). `fp6` and `int8` do the same, and need a recipe of your own. With a recipe, the default is its type."},
    {"training.grad_precision", choice({"fp32", "fp16", "bf16"}), "", member<&Training::grad_precision>,
     "The number format in which gradients are accumulated and reduced. The default is the software profile's."},
    {"training.recompute", choice<Recompute>(), "none", everyday, used_by::partitions, member<&Training::recompute>,
     "Activation recomputation. `selective` repeats the `recompute_modules` in the backward pass, `full` repeats each whole layer, and `per-op` repeats all but attention and every other matmul, as in torchtitan."},
    {"training.recompute_layers", count("0", "10000"), "", member<&Training::recompute_layers>,
     "Recomputes only this many layers, the first ones, in each pipeline chunk. By default all layers are recomputed."},
    {"training.recompute_modules", list(), "",
     "With `recompute: selective`, the [modules](guides/memory.md#recomputation) to recompute: any of `core_attn`, `mlp`, `moe`, `shared_experts`, `layernorm`, `moe_act` and `mla_up_proj`. The default is `[core_attn]`."},
    {"training.recomputed_layer_ids", list(), "",
     "With `recompute: full`, the only layers that are recomputed, counted from 0 over the whole model."},
    {"training.saved_tensors", list(), "",
     "With `recompute: full`, the tensors that each layer keeps on the device: any of `input`, `q`, `k`, `v`, `context`, `out`, `mlp_in` and `mlp_out`. `input` is saved unless it is offloaded."},
    {"training.offloaded_tensors", list(), "",
     "With `recompute: full`, the tensors that each layer keeps in the host's memory. They have the names of `saved_tensors`."},
    {"training.offload_modules", list(), "",
     "The [modules](guides/memory.md#offload) whose saved inputs wait in the host's memory: any of `attn_norm`, `qkv_linear`, `core_attn`, `attn_proj`, `mlp_norm`, `expert_fc1`, `moe_act` and `fused_group_mlp`."},
    {"training.offload_layers", count("0", "10000"), "",
     "With `offload: activations`, the number of the model's first layers that offload. By default all do."},
    {"training.quantized_weights", flag(), "false", Presence::hidden_default, member<&Training::quantized_weights>,
     "With a precision recipe, whether the layers' matrices are stored and gathered only in its format, with no 16-bit copy."},
    {"training.fp8_attention", flag(), "false", Presence::hidden_default, member<&Training::fp8_attention>,
     "With a precision recipe, whether fused attention runs in fp8 too."},
    {"training.fp8_activation_input", flag(), "", member<&Training::fp8_activation_input>,
     "With a precision recipe, whether gated MLPs and experts save their activation function's two inputs in fp8. The default is true where `software.dispatch_precision` is `fp8`, as in DeepSeek's stack."},
    {"training.fp8_head", flag(), "false", Presence::hidden_default, member<&Training::fp8_head>,
     "With a precision recipe, whether the output head's matmuls run in fp8 too."},
    {"training.bf16_first_layers", count("0", "10000"), "",
     "With a precision recipe, the number of layers at the model's start that stay in bf16. The default is 0."},
    {"training.bf16_last_layers", count("0", "10000"), "",
     "With a precision recipe, the number of layers at the model's end that stay in bf16. The default is 0."},
    {"training.forward_only", flag(), "",
     "With `model.sheets`, whether to leave out the backward pass and the optimizer. The default is true for prefill and decode sheets."},
    {"training.offload", choice<Offload>(), "none", member<&Training::offload>,
     "What is kept in the host's memory between its uses: the optimizer's state, activations, or both."},
    {"training.expert_load", choice({"balanced", "natural"}), "balanced", Presence::hidden_default, everyday, used_by::run_only,
     "Whether every expert gets the same number of tokens, as in benchmarks, or the routing has the [typical skew](how-it-works/experts.md#skew) of a real run."},
    {"training.routing_skew", number("1", "65536"), "", used_by::run_only,
     "The tokens on the busiest expert-parallel rank, as a multiple of the mean. A value above `parallel.ep` counts as `ep`. The default is 1, which under `expert_load: natural` stands for the typical skew."},
    {"training.capacity_factor", number("0.01", "65536"), "",
     "The most tokens that an expert accepts, as a multiple of the mean. By default there is no limit."},
    {"training.pad_to_capacity", flag(), "",
     "With `capacity_factor`, whether each expert's input is padded to its capacity. The default is true."},
    {"training.optimizer", optimizers, "", member<&Training::optimizer>,
     "The optimizer, which sets the state kept for each parameter and the cost of the update. The default is `adam`."},
    {"training.moment_precision", list(), "",
     "The number format of the optimizer's moments: `fp32`, `bf16`, `fp16` or `fp8`, or a list with one for each moment. The default is `fp32`, or without `master_weights` the weights' format."},
    {"training.master_weights", flag(), "true", Presence::hidden_default, "Whether the optimizer keeps and updates an fp32 copy of each 16-bit weight."},
    {"training.lora_targets", list(), "",
     "Turns on [LoRA](guides/fine-tuning.md#lora), which freezes all other weights, and lists the projections that get adapters: `qkv`, `out` and `mlp`. With only `lora_rank`, all three do."},
    {"training.lora_rank", count("1", "65536"), "", member<&Training::lora_rank>, "Turns on LoRA, and gives the rank of its adapters. With only `lora_targets`, it is 16."},
    {"training.frozen", list(), "",
     "The [parts of the model](guides/fine-tuning.md#frozen-weights) that don't train: any of `embedding`, `mixer`, `indexer`, `mlp`, `router`, `experts`, `head`, `vision` and `merger`."},
    {"training.frozen_layers", count("0", "10000"), "", "Freezes the embedding and this many of the first layers. With LoRA, those layers get no adapters."},
    {"training.documents", list(), "",
     "Packs each sequence with [documents](guides/fine-tuning.md#packed-documents), within which attention stays. It is one length in tokens, a list of lengths to draw from, or a CSV file of them."},
    {"training.images", count("0", "4096"), "", member<&Training::images>,
     "The number of images in each sequence. The default is 1 with `image_tokens`, and otherwise 0, which leaves the vision tower out."},
    {"training.image_tokens", count("1", "1048576"), "", member<&Training::image_tokens>, "The number of a sequence's tokens that each image becomes. With only `images`, it is 256."},
    {"training.precision_recipe.name", text(), "",
     "The recipe's name in results. The default is the name of its preset or file."},
    {"training.precision_recipe.type", quantized_types, "",
     "Required in a recipe. The type that the layers' linear matmuls take their operands in. The device needs a rate for it."},
    {"training.precision_recipe.finds_maximum", flag(), "", member<&Recipe::finds_maximum>,
     "Whether each cast first reads its whole input to find its scale. The default is false."},
    {"training.precision_recipe.token_multiple", count("1", "65536"), "", member<&Recipe::token_multiple>,
     "Each expert's tokens are padded to a multiple of this number. The default is 1."},
    {"training.precision_recipe.hardware_scales", flag(), "", member<&Recipe::has_hardware_scales>,
     "Whether the matrix units apply the scales, so that the device needs `block_scaling`. The default is false."},
    {"training.precision_recipe.keeps_casts", flag(), "", member<&Recipe::keeps_casts>,
     "Whether the quantized copies of weights and saved inputs are kept. Otherwise each pass casts them anew. The default is true."},
    {"training.precision_recipe.gathers_quantized", flag(), "", member<&Recipe::gathers_quantized>,
     "Whether `quantized_weights` are gathered in their own format after an update, or else in 16 bits. The default is true."},
  };
  for (const std::string operand : {"activations", "weights", "gradients"}) {
    const std::string key = "training.precision_recipe." + operand;
    keys.emplace_back(key + ".block", count("1", "1048576"), "",
                      "The number of this operand's elements that share a scale. By default the whole tensor has one.");
    keys.emplace_back(key + ".scale_bits", count("1", "32"), "", "With `block`, the bits of each scale.");
    keys.emplace_back(key + ".copies", count("1", "2"), "",
                      "With 2, this operand is also written transposed, and a weight keeps both copies. The default is 2, or 1 for a tensor with one scale on a device with `transposed_operands`.");
  }
  // clang-format on
  return keys;
}

}  // namespace stepcast
