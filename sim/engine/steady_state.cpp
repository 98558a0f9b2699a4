#include "sim/engine/steady_state.h"

#include <algorithm>

namespace stepcast {
namespace {

constexpr int max_repeating_classes = 256;
/// A period may span several iterations.
constexpr int max_checkpoints = 16;
/// An iteration of an interleaved schedule is long, and the state may settle anywhere within it.
constexpr int max_checks_an_iteration = 8;
constexpr int min_steps_between_checks = 16;

}  // namespace

bool SteadyState::may_occur(const EngineState& state) {
  const auto is_in_order = [](const Stream& each) { return each.order == Stream::Order::in_order; };
  return length(state.ranks) <= max_repeating_classes && state.timelines.empty() &&
         state.ranks.front().hardware.blocks_by_micro_batch.empty() &&
         std::ranges::all_of(state.program.streams, is_in_order);
}

void SteadyState::check() {
  const Host& first = state_.ranks.front().host;
  const auto can_skip = [](const RankState& rank) { return rank.host.iterations_ahead() > 0; };
  if (!std::ranges::all_of(state_.ranks, can_skip)) {
    next_check_ =
        first.steps_done() + (can_skip(state_.ranks.front()) ? 1 : first.steps_to_next_loop());
    history_.clear();
    return;
  }
  // Checks fall on the same steps of each iteration, and grow rare if the state doesn't repeat.
  const std::int64_t body = first.steps_of_iteration();
  const std::int64_t parts =
      std::clamp<std::int64_t>(body / min_steps_between_checks, 1, max_checks_an_iteration);
  const int doublings = std::min(failed_checks_++ / (2 * max_checkpoints), 20);
  if (history_.empty()) first_check_ = first.steps_done();
  const auto schedule_next = [&] {
    const std::int64_t done = (first.steps_done() - first_check_) * parts / body;
    next_check_ = first_check_ + divide_up((done + (std::int64_t{1} << doublings)) * body, parts);
  };

  Checkpoint current = checkpoint();
  for (const Checkpoint& earlier : history_) {
    const int periods = repetitions(earlier, current);
    if (periods == 0) continue;
    jump(earlier, current, periods);
    history_.clear();
    failed_checks_ = 0;
    return schedule_next();
  }
  history_.push_front(std::move(current));
  if (length(history_) > max_checkpoints) history_.pop_back();
  schedule_next();
}

SteadyState::Checkpoint SteadyState::checkpoint() const {
  Checkpoint taken{Snapshot(state_.now)};
  Snapshot& snapshot = taken.snapshot;
  taken.ranks.reserve(state_.ranks.size());
  state_.events.for_each_timer([&](int timer, Duration time) {
    snapshot.add(timer);
    snapshot.add_time(time);
    if (timer < state_.first_rank_timer &&
        state_.streams[timer].status == StreamStatus::transferring)
      state_.network.add_to(snapshot, timer);
  });
  for (const RankState& rank : state_.ranks) {
    add_rank(rank, snapshot);
    taken.ranks.push_back({rank.host.iteration(), rank.host.waits(), state_.now - rank.host.clock(),
                           rank.account.by_category()});
  }
  for (const GroupState& group : state_.groups) group.rendezvous.add_to(snapshot);
  return taken;
}

void SteadyState::add_rank(const RankState& rank, Snapshot& snapshot) const {
  rank.host.add_to(snapshot);
  rank.queues.add_to(snapshot, rank.host.clock());
  snapshot.add(rank.compute_speed, rank.account.memory().current());
  snapshot.add_time(rank.account.charged_until());

  const FastForwardState& skipping = rank.fast_forward;
  snapshot.add(skipping.is_active, skipping.awaits_group, skipping.region);
  if (skipping.region != nullptr) {
    snapshot.add_time(skipping.start);
    snapshot.add(skipping.start - skipping.lead - rank.host.clock(), skipping.base_memory,
                 length(skipping.key.changes));
    for (const CacheKey::Change& change : skipping.key.changes)
      snapshot.add(change.time, change.background.code());
  }
  for (int index = 0; index < state_.streams_per_rank; ++index) {
    const StreamState& stream = state_.streams[rank.first_stream + index];
    if (stream.status == StreamStatus::idle) continue;
    snapshot.add(index, static_cast<int>(stream.status));
    if (stream.status == StreamStatus::awaiting_launch) continue;
    snapshot.add(stream.ticket.task);
    if (stream.status == StreamStatus::computing)
      snapshot.add(stream.progress.speed(), stream.progress.left(),
                   state_.now - stream.progress.since());
  }
  for (int slot = 0; slot < length(rank.calls_made); ++slot) {
    const int group = rank.hardware.groups[slot];
    if (group != FoldedGroups::no_group)
      snapshot.add(rank.calls_made[slot] - state_.groups[group].rendezvous.next_number());
  }
}

int SteadyState::repetitions(const Checkpoint& before, const Checkpoint& after) const {
  if (!after.snapshot.repeats(before.snapshot)) return 0;
  int periods = INT_MAX;
  for (const RankState& rank : state_.ranks) {
    const RankProgress& from = before.ranks[rank.id];
    const RankProgress& to = after.ranks[rank.id];
    const bool is_ahead = to.lead > from.lead && to.host_waits == from.host_waits;
    if (to.iteration <= from.iteration || (to.lead != from.lead && !is_ahead)) return 0;
    periods = std::min(periods, rank.host.iterations_ahead() / (to.iteration - from.iteration));
  }
  return periods;
}

void SteadyState::jump(const Checkpoint& before, const Checkpoint& after, int periods) {
  const Duration time = (after.snapshot.now() - before.snapshot.now()) * periods;
  skipped_ += time;
  for (RankState& rank : state_.ranks) {
    const RankProgress& from = before.ranks[rank.id];
    const RankProgress& to = after.ranks[rank.id];
    const Duration gained = (to.lead - from.lead) * periods;
    rank.host.skip((to.iteration - from.iteration) * periods, gained);
    rank.queues.launch_earlier(gained);
    rank.fast_forward.lead += gained;
    rank.account.repeat(from.times, periods, time);
  }
}

}  // namespace stepcast
