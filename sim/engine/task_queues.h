#pragma once

#include <string>
#include <utility>
#include <vector>

#include "sim/engine/compiled_block.h"

namespace stepcast {

/// The tasks that one rank's host has been given, and which of them each stream can run next.
class TaskQueues {
 public:
  /// One run of a block.
  struct Frame {
    const CompiledBlock* block = nullptr;
    /// Its tasks, of which those of a stream that runs in order count as one.
    int unfinished = 0;
    std::vector<int> dependencies;
    const Step* step = nullptr;
    const Call* call = nullptr;
    /// When the host begins to launch its tasks.
    Duration launch_start;
    /// By stream: how many tasks it had been given before.
    std::vector<std::int64_t> first_in_stream;
  };
  struct Ticket {
    const CompiledTask* task = nullptr;
    int frame = 0;

    bool operator==(const Ticket&) const = default;
  };

  explicit TaskQueues(const std::vector<Stream>& streams);

  void open(const CompiledBlock& block, const Step* step, const Call& call, Duration launch_start);

  /// The task that the stream would run next, or null if none is ready.
  [[nodiscard]] const Ticket* next(int stream) const {
    const Ticket& front = queues_[stream].front;
    if (front.task == nullptr) return nullptr;
    return front.task->has_dependencies && frame(front).dependencies[front.task->place] > 0
               ? nullptr
               : &front;
  }

  /// Of that task's frame.
  [[nodiscard]] Duration launch_start(int stream) const { return queues_[stream].launch_start; }

  Ticket take(int stream) {
    Ticket& front = queues_[stream].front;
    const Ticket ticket{std::exchange(front.task, nullptr), front.frame};
    if (!ticket.task->is_in_order) drop_lowest(queues_[stream]);
    return ticket;
  }

  void finish(const Ticket& ticket) {
    const CompiledTask& task = *ticket.task;
    Queue& queue = queues_[task.stream];
    ++queue.finished;
    touch(task.stream);
    for (const int successor : task.successors) {
      Frame& running = frames_[ticket.frame];
      if (--running.dependencies[successor] == 0)
        make_ready({&running.block->tasks[successor], ticket.frame});
    }
    if (task.next_in_order == nullptr) return finish_part(ticket, queue);
    queue.front.task = task.next_in_order;
  }

  /// Ready calls that have a turn. They stay out of their streams until they are admitted.
  [[nodiscard]] std::vector<Ticket>& held() { return held_; }
  /// To a stream without order.
  void admit(const Ticket& ticket);

  /// Notes that the stream may be able to start a task.
  void touch(int stream) { touched_ |= stream_bit(stream); }
  StreamSet take_touched() { return std::exchange(touched_, 0); }

  [[nodiscard]] std::int64_t unfinished(int stream) const {
    return queues_[stream].opened - queues_[stream].finished;
  }
  /// The streams with unfinished tasks, if each has a bit of its own.
  [[nodiscard]] StreamSet busy() const { return busy_; }
  [[nodiscard]] bool idle() const { return free_frames_.size() == frames_.size(); }
  [[nodiscard]] const Frame& frame(const Ticket& ticket) const { return frames_[ticket.frame]; }

  /// For a deadlock report: the first task that waits for another, and for which. May be empty.
  [[nodiscard]] std::string first_unmet_dependency() const;

 private:
  static constexpr int finished_mark = -1;

  struct alignas(64) Queue {
    /// In order: the first unfinished task, unless it has been taken. Otherwise the lowest ready.
    Ticket front;
    Duration launch_start;
    std::int64_t opened = 0;
    std::int64_t finished = 0;
    /// In order: the first task of each later block, from `passed` on. Otherwise a heap of those
    /// that are ready.
    std::vector<Ticket> waiting;
    int passed = 0;
  };

  void put_in_front(Queue& queue, const Ticket& ticket) const {
    queue.front.task = ticket.task;
    queue.front.frame = ticket.frame;
    queue.launch_start = frame(ticket).launch_start;
  }
  /// For a task that no other of its block follows in order.
  void finish_part(const Ticket& ticket, Queue& queue);
  void make_ready(const Ticket& ticket) {
    if (ticket.task->is_in_order) return touch(ticket.task->stream);
    ticket.task->has_turn ? held_.push_back(ticket) : admit(ticket);
  }

  void drop_lowest(Queue& queue);
  /// Its place among all the tasks of its stream.
  [[nodiscard]] std::int64_t sequence(const Ticket& ticket) const {
    return frame(ticket).first_in_stream[ticket.task->stream] + ticket.task->place_in_stream;
  }

  StreamSet touched_ = 0;
  StreamSet busy_ = 0;
  std::vector<Queue> queues_;
  std::vector<Frame> frames_;
  std::vector<int> free_frames_;
  std::vector<Ticket> held_;
};

}  // namespace stepcast
