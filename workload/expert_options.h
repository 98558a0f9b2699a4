#pragma once

#include <array>
#include <cstdint>

#include "core/data_type.h"
#include "core/key.h"
#include "core/token_dispatch.h"

namespace stepcast {

enum class ExpertMatmul : std::uint8_t { sequential, grouped, fused, dense };
template <>
inline constexpr auto enum_names<ExpertMatmul> =
    std::array{"sequential", "grouped", "fused", "dense"};

/// How the framework runs a mixture of experts. Its keys, below, say what each member means.
struct ExpertOptions {
  Dispatcher dispatcher = Dispatcher::alltoall;
  DataType dispatch_precision = DataType::bf16;
  int dispatch_multiprocessors = 0;
  ExpertMatmul matmul = ExpertMatmul::grouped;
  bool sync_free = false;
  bool overlaps_shared_experts = false;
  bool delays_weight_gradients = false;

  bool operator==(const ExpertOptions&) const = default;
};

// clang-format off
inline Keys expert_keys() {
  using namespace key_type;
  using Options = ExpertOptions;
  constexpr Presence hidden = Presence::hidden_default;
  constexpr KeyLevel everyday = KeyLevel::everyday;
  using used_by::run_only;
  return {
    {"software.dispatcher", choice<Dispatcher>(), "alltoall", hidden, everyday, run_only, member<&Options::dispatcher>,
     "How tokens [travel to their experts](how-it-works/experts.md#dispatch). `allgather` sends every token to every rank, and `alltoall` sends a copy for each chosen expert. `deepep` and `hybridep` send a token once to each node and rank that needs it."},
    {"software.dispatch_precision", choice({"bf16", "fp8"}), "bf16", hidden, run_only, member<&Options::dispatch_precision>,
     "The number format of tokens, and of their gradients, on their way to the experts. `fp8` needs a precision recipe. The way back always takes 16 bits."},
    {"software.dispatch_multiprocessors", count("1", "1024"), "", run_only, member<&Options::dispatch_multiprocessors>,
     "The multiprocessors that `deepep` or `hybridep` takes from other kernels while it runs. The default is 20 for `deepep`, and for `hybridep` 24 within one scale-up domain and 8 across several."},
    {"software.expert_matmul", choice<ExpertMatmul>(), "grouped", hidden, member<&Options::matmul>,
     "How a rank's [experts run](how-it-works/experts.md#expert-kernels): one after another (`sequential`), as a matmul each on four streams (`grouped`), as one kernel with the activation (`fused`), or on buffers that one-hot matmuls fill and that are padded to capacity (`dense`)."},
    {"software.ep_overlap", flag(), "false", hidden, everyday, run_only,
     "Whether one micro-batch's forward pass is [paired](how-it-works/experts.md#overlap) with another's backward pass, so that each computes during the other's all-to-alls."},
    {"software.delay_wgrad", flag(), "", run_only, member<&Options::delays_weight_gradients>,
     "Whether the experts' weight gradients wait until the tokens' gradients are on their way back, and so run beside that all-to-all. By default they do if passes are paired."},
    {"software.shared_expert_overlap", flag(), "false", hidden, run_only, member<&Options::overlaps_shared_experts>,
     "Whether the shared experts compute while the tokens travel to and from the routed ones."},
    {"software.sync_free", flag(), "", member<&Options::sync_free>,
     "Whether the host goes on without waiting for each expert's token count. By default it waits, except under `expert_matmul: fused` or `cuda_graphs: full`. It never waits for experts that are padded to capacity."},
  };
}
// clang-format on

}  // namespace stepcast
