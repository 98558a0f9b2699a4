#include "sim/engine/task_queues.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/error.h"

namespace stepcast {

CompiledBlock::CompiledBlock(const Block& block, const std::vector<Stream>& streams,
                             const Device& device)
    : tasks(block.tasks.size()), dependencies(block.tasks.size()), tasks_by_stream(streams.size()) {
  std::vector<int> last_in_stream(streams.size(), -1);
  for (int index = 0; index < length(tasks); ++index) {
    const Task& task = block.tasks[index];
    const auto is_unknown = [&](int other) { return other < 0 || other >= length(tasks); };
    if (task.stream < 0 || task.stream >= length(streams) ||
        std::ranges::any_of(task.after, is_unknown)) {
      throw SimulationError(
          fmt::format("task '{}' names a stream or a task that does not exist.", task.name));
    }
    CompiledTask& compiled = tasks[index];
    compiled.task = &task;
    compiled.call = std::get_if<Communication>(&task.work);
    if (const auto* kernel = std::get_if<Kernel>(&task.work)) {
      compiled.duration = kernel_time(*kernel, device);
      compiled.role = std::holds_alternative<HostCopy>(*kernel) ? Stream::Role::link
                                                                : streams[task.stream].role;
    }
    compiled.place_in_stream = tasks_by_stream[task.stream]++;

    const auto follow = [&](int earlier) {
      tasks[earlier].successors.push_back(index);
      ++dependencies[index];
    };
    for (const int earlier : task.after) follow(earlier);
    const int previous = std::exchange(last_in_stream[task.stream], index);
    if (previous >= 0 && streams[task.stream].order == Stream::Order::in_order) follow(previous);
  }
}

TaskQueues::TaskQueues(const std::vector<Stream>& streams) {
  for (const Stream& stream : streams) queues_.push_back({stream.order == Stream::Order::in_order});
}

void TaskQueues::open(const CompiledBlock& block, const Step& step, const Call& call,
                      Duration launch_start) {
  if (block.tasks.empty()) return;
  if (free_frames_.empty()) {
    free_frames_.push_back(length(frames_));
    frames_.emplace_back().first_in_stream.resize(queues_.size());
  }
  const int index = free_frames_.back();
  free_frames_.pop_back();

  Frame& opened = frames_[index];
  opened.block = &block;
  opened.step = step;
  opened.call = call;
  opened.launch_start = launch_start;
  opened.unfinished = length(block.tasks);
  opened.dependencies = block.dependencies;
  for (int stream = 0; stream < length(queues_); ++stream) {
    opened.first_in_stream[stream] = queues_[stream].opened;
    queues_[stream].opened += block.tasks_by_stream[stream];
  }
  for (int each = 0; each < length(block.tasks); ++each) {
    if (block.dependencies[each] == 0) make_ready(index, each);
  }
}

void TaskQueues::make_ready(int frame, int task) {
  const CompiledBlock::CompiledTask& compiled = frames_[frame].block->tasks[task];
  const Ticket ticket{
      frames_[frame].first_in_stream[compiled.task->stream] + compiled.place_in_stream, frame,
      task};
  if (compiled.has_turn()) return held_.push_back(ticket);
  admit(ticket);
}

void TaskQueues::admit(const Ticket& ticket) {
  std::vector<Ticket>& ready = queues_[task(ticket).task->stream].ready;
  ready.push_back(ticket);
  std::ranges::push_heap(ready, std::greater(), &Ticket::sequence);
}

TaskQueues::Ticket TaskQueues::take(int stream) {
  std::vector<Ticket>& ready = queues_[stream].ready;
  std::ranges::pop_heap(ready, std::greater(), &Ticket::sequence);
  const Ticket ticket = ready.back();
  ready.pop_back();
  return ticket;
}

void TaskQueues::finish(const Ticket& ticket) {
  Frame& running = frames_[ticket.frame];
  const CompiledBlock::CompiledTask& done = task(ticket);
  ++queues_[done.task->stream].finished;
  running.dependencies[ticket.task] = finished_mark;
  for (const int successor : done.successors) {
    if (--running.dependencies[successor] == 0) make_ready(ticket.frame, successor);
  }
  if (--running.unfinished == 0) free_frames_.push_back(ticket.frame);
}

std::string TaskQueues::first_unmet_dependency() const {
  for (const Frame& open_frame : frames_) {
    const auto& tasks = open_frame.block->tasks;
    for (int index = 0; index < length(tasks); ++index) {
      for (const int earlier : tasks[index].task->after) {
        if (open_frame.dependencies[earlier] == finished_mark) continue;
        return fmt::format("'{}' waits for '{}'", tasks[index].task->name,
                           tasks[earlier].task->name);
      }
    }
  }
  return {};
}

}  // namespace stepcast
