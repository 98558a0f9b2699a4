#include "workload/program/stage_routines.h"

#include <algorithm>
#include <set>
#include <utility>

namespace stepcast {

StageRoutines::StageRoutines(const Job& job, const TrainingStep& step, BlockLibrary& blocks,
                             int stage)
    : job_(job), step_(step), blocks_(blocks), held_(step.stage_positions[stage]) {
  for (const int position : held_) of_chunk_[step.chunk_of[position]].push_back(position);
  std::set<int> used;
  for (const Action& action : step.schedule.stages[stage]) {
    if (used.size() == of_chunk_.size()) break;
    if (!used.insert(action.chunk).second) continue;
    const Positions& positions = of_chunk_.at(action.chunk);
    for (const auto& entry : bucket_calls(positions, Phase::param_all_gather))
      gathers_.push_back(entry.second);
    syncs_.merge(bucket_calls(positions, Phase::sync));
  }
  int later = 0;
  for (int index = length(gathers_) - 1; index >= 0; --index) {
    gathers_after_[gathers_[index].position] = later;
    later += blocks.task_count(gathers_[index].block);
  }
}

/// Megatron splits a chunk into several buckets only with overlap, and only the first chunk, since
/// no other's collectives hold up the pipeline. From ZeRO 2 on, collectives that overlap go layer
/// by layer, as in FSDP.
StageRoutines::Positions StageRoutines::bucket_starts(const Positions& chunk, Phase phase) const {
  const bool overlaps = blocks_.stream_of(phase) != main_stream;
  if (!blocks_.merges(phase) || (overlaps && blocks_.has(Phase::reduce)))
    return {chunk.rbegin(), chunk.rend()};
  if (!overlaps || chunk.front() > 0) return {chunk.front()};
  // Buckets fill from the model's end, and each closes with the module that brings it to its size.
  Positions starts;
  std::int64_t filled = 0;
  for (int position = chunk.back(); position >= 0; --position) {
    filled += blocks_.state(step_.module_of[position]).trained_parameters;
    if (filled < job_.framework.bucket_size && position > (syncs_late(0) ? 1 : 0)) continue;
    starts.push_back(position);
    filled = 0;
  }
  return starts;
}

std::map<int, Call> StageRoutines::bucket_calls(const Positions& chunk, Phase phase) {
  std::map<int, Call> calls;
  if (!blocks_.has(phase)) return calls;
  const Positions starts = bucket_starts(chunk, phase);
  const auto modules = step_.module_of.begin();
  for (int index = length(starts) - 1; index >= 0; --index) {
    const int end = index > 0 ? starts[index - 1] : chunk.back() + 1;
    if (const auto block = blocks_.bucket(phase, {modules + starts[index], modules + end}))
      calls[starts[index]] = {*block, starts[index]};
  }
  return calls;
}

void StageRoutines::call(int position, Phase phase) {
  const std::optional<int> block = blocks_.find(step_.module_of[position], phase);
  if (!block) return;
  calls_.push_back({*block, position, 0, is_partner_});
  const int stream = blocks_.stream_of(phase);
  if (stream == main_stream) return;
  queued_.at(stream) +=
      static_cast<int>(std::ranges::count(blocks_.block(*block).tasks, stream, &Task::stream));
  queued_until_[{position, phase}] = queued_.at(stream);
}

void StageRoutines::wait(const Wait& until) { calls_.push_back({blocks_.wait({until})}); }

std::int64_t StageRoutines::gathered_parameters(int position) const {
  return blocks_.state(step_.module_of[position]).gathered_parameters;
}

void StageRoutines::prefetch(const Positions& positions, int index, Phase phase) {
  if (!blocks_.has(phase) && phase != Phase::reload) return;
  if (blocks_.stream_of(phase) == main_stream) return call(positions[index], phase);
  const int layers = job_.framework.prefetch_layers;
  std::int64_t room = phase == Phase::reload || layers == 0 ? 0 : job_.framework.fsdp_queue / 2;
  for (int ahead = index; ahead < length(positions) && (ahead <= index + layers || room > 0);
       ++ahead) {
    if (!queued_until_.contains({positions[ahead], phase})) call(positions[ahead], phase);
    if (ahead > index) room -= gathered_parameters(positions[ahead]);
  }
}

void StageRoutines::await(int position, Phase phase) {
  const auto until = queued_until_.find({position, phase});
  const int stream = blocks_.stream_of(phase);
  if (until != queued_until_.end()) wait({stream, queued_.at(stream) - until->second});
}

void StageRoutines::run_phase(const Positions& positions, int index, Phase phase, bool overlaps) {
  const int position = positions[index];
  switch (phase) {
    case Phase::forward_gather:
      if (overlaps && gathers_after_.contains(position))
        wait({gather_stream, gathers_after_.at(position)});
      [[fallthrough]];
    case Phase::backward_gather:
    case Phase::reload:
      prefetch(positions, index, phase);
      return await(position, phase);
    case Phase::reduce:
      return reduce_gradients(position, overlaps);
    case Phase::offload:
      // Waiting for the offload before keeps at most two layers' activations on the device.
      if (blocks_.find(step_.module_of[position], phase)) wait({host_stream});
      [[fallthrough]];
    default:
      return call(position, phase);
  }
}

bool StageRoutines::syncs_late(int position) const {
  return position == 0 && step_.shares_tied_weight && step_.chunk_of.back() > 0;
}

void StageRoutines::reduce_gradients(int position, bool last) {
  // As in FSDP, earlier reductions end before the next begins, which bounds their buffers. Only the
  // latest, as many as the queue holds, may go on.
  if (blocks_.has(Phase::reduce)) {
    int pending = 0;
    std::int64_t room = job_.framework.fsdp_queue;
    for (auto earlier = reduced_.rbegin();
         earlier != reduced_.rend() && (room -= gathered_parameters(*earlier)) > 0; ++earlier) {
      const std::optional<int> block = blocks_.find(step_.module_of[*earlier], Phase::reduce);
      if (block)
        pending += static_cast<int>(
            std::ranges::count(blocks_.block(*block).tasks, reduce_stream, &Task::stream));
    }
    wait({reduce_stream, pending});
    reduced_.push_back(position);
  }
  const int stream = blocks_.stream_of(Phase::sync);
  const bool syncs =
      last && stream != main_stream && !syncs_late(position) && syncs_.contains(position);
  if (syncs && stream == replica_stream)
    return calls_.push_back(
        {blocks_.reduce_and_sync(step_.module_of[position]), position, 0, is_partner_});
  call(position, Phase::reduce);
  if (syncs) calls_.push_back(syncs_.at(position));
}

Routine StageRoutines::pass(const Action& action, bool overlaps) {
  constexpr std::array names{"forward", "backward", "input gradient", "weight gradient"};
  Positions positions = of_chunk_.at(action.chunk);
  if (action.kind != Action::Kind::forward) std::ranges::reverse(positions);
  for (int index = 0; index < length(positions); ++index) {
    const bool joined =
        blocks_.find(step_.module_of[positions[index]], Phase::backward).has_value();
    for (const Phase phase : phases_of(action.kind, joined))
      run_phase(positions, index, phase, overlaps);
  }
  return finish(names.at(static_cast<std::size_t>(action.kind)), 1);
}

Routine StageRoutines::finish(std::string name, int passes) {
  if (!std::exchange(reduced_, {}).empty()) wait({reduce_stream});
  queued_until_.clear();
  return {std::move(name), std::exchange(calls_, {}), false, passes};
}

Routine StageRoutines::paired_passes(const Action& forward, bool first, const Action& backward,
                                     bool last) {
  const Positions& ahead = of_chunk_.at(forward.chunk);
  Positions back = of_chunk_.at(backward.chunk);
  std::ranges::reverse(back);
  for (int index = 0; index < std::max(length(ahead), length(back)); ++index) {
    // A chunk that has run out pairs as a module with no tasks.
    const auto module = [&](const Positions& positions) {
      return index < length(positions) ? std::optional(step_.module_of[positions[index]])
                                       : std::nullopt;
    };
    // Both passes start what they need before either waits, since they share the streams.
    if (module(ahead) && blocks_.stream_of(Phase::forward_gather) != main_stream)
      prefetch(ahead, index, Phase::forward_gather);
    is_partner_ = true;
    for (const Phase phase : {Phase::reload, Phase::backward_gather}) {
      if (module(back)) run_phase(back, index, phase, last);
    }
    is_partner_ = false;
    if (module(ahead)) run_phase(ahead, index, Phase::forward_gather, first);
    calls_.push_back({blocks_.pairing(module(ahead), module(back)),
                      module(ahead) ? ahead[index] : 0, module(back) ? back[index] : 0});
    wait({overlap_stream});
    if (module(ahead)) run_phase(ahead, index, Phase::offload, first);
    is_partner_ = true;
    if (module(back)) reduce_gradients(back[index], last);
    is_partner_ = false;
  }
  return finish("forward and backward", 2);
}

Routine StageRoutines::optimizer() {
  const auto call_all = [&](Phase phase) {
    for (const int position : held_) call(position, phase);
  };
  const int sync_stream = blocks_.stream_of(Phase::sync);
  if (sync_stream != main_stream && syncs_late(held_.front())) call(0, Phase::sync);
  calls_.push_back({blocks_.wait({{reduce_stream}, {send_stream}})});
  if (sync_stream == replica_stream) wait({replica_stream});
  for (const auto& entry : syncs_) {
    if (sync_stream == main_stream) calls_.push_back(entry.second);
  }
  call_all(Phase::embedding_grad_all_reduce);
  call_all(Phase::upcast);
  if (job_.framework.clips_gradients && blocks_.has(Phase::update)) {
    Bytes gradients;
    for (const int position : held_)
      gradients += blocks_.state(step_.module_of[position]).gradients;
    calls_.push_back({blocks_.clip(gradients), held_.front()});
  }
  call_all(Phase::update);
  if (!step_.gathers_weights_first) calls_.insert(calls_.end(), gathers_.begin(), gathers_.end());
  return {"optimizer", std::exchange(calls_, {})};
}

}  // namespace stepcast
