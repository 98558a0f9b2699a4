#include "sim/engine/stretches.h"

#include <algorithm>
#include <bit>
#include <boost/container_hash/hash.hpp>

namespace stepcast {
namespace {

/// Appends what decides how long a call takes. Links count by their place in `links`, so that the
/// same call on another rank's links gives the same numbers.
void add_legs(const std::vector<Leg>& legs, std::vector<int>& links,
              std::vector<std::int64_t>& numbers) {
  numbers.push_back(length(legs));
  for (const Leg& leg : legs) {
    numbers.insert(numbers.end(), {leg.latency.count(), length(leg.times)});
    for (int flow = 0; flow < length(leg.times); ++flow) {
      const std::vector<Load>& loads = (*leg.flows)[flow].loads;
      numbers.insert(numbers.end(), {leg.times[flow].count(), length(loads)});
      for (const Load& load : loads) {
        const auto place = std::ranges::find(links, load.link) - links.begin();
        if (place == length(links)) links.push_back(load.link);
        numbers.insert(numbers.end(), {place, load.share});
      }
    }
  }
}

/// The streams of the tasks that the main stream's last one doesn't wait for, even through others.
StreamSet streams_left_running(const Block& block) {
  std::vector<bool> is_awaited(block.tasks.size());
  StreamSet awaited = stream_bit(main_stream);
  StreamSet left = 0;
  for (int index = length(block.tasks) - 1; index >= 0; --index) {
    const Task& task = block.tasks[index];
    if (is_awaited[index]) awaited |= stream_bit(task.stream);
    if ((awaited & stream_bit(task.stream)) == 0) {
      left |= stream_bit(task.stream);
      continue;
    }
    for (const int earlier : task.after) is_awaited[earlier] = true;
  }
  return left;
}

}  // namespace

std::size_t StretchRuns::Hash::operator()(const Circumstances& circumstances) const {
  auto hash = static_cast<std::size_t>(circumstances.lead.count());
  for (const Circumstances::Change& change : circumstances.changes)
    boost::hash_combine(hash, change.time.count() + static_cast<int>(change.background.doing));
  return hash;
}

Stretches::Stretches(const Program& program, const FoldedGroups& folded, int ranks)
    : program_(program), folded_(folded), by_rank_(ranks) {
  for (const Block& block : program.blocks) add_traits(block);
}

void Stretches::add_traits(const Block& block) {
  BlockTraits& traits = traits_.emplace_back();
  for (int index = 0; index < length(block.tasks); ++index) {
    const Task& task = block.tasks[index];
    const Stream& stream = program_.streams[task.stream];
    traits.streams |= stream_bit(task.stream);
    if (stream.order != Stream::Order::in_order ||
        std::ranges::any_of(task.after, [&](int other) { return other >= index; }))
      traits.is_plain = false;
    if (const auto* call = std::get_if<Communication>(&task.work)) {
      if (call->kind == CollectiveKind::send || call->turn != Communication::no_turn)
        traits.is_plain = false;
      streams_of_slot_.resize(std::max(length(streams_of_slot_), call->slot + 1));
      streams_of_slot_[call->slot] |= stream_bit(task.stream);
    } else if (stream.role == Stream::Role::device &&
               !std::holds_alternative<HostCopy>(std::get<Kernel>(task.work))) {
      kernel_streams_ |= stream_bit(task.stream);
    }
  }
  traits.can_begin = traits.is_plain && !block.tasks.empty();
  if (traits.is_plain) traits.left_running = streams_left_running(block);
}

int Stretches::calls_until_drained(std::span<const Call> calls) const {
  StreamSet running = 0;
  for (int count = 1; const Call& call : calls) {
    if (!traits_[call.block].is_plain) break;
    for (const Wait& wait : program_.blocks[call.block].waits) {
      if (wait.leave == 0) running &= ~stream_bit(wait.stream);
    }
    running |= traits_[call.block].left_running;
    if (running == 0) return count;
    ++count;
  }
  return 0;
}

StreamSet Stretches::rivals_of(const FoldedGroup& group, const Hardware& hardware) const {
  StreamSet rivals = 0;
  for (int slot = 0; slot < std::min(length(hardware.groups), length(streams_of_slot_)); ++slot) {
    if (std::ranges::binary_search(group.rivals, hardware.groups[slot]))
      rivals |= streams_of_slot_[slot];
  }
  return rivals;
}

[[gnu::noinline]] Stretch Stretches::describe(const Hardware& hardware,
                                              std::span<const Call> calls) {
  Stretch stretch{calls.first(calls_until_drained(calls)), kernel_streams_};
  std::vector<std::int64_t> numbers{std::bit_cast<std::int64_t>(hardware.slowness)};
  std::vector<int> links;
  for (const Call& call : stretch.calls) {
    numbers.push_back(call.block);
    stretch.conflicts |= traits_[call.block].streams;
    for (const Wait& wait : program_.blocks[call.block].waits)
      stretch.conflicts |= stream_bit(wait.stream);
    for (const CompiledTask& task : hardware.blocks[call.block].tasks) {
      ++stretch.launches;
      if (task.call == nullptr) continue;
      const FoldedGroup& group = folded_.groups[hardware.groups[task.call->slot]];
      if (!group.is_private) return {};
      stretch.conflicts |= rivals_of(group, hardware);
      add_legs(group.itinerary_of(*task.call).legs, links, numbers);
    }
  }
  if (!stretch.calls.empty()) stretch.runs = &runs_[hardware.blocks.data()][numbers];
  return stretch;
}

}  // namespace stepcast
