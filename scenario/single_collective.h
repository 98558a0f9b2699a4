#pragma once

#include <optional>

#include "scenario/scenario.h"

namespace stepcast {

/// One collective on the first ranks of a cluster that does nothing else.
struct SingleCollective {
  CollectiveKind kind = CollectiveKind::all_reduce;
  Bytes bytes;
  /// If absent, all of `cluster.devices`.
  std::optional<int> ranks;
  /// If absent, the config's choice.
  std::optional<Algorithm> algorithm;
  /// Makes an all-to-all a dispatch of the tokens of the config's model.
  std::optional<Dispatcher> dispatcher;
};

struct CollectiveTiming {
  int ranks = 0;
  int domains = 0;
  Algorithm algorithm = Algorithm::ring;
  std::string protocol;
  Duration time;
  /// The `busbw` of nccl-tests, which is comparable with a link's rate for any collective and
  /// group.
  Bandwidth bus_bandwidth;
  std::vector<std::string> warnings;
};

CollectiveTiming time_collective(Settings settings, const SingleCollective& collective);

/// The group of the first `ranks` ranks. For a send, it holds only the first and the last of them.
PlacedGroup first_ranks(CollectiveKind kind, int ranks, const Topology& topology);

}  // namespace stepcast
