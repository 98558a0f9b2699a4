#pragma once

#include <span>
#include <vector>

#include "sim/device.h"
#include "sim/engine/memory_tracker.h"

namespace stepcast {

/// A set of streams, as a bit mask. With more than 64 streams, several share a bit.
using StreamSet = std::uint64_t;
inline constexpr int stream_set_size = 64;

constexpr StreamSet stream_bit(int stream) {
  return StreamSet{1} << (static_cast<unsigned>(stream) % stream_set_size);
}

/// Transfers differ in how much they slow the kernels beside them.
enum class TransferKind : std::uint8_t { collective, dispatch, paced_by_nics };

/// By TransferKind.
template <class Value>
using ByTransferKind = std::array<Value, 3>;

/// How one rank's work differs from that in the program.
struct RankLoad {
  DocumentLength documents;
  /// Its experts' tokens, as a share of the busiest rank's.
  double expert_tokens = 1;
};

/// All that the event loop reads of a task, in one place.
struct CompiledTask {
  /// Null for a kernel.
  const Communication* call = nullptr;
  Duration duration;
  /// The host's time from when it begins the block until it has launched this task.
  Duration launched_after;
  /// The block's next task on its stream, if that runs in order.
  const CompiledTask* next_in_order = nullptr;
  /// The indices of the tasks that wait for it, except those that the stream's order already
  /// implies.
  std::span<const int> successors;
  /// Its index in the block.
  int index = 0;
  int stream = 0;
  Stream::Role role = Stream::Role::device;
  bool is_in_order = true;
  bool has_dependencies = false;
  bool is_passive = false;
  bool has_sequence_number = false;
  bool synchronises_host = false;
  /// A kernel or a collective whose end only lets the next task of its block and stream start.
  bool is_serial = false;
  TransferKind transfer_kind = TransferKind::collective;
  /// Whether it allocates or releases any memory, and how much.
  bool acquires = false;
  bool releases = false;
  MemoryAmount acquired;
  MemoryAmount released;
  int index_in_stream = 0;
  const Task* task = nullptr;

  /// Of a kernel with nothing beside it, on a device that takes so many times as long.
  [[nodiscard]] Duration duration_at(double slowness) const {
    return slowness == 1 ? duration : duration.scaled(slowness);
  }
};

/// A block with its kernels timed and its dependencies as flat arrays. It points into itself.
class CompiledBlock {
 public:
  /// The block's tasks on one stream.
  struct Part {
    const CompiledTask* first = nullptr;
    int tasks = 0;
  };

  /// Throws a SimulationError if a task names a stream or a task that doesn't exist.
  CompiledBlock(const Block& block, const std::vector<Stream>& streams, const Device& device,
                const LaunchCosts& launch_costs, const RankLoad& load = {});
  CompiledBlock(CompiledBlock&&) = default;
  CompiledBlock& operator=(CompiledBlock&&) = default;
  CompiledBlock(const CompiledBlock&) = delete;
  CompiledBlock& operator=(const CompiledBlock&) = delete;
  ~CompiledBlock() = default;

  std::span<const Wait> waits;
  std::vector<CompiledTask> tasks;
  /// Its only task is a send or a receive on an in-order side stream.
  bool is_lone_transfer = false;
  std::vector<Part> parts;
  /// By task: the number of its predecessors. Empty if the streams' order is the only constraint.
  std::vector<int> dependencies;
  /// The tasks without predecessors, on streams without order.
  std::vector<const CompiledTask*> unordered_roots;

 private:
  void chain_streams(int streams);
  void link_successors();

  std::vector<int> successors_;
};

}  // namespace stepcast
