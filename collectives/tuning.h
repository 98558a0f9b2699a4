#pragma once

#include "core/units.h"

namespace stepcast {

/// What a library achieves on one fabric. The defaults are perfect.
struct Tuning {
  /// What every call costs before its first hop, and what one that spans domains costs on top.
  Duration overhead;
  Duration scale_out_overhead;
  /// A pipeline of chunks takes sqrt(fill x latency x time on the wire) to fill and drain, in a
  /// group that stays in one domain and in one that doesn't.
  double scale_up_fill = 0;
  double scale_out_fill = 0;
  /// A rank's copy of its own part, against sending as many bytes in the domain.
  double copy_cost = 0;
  /// Shares of the links' rates: for a tree, and for a reduction inside the domain's switch, which
  /// is 0 if the switch can't reduce.
  double tree_speed = 1;
  double nvls_speed = 0;
};

}  // namespace stepcast
