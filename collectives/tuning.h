#pragma once

#include "core/key.h"

namespace stepcast {

/// What a library achieves on one fabric. The members' own defaults are those of a perfect library,
/// and their keys, below, say what each means.
struct Tuning {
  Duration overhead;
  Duration scale_out_overhead;
  double scale_up_fill = 0;
  double scale_out_fill = 0;
  double copy_cost = 0;
  double tree_speed = 1;
  /// The speed of a reduction inside the domain's switch, relative to the links' rate. It is 0 if
  /// the switch can't reduce.
  double nvls_speed = 0;

  bool operator==(const Tuning&) const = default;
};

// clang-format off
inline Keys tuning_keys() {
  using namespace key_type;
  using used_by::all;
  return {
    {"cluster.collective_overhead", delay(), "6 us", all, member<&Tuning::overhead>, Fit{"1 us", "500 us", 0.7},
     "The fixed time that every collective takes before its first hop."},
    {"cluster.scale_up.fill", factor(), "0.5", all, member<&Tuning::scale_up_fill>, Fit{"0.01", "20", 1},
     "A collective within one domain takes sqrt(`fill` x latency x transfer time) to fill and drain its pipeline of chunks."},
    {"cluster.scale_up.copy_cost", factor(), "0.35", all, member<&Tuning::copy_cost>, Fit{"0.02", "2", 0.5},
     "The time in which a rank copies its own part of a collective's data, relative to sending as many bytes within the domain."},
    {"cluster.scale_out.overhead", delay(), "15 us", all, member<&Tuning::scale_out_overhead>, Fit{"1 us", "10 ms", 1},
     "The fixed time that is added to a collective if it spans several domains."},
    {"cluster.scale_out.fill", factor(), "0.5", all, member<&Tuning::scale_out_fill>, Fit{"0.01", "100", 1},
     "A collective that spans several domains takes sqrt(`fill` x latency x transfer time) to fill and drain its pipeline of chunks."},
    {"cluster.scale_out.tree_speed", efficiency(), "0.7", all, member<&Tuning::tree_speed>, Fit{"0.1", "1", 0.3, "", true},
     "The bandwidth that a tree all-reduce reaches on a link, relative to the other algorithms."},
  };
}
// clang-format on

}  // namespace stepcast
