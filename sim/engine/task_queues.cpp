#include "sim/engine/task_queues.h"

#include <fmt/format.h>

#include <algorithm>

namespace stepcast {

TaskQueues::TaskQueues(const std::vector<Stream>& streams) : queues_(streams.size()) {}

void TaskQueues::enqueue(const CompiledBlock& block, const Step& step, const Call& call,
                         Duration launch_start) {
  if (free_frames_.empty()) {
    free_frames_.push_back(length(frames_));
    frames_.emplace_back().first_in_stream.resize(queues_.size());
  }
  const int index = free_frames_.back();
  free_frames_.pop_back();
  ++unfinished_blocks_;

  Frame& opened = frames_[index];
  opened.block = &block;
  opened.step = step;
  opened.call = &call;
  opened.launch_start = launch_start;
  if (!block.dependencies.empty()) opened.dependencies = block.dependencies;
  for (const auto& [first, tasks] : block.parts) {
    Queue& queue = queues_[first->stream];
    if (first->is_in_order && queue.finished == queue.enqueued) {
      put_in_front(queue, {first, index});
      touch(first->stream);
    } else if (first->is_in_order) {
      queue.waiting.push_back({first, index});
    }
    opened.first_in_stream[first->stream] = queue.enqueued;
    opened.unfinished += first->is_in_order ? 1 : tasks;
    queue.enqueued += tasks;
    busy_ |= stream_bit(first->stream);
  }
  for (const CompiledTask* root : block.unordered_roots) make_ready({root, index});
}

[[gnu::noinline]] Duration TaskQueues::resume_host(const QueueEntry& ticket, Duration now) {
  Duration& start = frames_[ticket.frame].launch_start;
  const Duration delay = now - ticket.task->launched_after - start;
  start += delay;
  for (Queue& queue : queues_) {
    if (queue.front.frame == ticket.frame) queue.launch_start = start;
  }
  return delay;
}

void TaskQueues::finish_part(const QueueEntry& ticket, Queue& queue) {
  if (ticket.frame == no_frame) {
    --unfinished_blocks_;
  } else if (--frames_[ticket.frame].unfinished == 0) {
    --unfinished_blocks_;
    free_frames_.push_back(ticket.frame);
  }
  if (!ticket.task->is_in_order)
    frames_[ticket.frame].dependencies[ticket.task->index] = finished_mark;
  if (queue.finished == queue.enqueued) {
    busy_ &= ~stream_bit(ticket.task->stream);
  } else if (ticket.task->is_in_order) {
    put_in_front(queue, queue.waiting[queue.consumed]);
    if (++queue.consumed < length(queue.waiting)) return;
    queue.waiting.clear();
    queue.consumed = 0;
  }
}

[[gnu::noinline]] void TaskQueues::admit(const QueueEntry& ticket) {
  Queue& queue = queues_[ticket.task->stream];
  queue.waiting.push_back(ticket);
  std::ranges::push_heap(queue.waiting, std::greater(),
                         [this](const QueueEntry& each) { return sequence(each); });
  put_in_front(queue, queue.waiting.front());
  touch(ticket.task->stream);
}

[[gnu::noinline]] void TaskQueues::drop_lowest(Queue& queue) {
  std::ranges::pop_heap(queue.waiting, std::greater(),
                        [this](const QueueEntry& each) { return sequence(each); });
  queue.waiting.pop_back();
  if (!queue.waiting.empty()) put_in_front(queue, queue.waiting.front());
}

void TaskQueues::add_to(Snapshot& snapshot, Duration clock) const {
  snapshot.add(static_cast<std::int64_t>(busy_));
  for (const Queue& queue : queues_) {
    if (queue.finished == queue.enqueued) continue;
    snapshot.add(queue.enqueued - queue.finished, queue.front.task);
    add_frame_to(snapshot, queue.front, clock);
    for (const QueueEntry& later : std::span(queue.waiting).subspan(queue.consumed)) {
      snapshot.add(later.task);
      add_frame_to(snapshot, later, clock);
    }
  }
}

void TaskQueues::add_frame_to(Snapshot& snapshot, const QueueEntry& ticket, Duration clock) const {
  snapshot.add(ticket.frame == no_frame);
  if (ticket.frame == no_frame) return;
  const Frame& running = frame(ticket);
  snapshot.add(running.launch_start - clock, running.unfinished);
  if (running.block->dependencies.empty()) return;
  for (const int count : running.dependencies) snapshot.add(count);
}

void TaskQueues::launch_earlier(Duration by) {
  for (Frame& each : frames_) each.launch_start -= by;
  for (Queue& queue : queues_) queue.launch_start -= by;
}

std::string TaskQueues::first_unmet_dependency() const {
  for (int index = 0; index < length(frames_); ++index) {
    const std::vector<CompiledTask>& tasks = frames_[index].block->tasks;
    const auto is_finished = [&](const CompiledTask& task) {
      return task.is_in_order ? sequence({&task, index}) < queues_[task.stream].finished
                              : frames_[index].dependencies[task.index] == finished_mark;
    };
    for (const CompiledTask& task : tasks) {
      for (const int earlier : task.task->after) {
        if (is_finished(tasks[earlier])) continue;
        return fmt::format("'{}' waits for '{}'", task.task->name, tasks[earlier].task->name);
      }
    }
  }
  return {};
}

}  // namespace stepcast
