#include "workload/program/stage_routines.h"

#include <algorithm>
#include <set>
#include <utility>

namespace stepcast {
namespace {

using Kind = Action::Kind;

}  // namespace

StageRoutines::StageRoutines(const Job& job, const TrainingStep& step, BlockLibrary& blocks,
                             int stage)
    : job_(job), step_(step), blocks_(blocks), held_(step.stage_positions[stage]) {
  for (const int position : held_) of_chunk_[step.chunk_of[position]].push_back(position);
  std::set<int> used;
  for (const Action& action : step.schedule.stages[stage]) {
    if (used.size() == of_chunk_.size()) break;
    if (!used.insert(action.chunk).second) continue;
    const Positions& positions = of_chunk_.at(action.chunk);
    publish_order_.insert(publish_order_.end(), positions.begin(), positions.end());
  }
  int later = 0;
  for (int index = length(publish_order_) - 1; index >= 0; --index) {
    gathers_after_[publish_order_[index]] = later;
    later += blocks.task_count(step.module_of[publish_order_[index]], Phase::publish);
  }
}

void StageRoutines::call(int position, Phase phase) {
  if (const auto block = blocks_.find(step_.module_of[position], phase))
    routine_.calls.push_back({*block, position});
}

void StageRoutines::wait(const Wait& until) { routine_.calls.push_back({blocks_.wait({until})}); }

void StageRoutines::prefetch(const Positions& positions, int index, Phase phase) {
  const int stream = blocks_.stream_of(phase);
  if (stream == main_stream) return call(positions[index], phase);
  const int last = std::min(index + job_.framework.prefetch_layers, length(positions) - 1);
  for (int ahead = index == 0 ? 0 : index + job_.framework.prefetch_layers; ahead <= last; ++ahead)
    call(positions[ahead], phase);
  const auto tasks = [&](int at) {
    return blocks_.task_count(step_.module_of[positions[at]], phase);
  };
  int under_way = 0;
  for (int ahead = index + 1; ahead <= last; ++ahead) under_way += tasks(ahead);
  if (tasks(index) > 0) wait({stream, under_way});
}

void StageRoutines::before_forward(const Positions& positions, int index, bool first) {
  if (first && step_.publishes_first) wait({gather_stream, gathers_after_.at(positions[index])});
  prefetch(positions, index, Phase::forward_gather);
}

void StageRoutines::after_forward(int position) {
  if (!blocks_.find(step_.module_of[position], Phase::offload)) return;
  wait({host_stream});  // So at most two layers' activations are on the device.
  call(position, Phase::offload);
}

void StageRoutines::before_backward(const Positions& positions, int index) {
  prefetch(positions, index, Phase::reload);
  prefetch(positions, index, Phase::backward_gather);
}

bool StageRoutines::syncs_late(int position) const {
  return position == 0 && step_.shares_tied_weight && step_.chunk_of.back() > 0;
}

void StageRoutines::after_weight_gradient(int position, bool last) {
  // As in FSDP, one module's reduction ends before the next begins, which bounds their buffers.
  if (blocks_.has(Phase::reduce)) wait({reduce_stream});
  call(position, Phase::reduce);
  if (last && blocks_.stream_of(Phase::sync) != main_stream && !syncs_late(position))
    call(position, Phase::sync);
}

Routine StageRoutines::pass(const Action& action, bool edge) {
  constexpr std::array names{"forward", "backward", "input gradient", "weight gradient"};
  routine_.name = names.at(static_cast<std::size_t>(action.kind));
  routine_.passes = 1;
  Positions positions = of_chunk_.at(action.chunk);
  if (action.kind != Kind::forward) std::ranges::reverse(positions);
  const bool weights = action.kind == Kind::backward || action.kind == Kind::weight_gradient;
  for (int index = 0; index < length(positions); ++index) {
    const int position = positions[index];
    if (action.kind == Kind::forward) {
      before_forward(positions, index, edge);
      call(position, Phase::forward);
      after_forward(position);
    } else if (action.kind != Kind::weight_gradient) {
      before_backward(positions, index);
      call(position, Phase::input_gradient);
    }
    if (!weights) continue;
    call(position, Phase::weight_gradient);
    after_weight_gradient(position, edge);
  }
  if (weights && blocks_.has(Phase::reduce)) wait({reduce_stream});
  return std::exchange(routine_, {});
}

Routine StageRoutines::paired_passes(const Action& forward, bool first, const Action& backward,
                                     bool last) {
  routine_.name = "forward and backward";
  routine_.passes = 2;
  const Positions& ahead = of_chunk_.at(forward.chunk);
  Positions back = of_chunk_.at(backward.chunk);
  std::ranges::reverse(back);
  for (int index = 0; index < std::max(length(ahead), length(back)); ++index) {
    // A chunk that has run out pairs as a module with no tasks.
    const auto module = [&](const Positions& positions) {
      return index < length(positions) ? std::optional(step_.module_of[positions[index]])
                                       : std::nullopt;
    };
    if (module(ahead)) before_forward(ahead, index, first);
    routine_.calls.push_back({blocks_.pairing(module(ahead), module(back)),
                              module(ahead) ? ahead[index] : 0, module(back) ? back[index] : 0});
    wait({overlap_stream});
    if (module(back)) after_weight_gradient(back[index], last);
  }
  return std::exchange(routine_, {});
}

Routine StageRoutines::opening() {
  routine_.name = "gather weights";
  if (step_.publishes_first) {
    for (const int position : publish_order_) call(position, Phase::publish);
  }
  return std::exchange(routine_, {});
}

Routine StageRoutines::optimizer() {
  routine_.name = "optimizer";
  if (blocks_.stream_of(Phase::sync) != main_stream && syncs_late(held_.front()))
    call(0, Phase::sync);
  routine_.calls.push_back({blocks_.wait({{reduce_stream}, {send_stream}})});
  for (const Phase phase : {Phase::sync, Phase::tie, Phase::update, Phase::publish}) {
    if (blocks_.stream_of(phase) != main_stream) continue;
    for (const int position : held_) call(position, phase);
  }
  return std::exchange(routine_, {});
}

}  // namespace stepcast
