#pragma once

#include <deque>
#include <functional>

#include "tools/traces/chakra/trace.h"
#include "workload/program/program.h"

namespace stepcast::chakra {

/// The groups of all ranks' traces. Their ids count from 1, because ASTRA-sim multiplies an id by a
/// million in 32 bits.
class GroupTable {
 public:
  std::int64_t id_of(int communicator, const std::vector<Rank>& members);
  [[nodiscard]] const Groups& groups() const { return groups_; }

 private:
  /// Group ids, by communicator and first rank.
  std::map<std::pair<int, Rank>, std::int64_t> ids_;
  Groups groups_;
};

/// One stage's step as a trace. The order of each stream, the schedule and every wait become
/// dependencies, so any replayer keeps them.
class StageTrace {
 public:
  /// `time_of` gives the durations, for replayers that have no roofline.
  StageTrace(const Program& program, int stage, std::function<Duration(const Kernel&)> time_of);

  [[nodiscard]] Trace& trace() { return trace_; }
  /// Gives the nodes the groups and peers of one of the stage's ranks, and adds those groups.
  void address(Rank rank, GroupTable& groups);

 private:
  using Ids = std::vector<std::uint64_t>;

  void add_step(const Step& step);
  void add_block(const Block& block, const Step& step, const Call& call);
  /// Returns the node that ends it.
  std::uint64_t add_task(const Task& task, std::string name, Ids parents);
  void track_memory(const std::vector<NamedBytes>& tensors, Node& node);
  void describe_call(const Communication& call, Node& node);

  const Program& program_;
  int stage_;
  std::function<Duration(const Kernel&)> time_of_;
  Trace trace_;
  /// For each stream, the last node of each of its tasks.
  std::vector<Ids> streams_;
  /// The nodes that the next block depends on.
  Ids gate_;
  /// The streams and `max_pending` of the waits since the last task.
  std::vector<double> last_waits_;
  /// What the host does before the next node.
  StepcastAttributes pending_;
  /// By a tensor's name: the numbers and bytes of its live allocations.
  std::map<std::string, std::deque<std::pair<int, std::int64_t>>> live_;
  int allocations_ = 0;
  /// The nodes that communicate, each with its communicator.
  std::vector<std::pair<int, int>> calls_;
  /// The number of calls so far on each communicator.
  std::map<int, std::int64_t> calls_made_;
};

}  // namespace stepcast::chakra
