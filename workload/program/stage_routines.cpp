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
    for (const auto& entry : bucket_calls(positions, Phase::param_all_gather))
      publishes_.push_back(entry.second);
    syncs_.merge(bucket_calls(positions, Phase::sync));
  }
  int later = 0;
  for (int index = length(publishes_) - 1; index >= 0; --index) {
    gathers_after_[publishes_[index].position] = later;
    later += blocks.task_count(publishes_[index].block);
  }
}

/// Megatron cuts only the first chunk by size, since no other's collectives hold up the pipeline,
/// and none without overlap. From ZeRO 2 on, what overlaps goes by layer, as in FSDP.
std::vector<Bucket> StageRoutines::buckets_of(const Positions& chunk, Phase phase) const {
  const bool overlaps = blocks_.stream_of(phase) != main_stream;
  const Bucket all{chunk.front(), chunk.back()};
  if (job_.framework.bucketing == Bucketing::by_layer || !job_.conventions.groups_operators ||
      (overlaps && blocks_.has(Phase::reduce)))
    return fill_buckets(step_, all, 0);
  if (!overlaps || all.first > 0) return {all};
  const int apart = syncs_late(0) ? 1 : 0;
  std::vector<Bucket> buckets = fill_buckets(step_, {apart, all.last}, job_.framework.bucket_size);
  if (apart > 0) buckets.push_back({0, 0});
  return buckets;
}

StageRoutines::BucketCalls StageRoutines::bucket_calls(const Positions& chunk, Phase phase) {
  BucketCalls calls;
  if (!blocks_.has(phase)) return calls;
  const auto modules = step_.module_of.begin();
  for (const auto [first, last] : buckets_of(chunk, phase)) {
    if (const auto block = blocks_.bucket(phase, {modules + first, modules + last + 1}))
      calls[first] = {*block, first};
  }
  return calls;
}

Bytes StageRoutines::own_gradients() const {
  std::map<ModuleKind, int> copies;
  for (const int position : held_) ++copies[step_.module_of[position]];
  Bytes sum;
  for (const auto& [module, count] : copies) {
    const Graph& graph = (*step_.modules)[module];
    for (const Parameter& parameter : graph.parameters) {
      if (parameter.update >= 0)
        sum += graph.local_bytes(graph.ops[parameter.update].inputs.front()) * count;
    }
  }
  return sum;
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
  if (first && step_.publishes_first && gathers_after_.contains(positions[index]))
    wait({gather_stream, gathers_after_.at(positions[index])});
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
  const int stream = blocks_.stream_of(Phase::sync);
  const bool syncs =
      last && stream != main_stream && !syncs_late(position) && syncs_.contains(position);
  if (syncs && stream == replica_stream)
    return routine_.calls.push_back({blocks_.reduce_and_sync(step_.module_of[position]), position});
  call(position, Phase::reduce);
  if (syncs) routine_.calls.push_back(syncs_.at(position));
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
    const bool is_joined =
        action.kind == Kind::backward && blocks_.find(step_.module_of[position], Phase::backward);
    if (action.kind == Kind::forward) {
      before_forward(positions, index, edge);
      call(position, Phase::forward);
      after_forward(position);
    } else if (action.kind != Kind::weight_gradient) {
      before_backward(positions, index);
      call(position, is_joined ? Phase::backward : Phase::input_gradient);
    }
    if (!weights) continue;
    if (!is_joined) call(position, Phase::weight_gradient);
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
  if (step_.publishes_first) routine_.calls = publishes_;
  return std::exchange(routine_, {});
}

Routine StageRoutines::optimizer() {
  routine_.name = "optimizer";
  std::vector<Call>& calls = routine_.calls;
  const auto call_all = [&](Phase phase) {
    for (const int position : held_) call(position, phase);
  };
  const int sync_stream = blocks_.stream_of(Phase::sync);
  if (sync_stream != main_stream && syncs_late(held_.front())) call(0, Phase::sync);
  calls.push_back({blocks_.wait({{reduce_stream}, {send_stream}})});
  if (sync_stream == replica_stream) wait({replica_stream});
  for (const auto& entry : syncs_) {
    if (sync_stream == main_stream) calls.push_back(entry.second);
  }
  call_all(Phase::embedding_grad_all_reduce);
  call_all(Phase::upcast);
  if (job_.framework.clips_gradients && blocks_.has(Phase::update) &&
      !job_.conventions.plain_update)
    calls.push_back({blocks_.clip(own_gradients()), held_.front()});
  call_all(Phase::update);
  if (!step_.publishes_first) calls.insert(calls.end(), publishes_.begin(), publishes_.end());
  return std::exchange(routine_, {});
}

}  // namespace stepcast
