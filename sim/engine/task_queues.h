#pragma once

#include <string>
#include <utility>
#include <vector>

#include "sim/engine/compiled_block.h"
#include "sim/engine/snapshot.h"

namespace stepcast {

/// The tasks that one rank's host has enqueued, and which of them each stream can run next.
class TaskQueues {
 public:
  /// One run of a block.
  struct Frame {
    const CompiledBlock* block = nullptr;
    /// The number of unfinished tasks. All those of an in-order stream count as one.
    int unfinished = 0;
    std::vector<int> dependencies;
    Step step;
    const Call* call = nullptr;
    /// When the host begins to launch its tasks.
    Duration launch_start;
    /// By stream: the number of tasks that were enqueued before this block's.
    std::vector<std::int64_t> first_in_stream;
  };
  struct QueueEntry {
    const CompiledTask* task = nullptr;
    int frame = 0;

    bool operator==(const QueueEntry&) const = default;
  };

  explicit TaskQueues(const std::vector<Stream>& streams);

  void enqueue(const CompiledBlock& block, const Step& step, const Call& call,
               Duration launch_start);

  /// For the only task of a block, which its idle stream starts at once. It needs no frame.
  QueueEntry take_at_once(const CompiledTask& task) {
    Queue& queue = queues_[task.stream];
    ++queue.enqueued;
    queue.front.frame = no_frame;
    busy_ |= stream_bit(task.stream);
    ++unfinished_blocks_;
    return {&task, no_frame};
  }

  /// The task that the stream would run next, or null if none is ready.
  [[nodiscard]] const QueueEntry* next(int stream) const {
    const QueueEntry& front = queues_[stream].front;
    if (front.task == nullptr) return nullptr;
    return front.task->has_dependencies && frame(front).dependencies[front.task->index] > 0
               ? nullptr
               : &front;
  }

  /// When the host begins to launch the block of the stream's next task.
  [[nodiscard]] Duration launch_start(int stream) const { return queues_[stream].launch_start; }

  QueueEntry take(int stream) {
    QueueEntry& front = queues_[stream].front;
    const QueueEntry ticket{std::exchange(front.task, nullptr), front.frame};
    if (!ticket.task->is_in_order) drop_lowest(queues_[stream]);
    return ticket;
  }

  void finish(const QueueEntry& ticket) {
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

  /// The host has waited for this task until `now`. Returns by how much that delays its launches.
  Duration resume_host(const QueueEntry& ticket, Duration now);

  /// Ready calls with a turn. They stay out of their streams until all their peers are ready too.
  [[nodiscard]] std::vector<QueueEntry>& awaiting_peers() { return awaiting_peers_; }
  /// Adds a ready task to a stream without order.
  void admit(const QueueEntry& ticket);

  /// Notes that the stream may be able to start a task.
  void touch(int stream) { touched_ |= stream_bit(stream); }
  StreamSet take_touched() { return std::exchange(touched_, 0); }

  [[nodiscard]] std::int64_t unfinished(int stream) const {
    return queues_[stream].enqueued - queues_[stream].finished;
  }
  /// The streams with unfinished tasks. Valid only if each stream has a bit of its own.
  [[nodiscard]] StreamSet busy() const { return busy_; }
  [[nodiscard]] bool idle() const { return unfinished_blocks_ == 0; }
  [[nodiscard]] const Frame& frame(const QueueEntry& ticket) const { return frames_[ticket.frame]; }

  /// Adds the unfinished tasks, with their launches relative to the host's `clock`. All
  /// streams must run in order.
  void add_to(Snapshot& snapshot, Duration clock) const;
  void launch_earlier(Duration by);

  /// For a deadlock report: the first task that waits for another, and for which. May be empty.
  [[nodiscard]] std::string first_unmet_dependency() const;

 private:
  static constexpr int finished_mark = -1;
  static constexpr int no_frame = -1;

  struct alignas(64) Queue {
    /// On an in-order stream, the first unfinished task, unless it is running. On any other, the
    /// ready task that was enqueued first.
    [[no_unique_address]] QueueEntry front;
    /// It lies in the padding of `front`, so that a queue takes one cache line.
    int consumed = 0;
    Duration launch_start;
    std::int64_t enqueued = 0;
    std::int64_t finished = 0;
    /// On an in-order stream, the first task of each later block, starting at index `consumed`. On
    /// any other, a heap of the ready tasks.
    std::vector<QueueEntry> waiting;
  };

  void put_in_front(Queue& queue, const QueueEntry& ticket) const {
    queue.front.task = ticket.task;
    queue.front.frame = ticket.frame;
    queue.launch_start = frame(ticket).launch_start;
  }
  /// Finishes a task that is its block's last on an in-order stream, or is on a stream without
  /// order.
  void finish_part(const QueueEntry& ticket, Queue& queue);
  void make_ready(const QueueEntry& ticket) {
    if (ticket.task->is_in_order) return touch(ticket.task->stream);
    ticket.task->has_sequence_number ? awaiting_peers_.push_back(ticket) : admit(ticket);
  }

  void add_frame_to(Snapshot& snapshot, const QueueEntry& ticket, Duration clock) const;
  void drop_lowest(Queue& queue);
  /// The task's index among all that its stream has been given.
  [[nodiscard]] std::int64_t sequence(const QueueEntry& ticket) const {
    return frame(ticket).first_in_stream[ticket.task->stream] + ticket.task->index_in_stream;
  }

  StreamSet touched_ = 0;
  StreamSet busy_ = 0;
  int unfinished_blocks_ = 0;
  std::vector<Queue> queues_;
  std::vector<Frame> frames_;
  std::vector<int> free_frames_;
  std::vector<QueueEntry> awaiting_peers_;
};

}  // namespace stepcast
