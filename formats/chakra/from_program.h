#pragma once

#include "formats/chakra/trace.h"
#include "workload/program/program.h"

namespace stepcast::chakra {

/// One stage's step as a trace. The order of each stream, the schedule and every wait become
/// dependencies, so any replayer keeps them.
class StageTrace {
 public:
  StageTrace(const Program& program, int stage);

  [[nodiscard]] Trace& trace() { return trace_; }
  /// Gives the nodes the groups and peers of one of the stage's ranks, and adds those groups.
  void address(Rank rank, Groups& groups);

 private:
  using Ids = std::vector<std::uint64_t>;

  void add_step(const Step& step);
  void add_block(const Block& block, const Step& step, const Call& call);
  /// Returns the node that ends it.
  std::uint64_t add_task(const Task& task, std::string name, Ids parents);
  void describe_call(const Communication& call, Node& node);

  const Program& program_;
  int stage_;
  Trace trace_;
  /// By stream: the nodes that end its tasks.
  std::vector<Ids> streams_;
  /// What the next block has to wait for.
  Ids gate_;
  /// What the host does before the next node.
  Extras pending_;
  /// The nodes that communicate, each with its communicator.
  std::vector<std::pair<int, int>> calls_;
  /// By communicator.
  std::map<int, std::int64_t> calls_made_;
};

}  // namespace stepcast::chakra
