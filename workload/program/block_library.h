#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>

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
/// The options refer to the job, and give every collective slot 0.
BlockOptions block_options(const Job& job, bool has_reduce);
/// Whether sends block: a stage waits for each of them, and each waits for its receive.
bool waits_for_sends(const Job& job);
/// What a stage waits for after it has posted the transfers between two passes.
std::vector<Wait> transfer_waits(const Job& job);

/// For `BlockOptions::offloaded`.
std::vector<bool> offloaded_tensors(const Job& job, const Graph& module);

/// What one rank sends of a tensor that crosses to another stage.
Bytes message_size(const Job& job, Bytes tensor);
/// What a module keeps on the device through the whole step.
MemoryUse device_resident_memory(const Job& job, const Graph& graph, bool with_tied);
/// The buffers in which a rank collects gradients for their reduction.
Bytes gradient_buffers(const Job& job);
/// If the job offloads its optimizer, adds the copies to and from the host to its update block.
void add_optimizer_offload(const Job& job, const Graph& graph, std::map<Phase, Block>& blocks);

/// By module.
using ModuleCosts = std::vector<ChunkCosts>;

/// What one rank holds of a module through the whole step.
struct ModuleState {
  MemoryUse resident;
  std::int64_t parameters = 0;
  /// The gradients that its optimizer step reads.
  Bytes gradients;
  /// Its parameters while a pass uses them.
  std::int64_t gathered_parameters = 0;
  /// Those of its stored parameters that are not frozen, and so fill a bucket.
  std::int64_t trained_parameters = 0;
};

/// Unless `with_tied`, the tied weight is another module's.
ModuleState module_state(const Job& job, const Graph& graph, bool with_tied);

/// A job's blocks, each made once: its modules' passes, waits, transfers, pairs and buckets.
class BlockLibrary {
 public:
  /// Describes a communicator relative to the stage that uses it, so that stages can share blocks.
  struct Slot {
    AxisList span;
    int stream = main_stream;
    /// For a pipeline transfer: the other end is so many stages further on, or back.
    int peer = 0;
    /// The group holds the ranks along `span` of every stage.
    bool joins_stages = false;

    bool operator==(const Slot&) const = default;
  };

  /// One end of a pipeline transfer.
  struct Transfer {
    bool receives = false;
    bool gradient = false;
    bool eager = false;
    int peer = 0;
    Bytes size;
    Bytes memory;

    auto operator<=>(const Transfer&) const = default;
  };

  /// Lowers the modules, which keep their ids. The job must outlive the library.
  BlockLibrary(const Job& job, const Modules& modules, TensorNames names = TensorNames::listed);
  explicit BlockLibrary(const Job& job) : job_(&job) {}
  /// Lowers a sharded graph as the job's own modules are lowered, for `add_module`.
  std::map<Phase, Block> lower(const Graph& graph);
  /// The collectives of the blocks must have got their slots from this library.
  ModuleId add_module(const ModuleState& state, std::map<Phase, Block> blocks,
                      ModuleRole role = ModuleRole::layer);
  int slot(const Slot& wanted);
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
  [[nodiscard]] const std::vector<Block>& blocks() const { return blocks_; }
  /// Whether any module has tasks in this phase.
  [[nodiscard]] bool has(Phase phase) const { return phases_.at(static_cast<std::size_t>(phase)); }
  /// What a rank sends to another stage.
  [[nodiscard]] Bytes message_size() const { return stepcast::message_size(*job_, boundary_size_); }
  [[nodiscard]] bool scatters_messages() const { return message_size() != boundary_size_; }

  [[nodiscard]] std::optional<int> find(ModuleId module, Phase phase) const {
    return modules_[module].blocks.at(static_cast<std::size_t>(phase));
  }
  [[nodiscard]] const ModuleState& state(ModuleId module) const { return modules_[module].state; }
  [[nodiscard]] int task_count(ModuleId module, Phase phase) const;
  [[nodiscard]] int task_count(int block) const { return length(blocks_[block].tasks); }
  /// A block takes at least as long as the host needs to launch its tasks.
  [[nodiscard]] ModuleCosts module_costs(const TaskCost& cost, const Overheads& overheads) const;

  /// Adds a block that all-gathers the parts of a scattered message over tp.
  int gather_message();

  // Each of these returns the index of a block, which it makes on the first call.
  int wait(const std::vector<Wait>& waits);
  int transfer(const Transfer& wanted);
  /// One module's forward pass interleaved with another's backward. Either may be absent.
  int pairing(std::optional<ModuleId> forward, std::optional<ModuleId> backward);
  /// The `sync` or `param_all_gather` of consecutive modules, with one collective for those that
  /// are alike. Absent if none of them has that phase.
  std::optional<int> bucket(Phase phase, const std::vector<ModuleId>& modules);
  /// The module's `reduce`, and on another stream its `sync` right behind that.
  int reduce_and_sync(ModuleId module);
  /// Gradient clipping: the norm over the whole model, and the scaling of a rank's `gradients`.
  int clip(Bytes gradients);

  [[nodiscard]] const std::vector<Slot>& slots() const { return slots_; }
  std::vector<Block> take_blocks() { return std::move(blocks_); }

 private:
  struct Module {
    ModuleState state;
    /// By phase.
    std::array<std::optional<int>, phase_count> blocks{};
    ModuleRole role = ModuleRole::layer;
  };

  [[nodiscard]] Duration time_of(const Block& block, const TaskCost& cost, double slowdown) const;
  [[nodiscard]] ChunkCosts costs_of(ModuleId module, const TaskCost& cost,
                                    const Overheads& overheads) const;
  int add(Block block);

  const Job* job_;
  TensorNames names_ = TensorNames::listed;
  std::array<bool, phase_count> phases_{};
  Bytes boundary_size_;
  std::vector<Block> blocks_;
  std::vector<Slot> slots_;
  std::vector<Module> modules_;
  std::map<std::vector<Wait>, int> waits_;
  std::map<Transfer, int> transfers_;
  std::map<std::pair<std::optional<ModuleId>, std::optional<ModuleId>>, int> pairings_;
  std::map<std::pair<Phase, std::vector<ModuleId>>, int> buckets_;
  std::map<ModuleId, int> reductions_with_sync_;
  std::map<Bytes, int> clips_;
};

}  // namespace stepcast
