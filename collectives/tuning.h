#pragma once

#include <optional>
#include <string_view>

#include "core/units.h"

namespace stepcast {

/// How a library moves each hop's data. Its times come on top of the fabric's own.
struct Protocol {
  std::string_view name;
  /// The share of the links' rates at which data moves.
  double speed = 1;
  Duration start;
  Duration scale_up_hop;
  Duration scale_out_hop;
  /// The most bus bandwidth that it reaches, however fast the links are.
  std::optional<Bandwidth> top_rate;
};

/// Nothing but the wires.
inline constexpr Protocol bare_protocol{"none"};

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
