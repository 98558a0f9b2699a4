#pragma once

#include <boost/container/static_vector.hpp>

#include "core/key.h"

namespace stepcast {

/// The part of a matmul's result that one multiprocessor computes at a time.
struct Tile {
  double rows = 0;
  double columns = 0;

  /// The operands that it loads for each product.
  [[nodiscard]] double loads() const { return 1 / rows + 1 / columns; }
};
using Tiles = boost::container::static_vector<Tile, 8>;

/// How near a device's kernels come to its data sheet, under some software. The members' own
/// defaults are those of a perfect device, and their keys, below, say what each means.
struct KernelRates {
  Duration overhead;
  int multiprocessors = 0;
  double split_k_recovery = 1;
  Tiles tiles{{1, 1}};
  double tile_reload_cost = 0;
  int matrix_unit = 1;
  int attention_block = 128;

  double matmul_efficiency = 1;
  double matmul_startup = 0;
  double fp8_speed = 1;
  double fp4_speed = 1;
  double sustained_rate = 1;
  double grouped_speed = 1;

  double attention_efficiency = 1;
  double attention_backward_speed = 1;
  double attention_softmax = 0;
  double attention_backward_softmax = 1;
  double attention_startup = 0;
  double sp_attention_speed = 1;

  double memory_efficiency = 1;
  double stream_efficiency = 1;
  double elementwise_speed = 1;
  double routing_speed = 1;
  double routed_row_cost = 0;
  double scan_speed = 1;
};

// clang-format off
inline Keys kernel_keys() {
  using namespace key_type;
  constexpr KeyUses uses = used_by::model_and_replay;
  return {
    {"cluster.device.multiprocessors", count("0", "65536"), "0", uses, member<&KernelRates::multiprocessors>,
     "The number of multiprocessors (SMs). A kernel's tiles run in waves of this many. With 0, tiles and waves are not modelled."},
    {"cluster.device.split_k_recovery", number("0", "1"), "0.5", Presence::hidden_default, uses, member<&KernelRates::split_k_recovery>, Fit{"0.02", "1", 0.5},
     "The share of the idle time in a matmul's last, partial wave of tiles that is recovered by splitting the summed dimension k. Use 0 for kernels that never split it, and 1 for ideal Stream-K. A matmul always takes at least one wave."},
    {"cluster.device.tiles", list(), "256x128, 128x256, 128x128, 128x64, 64x128, 64x64", Presence::hidden_default, uses,
     "With `multiprocessors`, the sizes of tile that the matmul library chooses among, as up to eight of `ROWSxCOLUMNS`. The default is cuBLAS's."},
    {"cluster.device.tile_reload_cost", number("0", "10"), "0.08", Presence::hidden_default, uses, member<&KernelRates::tile_reload_cost>, Fit{"0.005", "1", 0.7},
     "The share of time that a small tile loses for each extra time that it loads the operands of the largest tile."},
    {"cluster.device.matrix_unit", count("1", "4096"), "1", Presence::hidden_default, uses, member<&KernelRates::matrix_unit>,
     "The side of a systolic array, such as a TPU's. Both sides of a matmul's weights, and the width that attention's scores sum over, are padded to a multiple of it."},
    {"cluster.device.attention_block", count("16", "8192"), "128", Presence::hidden_default, uses, member<&KernelRates::attention_block>,
     "The number of queries, and of keys, in a block of scores that fused attention computes at once."},
    {"cluster.device.compute_capability", number("1", "100"), "", uses,
     "NVIDIA's compute capability, as in 9.0, which the [launch rules](reference/megatron.md#launch-rules) read. By default the device counts as 8 or 9."},
    {"cluster.device.kernel_overhead", delay(), "3 us", uses, member<&KernelRates::overhead>, Fit{"0.5 us", "200 us", 0.5},
     "The fixed time that every kernel takes on the device, in addition to its work."},
    {"cluster.device.matmul_efficiency", efficiency(), "0.82", uses, member<&KernelRates::matmul_efficiency>, Fit{"0.05", "1", 0.15},
     "The share of the peak rate that a matmul's inner loop reaches in a short burst, before the device throttles."},
    {"cluster.device.matmul_startup", number("0", "100000"), "130", uses, member<&KernelRates::matmul_startup>, Fit{"10", "1000", 0.5},
     "The cost of starting and storing a matmul's tile, expressed as this much extra length of the summed dimension k, for 16-bit operands."},
    {"cluster.device.sustained_rate", efficiency(), "0.8", uses, member<&KernelRates::sustained_rate>, Fit{"0.3", "1", 0.2},
     "The share of their burst speed that matmuls keep under a steady load. The default [follows from the peak and the power](how-it-works/costs.md#devices-without-measurements)."},
    {"cluster.device.speed_spread", number("0", "0.2"), "0.01", uses, Fit{"0.0005", "0.1", 0.8},
     "The relative standard deviation of the sustained speed among devices. A job runs at the speed of its slowest device."},
    {"cluster.device.fp8_speed", speed(), "0.9", uses, member<&KernelRates::fp8_speed>, Fit{"0.3", "1.4", 0.15},
     "The efficiency of matmuls in fp8 and the other quantized formats, relative to that of 16-bit matmuls."},
    {"cluster.device.fp4_speed", speed(), "1", Presence::hidden_default, uses, member<&KernelRates::fp4_speed>, Fit{"0.3", "1.2", 0.2},
     "The efficiency of matmuls in fp4, relative to that of matmuls in fp8."},
    {"cluster.device.memory_efficiency", efficiency(), "0.75", uses, member<&KernelRates::memory_efficiency>, Fit{"0.1", "1", 0.15},
     "The share of the memory bandwidth that matmuls reach."},
    {"cluster.device.stream_efficiency", efficiency(), "0.86", uses, member<&KernelRates::stream_efficiency>, Fit{"0.05", "1", 0.3},
     "The share of the memory bandwidth that is reached by kernels that only stream their operands, such as an addition."},
    {"cluster.device.attention_efficiency", efficiency(), "0.78", uses, member<&KernelRates::attention_efficiency>, Fit{"0.05", "1", 0.2},
     "The share of the peak rate that the matmuls inside the device's fastest fused attention kernel reach."},
    {"cluster.device.attention_softmax", number("0", "100000"), "80", uses, member<&KernelRates::attention_softmax>, Fit{"10", "400", 0.3},
     "The cost of the softmax in fused attention, expressed as this much extra head width."},
    {"cluster.device.attention_backward_softmax", factor(), "1", Presence::hidden_default, uses, member<&KernelRates::attention_backward_softmax>, Fit{"1", "6", 0.2, "2.5"},
     "The cost of the softmax in fused attention's backward pass, as a multiple of `attention_softmax`."},
    {"cluster.device.attention_startup", number("0", "1000"), "2", uses, member<&KernelRates::attention_startup>, Fit{"0.2", "10", 0.5},
     "The cost of starting a row of blocks of attention scores, expressed as this many times 128 extra keys."},
    {"cluster.device.attention_backward_speed", speed(), "0.78", uses, member<&KernelRates::attention_backward_speed>, Fit{"0.3", "1.2", 0.1},
     "The efficiency of fused attention's backward pass, relative to its forward pass."},
    {"cluster.device.flash2_speed", speed(), "1", uses, Fit{"0.1", "1", 0.7},
     "The speed of FlashAttention-2, relative to the device's fastest fused attention kernel."},
  };
}
// clang-format on

}  // namespace stepcast
