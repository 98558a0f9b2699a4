#include "collectives/library.h"
#include "scenario/allocator.h"
#include "scenario/keys/sections.h"
#include "sim/kernel_rates.h"
#include "sim/runtime.h"

namespace stepcast {

Keys software_keys() {
  using namespace key_type;
  using used_by::model_and_replay;
  using used_by::run_only;
  const auto algorithm = [](CollectiveKind kind) {
    ValueType type = choice({"auto"});
    for (const Algorithm each : algorithms_for(kind)) type.choices.emplace_back(name_of(each));
    return type;
  };
  const char* const algorithm_help =
      "The algorithm for this collective. `auto` takes the fastest for each group and size.";
  // clang-format off
  return join_keys({{
    {"software.name", text(), "", model_and_replay, "The software profile's label in results."},
    {"software.launch_rules", choice({"megatron", "megatron-rocm", "torchtitan", "automodel", "transformers", "deepspeed", "maxtext", "none"}), "", run_only,
     "The framework whose [launch rules](reference/launch-rules.md) `search` obeys and `run` warns about. The default is `megatron`, unless `name` is that of another preset."},
  }, framework_keys(), expert_keys(), {
    {"software.collective_library", choice<LibraryKind>(), "", used_by::all, member<&CollectiveOptions::library>,
     "`nccl` models NCCL's algorithms, protocols and overheads. `ideal` has no overheads, and chooses among all algorithms except `nvls`. `xla` uses XLA's own collectives on a mesh or torus, and NCCL elsewhere."},
    {"software.tunes", list(), "", OlderProfiles::take_named_preset, run_only,
     "The [features](guides/search.md#what-else-is-tuned) that this framework has, and that `search` and `compare` may turn on or off. `none` leaves the profile as it is."},
    {"software.peak_rates", flag(), "", used_by::all, "Whether kernels and links run at their data sheets' rates, with no losses."},
    {"software.matmul_speed", speed(), "1", model_and_replay, Fit{"0.3", "1.4", 0.05}, "The speed of matmuls under this software, relative to the device's sustained rate."},
    {"software.elementwise_speed", speed(), "0.55", model_and_replay, member<&KernelRates::elementwise_speed>, Fit{"0.1", "1.1", 0.3},
     "The speed of memory-bound kernels such as norms, relative to kernels that only stream their operands."},
    {"software.routing_speed", speed(), "1", Presence::hidden_default, model_and_replay, member<&KernelRates::routing_speed>, Fit{"0.02", "2", 0.4},
     "The speed of the kernels that choose the experts and sort the tokens, relative to other memory-bound kernels."},
    {"software.routed_row_cost", number("0", "1e9"), "0", Presence::hidden_default, model_and_replay, member<&KernelRates::routed_row_cost>, Fit{"100", "1e6", 0.7, "8000"},
     "The cost of finding the place of one copy of a token among the experts' slots, expressed as this many extra bytes of its permutation."},
    {"software.scan_speed", speed(), "1", Presence::hidden_default, model_and_replay, member<&KernelRates::scan_speed>, Fit{"0.05", "2", 0.5},
     "The speed of the scans and convolutions of Mamba and gated DeltaNet, relative to other memory-bound kernels."},
    {"software.grouped_speed", speed(), "1", Presence::hidden_default, model_and_replay, member<&KernelRates::grouped_speed>, Fit{"0.1", "1", 0.3, "0.85"},
     "The speed of `grouped` and `fused` matmuls of several experts, relative to ordinary matmuls of the same shapes."},
    // A kernel in training doesn't beat its own benchmark.
    {"software.flash_speed", speed(), "1", model_and_replay, Fit{"0.3", "1", 0.15}, "The speed of the `flash` attention kernel in training, relative to its benchmarks."},
    {"software.sp_attention_speed", efficiency(), "1", Presence::hidden_default, model_and_replay, member<&KernelRates::sp_attention_speed>, Fit{"0.3", "1", 0.3},
     "The speed of fused attention where context parallelism splits its queries, relative to its speed on whole sequences."},
    {"software.triton_speed", speed(), "0.65", model_and_replay, Fit{"0.2", "1.3", 0.3}, "The speed of the `triton` attention kernel, relative to FlashAttention-2."},
  }, runtime_keys(), allocator_keys(), {
    {"software.range.runs", list(), "", KeyLevel::fitted, run_only, "The stated relative error of the step time on each device that has measured runs, as `NAME = SHARE`. `calibrate` writes it."},
    {"software.range.kinds", list(), "", KeyLevel::fitted, run_only, "The least stated relative error of the step time for each kind of job, as `KIND = SHARE`. The kinds are `experts`, `hybrid` and `lora`."},
    {"software.range.device", factor(), "", KeyLevel::fitted, run_only, "The stated relative error of the step time on a measured device that has no runs with this software."},
    {"software.range.none", factor(), "", KeyLevel::fitted, run_only, "The stated relative error of the step time on a device without measurements. It grows by as much as the widest of `range.runs` exceeds `range.device`."},
    {"software.range.shared", number("0", "1"), "", KeyLevel::fitted, run_only, "The share of the variance of the step time's error that different measured clusters have in common on one job."},
    {"software.range.memory", factor(), "", KeyLevel::fitted, run_only, "The stated relative error of the peak memory."},
    {"software.range.memory_of_experts", factor(), "", KeyLevel::fitted, run_only, "The least stated relative error of the peak memory for a job with experts or scans."},
    {"software.algorithms.all_reduce", algorithm(CollectiveKind::all_reduce), "auto", used_by::all, algorithm_help},
    {"software.algorithms.all_gather", algorithm(CollectiveKind::all_gather), "auto", model_and_replay, algorithm_help},
    {"software.algorithms.reduce_scatter", algorithm(CollectiveKind::reduce_scatter), "auto", model_and_replay, algorithm_help},
    {"software.algorithms.all_to_all", algorithm(CollectiveKind::all_to_all), "auto", model_and_replay, algorithm_help},
    {"software.defaults.zero", count("0", "3"), "", "The profile's default for `parallel.zero`."},
    {"software.defaults.sequence_parallel", flag(), "", run_only, "The profile's default for `parallel.sequence_parallel`."},
    {"software.defaults.fp8_recipe", choice({"delayed", "tensorwise", "rowwise", "blockwise", "mxfp8"}), "",
     "The profile's recipe for `training.precision: fp8`, if `training.precision_recipe` names none."},
    {"software.defaults.grad_precision", choice({"fp32", "fp16", "bf16", "weights", "auto"}), "",
     "The profile's default for `training.grad_precision`. `weights` means the weights' format. `auto` means fp32, but the weights' format for fp16 weights, and from `zero` 2 on."},
  }});
  // clang-format on
}

}  // namespace stepcast
