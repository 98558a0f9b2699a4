#pragma once

#include "core/units.h"

namespace stepcast {

/// How near a device's kernels come to its data sheet, under some software. The defaults are
/// perfect. docs/costs.md gives the formulas.
struct KernelRates {
  /// Spent on the device by every kernel, however small.
  Duration overhead;
  /// Tiles of work run in waves of this many. 0: there are no tiles.
  int multiprocessors = 0;

  /// Share of the peak that a tile's inner loop reaches before the device throttles.
  double matmul_efficiency = 1;
  /// Starting and storing a tile of 16-bit operands costs as much as this much more of k.
  double matmul_startup = 0;
  /// Shares of that efficiency: for fp8 and the other quantized types, and under a steady load.
  double fp8_speed = 1;
  double sustained_rate = 1;

  /// Share of the peak that a block of scores' matmuls reach, and backward's share of that.
  double attention_efficiency = 1;
  double attention_backward_speed = 1;
  /// The softmax costs as much as this much more head width.
  double attention_softmax = 0;
  /// Starting a row of blocks costs as much as this many more of them.
  double attention_startup = 0;

  /// Shares of the memory's rate that matmuls and streaming kernels reach, and other memory-bound
  /// kernels' share of the second.
  double memory_efficiency = 1;
  double stream_efficiency = 1;
  double elementwise_speed = 1;
};

}  // namespace stepcast
