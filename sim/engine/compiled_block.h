#pragma once

#include <span>
#include <vector>

#include "sim/device.h"
#include "sim/engine/ledger.h"

namespace stepcast {

/// Some streams, as bits. Beyond 64, several share a bit.
using StreamSet = std::uint64_t;
inline constexpr int stream_set_size = 64;

constexpr StreamSet stream_bit(int stream) {
  return StreamSet{1} << (static_cast<unsigned>(stream) % stream_set_size);
}

/// All that the event loop reads of a task, in one place.
struct CompiledTask {
  /// Null for a kernel.
  const Communication* call = nullptr;
  Duration duration;
  /// From when the host begins with its block.
  Duration launched_after;
  /// The block's next task on its stream, if that runs in order.
  const CompiledTask* next_in_order = nullptr;
  /// The places of those that wait for it, unless the stream's order sees to that.
  std::span<const int> successors;
  /// In its block.
  int place = 0;
  int stream = 0;
  Stream::Role role = Stream::Role::device;
  bool is_in_order = true;
  bool has_dependencies = false;
  bool is_passive = false;
  bool has_turn = false;
  /// Whether it takes or frees any memory, and how much.
  bool acquires = false;
  bool releases = false;
  Ledger::Holding acquired;
  Ledger::Holding released;
  int place_in_stream = 0;
  const Task* task = nullptr;
};

/// A block with its kernels timed and its dependencies as flat arrays. It points into itself.
class CompiledBlock {
 public:
  /// Its tasks on one stream.
  struct Part {
    const CompiledTask* first = nullptr;
    int tasks = 0;
  };

  /// Throws a SimulationError if a task names a stream or a task that doesn't exist.
  CompiledBlock(const Block& block, const std::vector<Stream>& streams, const Device& device,
                Duration launch_cost);
  CompiledBlock(CompiledBlock&&) = default;
  CompiledBlock& operator=(CompiledBlock&&) = default;
  CompiledBlock(const CompiledBlock&) = delete;
  CompiledBlock& operator=(const CompiledBlock&) = delete;
  ~CompiledBlock() = default;

  std::span<const Wait> waits;
  std::vector<CompiledTask> tasks;
  std::vector<Part> parts;
  /// By task: of how many it is a successor. Empty if the streams' order is all that there is.
  std::vector<int> dependencies;
  /// The tasks of streams without order that wait for none.
  std::vector<const CompiledTask*> unordered_roots;

 private:
  void chain_streams(int streams);
  void link_successors();

  std::vector<int> successors_;
};

}  // namespace stepcast
