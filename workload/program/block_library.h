#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "workload/program/module_blocks.h"
#include "workload/program/training_step.h"

namespace stepcast {

enum SideStream : std::uint8_t {
  gather_stream = 1,
  reduce_stream,
  send_stream,
  receive_stream,
  overlap_stream,
  host_stream,
  /// Under hybrid sharding, for the all-reduces between the replicas.
  replica_stream
};

inline constexpr int side_stream_end = replica_stream + 1;

/// The phases that an action runs on each module, in their order. `joined_backward`: the module has
/// a block for the whole of its backward pass, beside those for the two halves.
std::span<const Phase> phases_of(Action::Kind kind, bool joined_backward);
/// The phases that run once, after a stage's last pass, unless they overlap with its passes.
inline constexpr std::array end_of_step_phases{Phase::sync, Phase::embedding_grad_all_reduce,
                                               Phase::upcast, Phase::update,
                                               Phase::param_all_gather};

/// `has_reduce`: some module reduces its gradients after every micro-batch, as from ZeRO 2 on.
int stream_of(const Job& job, Phase phase, bool has_reduce);
/// These refer to the job, and give every collective slot 0.
BlockOptions block_options(const Job& job, bool has_reduce);
/// A stage waits for its sends, and they for their receives.
bool waits_for_sends(const Job& job);
/// What one rank sends of a tensor that crosses to another stage.
Bytes message_size(const Job& job, Bytes tensor);
/// What a module keeps on the device through the whole step.
MemoryUse device_resident_memory(const Job& job, const Graph& graph, bool with_tied);

using ModuleCosts = std::array<ChunkCosts, module_kinds.size()>;

/// A job's blocks, each made once: its modules' passes, waits, transfers, pairings and
/// buckets.
class BlockLibrary {
 public:
  /// What a stage's communicator is for.
  struct Slot {
    AxisList span;
    int stream = main_stream;
    /// For a pipeline transfer: the other end is the next stage (1) or the one before (-1).
    int peer = 0;
    /// The group holds the ranks along `span` of every stage.
    bool joins_stages = false;

    bool operator==(const Slot&) const = default;
  };

  BlockLibrary(const Job& job, const Modules& modules);
  /// A copy for a job that has the same modules.
  [[nodiscard]] BlockLibrary for_job(const Job& job) const;

  [[nodiscard]] int stream_of(Phase phase) const {
    return stepcast::stream_of(*job_, phase, has(Phase::reduce));
  }
  /// Whether several modules' blocks of this phase may be joined into one bucket.
  [[nodiscard]] bool merges(Phase phase) const {
    return job_->framework.bucketing == Bucketing::by_size &&
           (phase == Phase::sync || phase == Phase::param_all_gather);
  }
  [[nodiscard]] const Block& block(int index) const { return blocks_[index]; }
  [[nodiscard]] bool publishes_first() const {
    return job_->framework.dp_overlap && has(Phase::param_all_gather);
  }
  /// Whether any module has operators of this phase.
  [[nodiscard]] bool has(Phase phase) const { return phases_.at(static_cast<std::size_t>(phase)); }
  /// What a rank sends to another stage.
  [[nodiscard]] Bytes message_size() const { return stepcast::message_size(*job_, boundary_size_); }
  /// A stage waits for its sends, and they for their receives. Other schedules could deadlock so.
  [[nodiscard]] bool sends_rendezvous() const { return waits_for_sends(*job_); }

  [[nodiscard]] std::optional<int> find(ModuleKind module, Phase phase) const {
    return of_modules_.at(module).at(static_cast<std::size_t>(phase));
  }
  [[nodiscard]] int task_count(ModuleKind module, Phase phase) const;
  [[nodiscard]] int task_count(int block) const { return length(blocks_[block].tasks); }
  /// A block takes at least as long as the host needs to launch its tasks.
  [[nodiscard]] ModuleCosts module_costs(const TaskCost& cost, Duration launch_cost) const;

  int wait(const std::vector<Wait>& waits);
  /// Of a tensor of this size.
  int transfer(bool receives, bool gradient, int peer, Bytes size);
  /// Joins the parts of a message that tp ranks received. Absent if each receives the whole.
  std::optional<int> gather_message();
  /// Either may be absent.
  int pairing(std::optional<ModuleKind> forward, std::optional<ModuleKind> backward);
  /// The `sync` or `publish` of consecutive modules, with one collective for those that are alike.
  /// Absent if none of them has that phase.
  std::optional<int> bucket(Phase phase, const std::vector<ModuleKind>& modules);
  /// The module's `reduce`, and on another stream its `sync` right behind that.
  int reduce_and_sync(ModuleKind module);
  /// Finds the norm of the whole model's gradient, and scales a rank's part, which has this size.
  int clip(Bytes gradients);

  [[nodiscard]] const std::vector<Slot>& slots() const { return slots_; }
  std::vector<Block> take_blocks() { return std::move(blocks_); }

 private:
  [[nodiscard]] Duration time_of(const Block& block, const TaskCost& cost) const;
  [[nodiscard]] ChunkCosts costs_of(ModuleKind module, const TaskCost& cost,
                                    Duration launch_cost) const;
  int add(Block block);
  int slot(const Slot& wanted);
  void add_offloads(const Graph& graph, std::map<Phase, Block>& blocks) const;

  const Job* job_;
  std::array<bool, phase_count> phases_{};
  Bytes boundary_size_;
  std::vector<Block> blocks_;
  std::vector<Slot> slots_;
  /// By module and phase.
  std::array<std::array<std::optional<int>, phase_count>, module_kinds.size()> of_modules_{};
  std::optional<int> gather_message_;
  std::map<std::vector<Wait>, int> waits_;
  std::map<std::tuple<bool, bool, int, Bytes>, int> transfers_;
  std::map<std::pair<std::optional<ModuleKind>, std::optional<ModuleKind>>, int> pairings_;
  std::map<std::pair<Phase, std::vector<ModuleKind>>, int> buckets_;
  std::map<ModuleKind, int> reductions_with_sync_;
  std::map<Bytes, int> clips_;
};

}  // namespace stepcast
