#pragma once

// Finds the collectives in which the recorded ranks of a job wait for each other.

#include <map>
#include <span>

#include "tools/traces/kineto/profile.h"

namespace stepcast::kineto {

struct RendezvousTable {
  struct Arrival {
    int rendezvous = 0;
    /// Until the last recorded rank came. Absent if it was done before that, as a broadcast's root
    /// may be.
    std::optional<double> waited;
  };
  struct Member {
    /// The start of its first event, after the earliest of any rank.
    double start = 0;
    /// By the profile's event.
    std::map<int, Arrival> arrivals;
  };

  int count = 0;
  /// By profile.
  std::vector<Member> ranks;
};

/// A group's calls are matched in their order within a step. Sends aren't, since their peers are
/// not recorded. Hosts' clocks differ, so they are set by the ends of the matched calls.
RendezvousTable find_rendezvous(std::span<const RankProfile> all);

}  // namespace stepcast::kineto
