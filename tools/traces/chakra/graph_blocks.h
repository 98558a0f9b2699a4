#pragma once

// One rank's nodes as a program's blocks.

#include <functional>
#include <set>

#include "tools/traces/chakra/rank_graph.h"
#include "workload/program/program.h"

namespace stepcast::chakra {

struct ReplayRules {
  /// Compute takes its recorded time, not a roofline's.
  bool recorded_compute = false;
  /// Communication and memory nodes take their recorded times too.
  bool recorded_all = false;
  /// A rank has one communication under way at a time, as in ASTRA-sim.
  bool one_communication = false;
  /// The time that a memory node takes for its bytes. Empty: it goes over the host link.
  std::function<Duration(Bytes)> remote_memory;
};

/// Adds the blocks, routines and streams that the graph needs, and returns its steps. Throws an
/// InputError without a place.
std::vector<Step> add_graph(const Trace& trace, const RankGraph& graph, const World& world,
                            const ReplayRules& rules, Program& program,
                            std::set<std::string>& warnings);

}  // namespace stepcast::chakra
