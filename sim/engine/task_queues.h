#pragma once

#include <string>
#include <vector>

#include "sim/device.h"

namespace stepcast {

/// A block with its kernels timed and its dependencies as flat arrays.
struct CompiledBlock {
  struct CompiledTask {
    const Task* task = nullptr;
    /// Null for a kernel.
    const Communication* call = nullptr;
    Duration duration;
    Stream::Role role = Stream::Role::device;
    int place_in_stream = 0;
    std::vector<int> successors;

    [[nodiscard]] bool is_passive() const { return call != nullptr && call->passive; }
    [[nodiscard]] bool has_turn() const {
      return call != nullptr && call->turn != Communication::no_turn;
    }
  };

  /// Throws a SimulationError if a task names a stream or a task that doesn't exist.
  CompiledBlock(const Block& block, const std::vector<Stream>& streams, const Device& device);

  std::vector<CompiledTask> tasks;
  /// By task: how many it waits for, counting the one before it on an in-order stream.
  std::vector<int> dependencies;
  std::vector<int> tasks_by_stream;
};

/// The tasks that one rank's host has been given, and which of them each stream can run next.
class TaskQueues {
 public:
  /// One run of a block.
  struct Frame {
    const CompiledBlock* block = nullptr;
    Step step;
    Call call;
    /// When the host begins to launch its tasks.
    Duration launch_start;
    int unfinished = 0;
    std::vector<int> dependencies;
    std::vector<std::int64_t> first_in_stream;
  };
  struct Ticket {
    std::int64_t sequence = 0;
    int frame = 0;
    int task = 0;
  };

  explicit TaskQueues(const std::vector<Stream>& streams);

  void open(const CompiledBlock& block, const Step& step, const Call& call, Duration launch_start);

  /// The task that the stream would run next, or null if none is ready.
  [[nodiscard]] const Ticket* next(int stream) const {
    const Queue& queue = queues_[stream];
    if (queue.ready.empty()) return nullptr;
    const Ticket& lowest = queue.ready.front();
    return queue.in_order && lowest.sequence != queue.finished ? nullptr : &lowest;
  }
  Ticket take(int stream);
  void finish(const Ticket& ticket);

  /// Ready calls that have a turn. They stay out of their streams until they are admitted.
  [[nodiscard]] std::vector<Ticket>& held() { return held_; }
  void admit(const Ticket& ticket);

  [[nodiscard]] std::int64_t unfinished(int stream) const {
    return queues_[stream].opened - queues_[stream].finished;
  }
  [[nodiscard]] bool idle() const { return free_frames_.size() == frames_.size(); }
  [[nodiscard]] const Frame& frame(const Ticket& ticket) const { return frames_[ticket.frame]; }
  [[nodiscard]] const CompiledBlock::CompiledTask& task(const Ticket& ticket) const {
    return frames_[ticket.frame].block->tasks[ticket.task];
  }

  /// For a deadlock report: the first task that waits for another, and for which. May be empty.
  [[nodiscard]] std::string first_unmet_dependency() const;

 private:
  static constexpr int finished_mark = -1;

  struct Queue {
    bool in_order = true;
    std::int64_t opened = 0;
    std::int64_t finished = 0;
    /// A heap, lowest sequence first.
    std::vector<Ticket> ready;
  };

  void make_ready(int frame, int task);

  std::vector<Queue> queues_;
  std::vector<Frame> frames_;
  std::vector<int> free_frames_;
  std::vector<Ticket> held_;
};

}  // namespace stepcast
