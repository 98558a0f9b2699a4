#pragma once

#include <array>
#include <string_view>

#include "core/units.h"

namespace stepcast {

/// How a library moves each hop's data. Its times come on top of the fabric's own.
struct Protocol {
  std::string_view name;
  /// The share of the bytes on the wire that are data.
  double payload = 1;
  Duration start;
  Duration scale_up_hop;
  Duration scale_out_hop;
};

/// Nothing but the wires.
inline constexpr Protocol bare_protocol{"none"};

constexpr Duration nanoseconds(std::int64_t count) { return Duration(1000) * count; }

/// From the ring latencies of NCCL 2.30.7 (src/graph/tuning.cc), less those of LL, its quickest.
inline constexpr std::array<Protocol, 3> nccl_protocols{{
    {"LL", 0.5},
    {"LL128", 0.92, nanoseconds(7400), nanoseconds(1300), nanoseconds(1300)},
    {"Simple", 1, nanoseconds(1800), nanoseconds(2800), nanoseconds(11300)},
}};
/// NVLS has only this one.
inline constexpr Protocol nvls_protocol{"Simple", 1, nanoseconds(18400), {}, nanoseconds(11300)};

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
