#include "sim/engine/region_finder.h"

#include <algorithm>
#include <bit>

namespace stepcast {
namespace {

/// Appends what decides how long a call takes. Links are numbered by their index in `links`, so
/// that the same call on another rank's links has the same signature.
void add_signature(const std::vector<TimedPhase>& phases, std::vector<int>& links,
                   std::vector<std::int64_t>& signature) {
  signature.push_back(length(phases));
  for (const TimedPhase& phase : phases) {
    signature.insert(signature.end(), {phase.latency.count(), length(phase.times)});
    for (int flow = 0; flow < length(phase.times); ++flow) {
      const std::vector<LinkLoad>& loads = (*phase.flows)[flow].loads;
      signature.insert(signature.end(), {phase.times[flow].count(), length(loads)});
      for (const LinkLoad& load : loads) {
        const auto index = std::ranges::find(links, load.link) - links.begin();
        if (index == length(links)) links.push_back(load.link);
        signature.insert(signature.end(), {index, load.share});
      }
    }
  }
}

/// The streams of the tasks that the main stream's last task doesn't wait for, even indirectly.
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

RegionFinder::RegionFinder(const Program& program, const FoldedGroups& folded, int ranks)
    : program_(program), folded_(folded), by_rank_(ranks) {
  for (const Block& block : program.blocks) add_traits(block);
}

void RegionFinder::add_traits(const Block& block) {
  BlockTraits& traits = traits_.emplace_back();
  for (int index = 0; index < length(block.tasks); ++index) {
    const Task& task = block.tasks[index];
    const Stream& stream = program_.streams[task.stream];
    traits.streams |= stream_bit(task.stream);
    if (stream.order != Stream::Order::in_order ||
        std::ranges::any_of(task.after, [&](int other) { return other >= index; }))
      traits.is_cacheable = false;
    if (const auto* call = std::get_if<Communication>(&task.work)) {
      if (call->kind == CollectiveKind::send ||
          call->sequence_number != Communication::no_sequence_number)
        traits.is_cacheable = false;
      streams_of_slot_.resize(std::max(length(streams_of_slot_), call->slot + 1));
      streams_of_slot_[call->slot] |= stream_bit(task.stream);
    } else if (stream.role == Stream::Role::device &&
               !std::holds_alternative<HostCopy>(std::get<Kernel>(task.work))) {
      kernel_streams_ |= stream_bit(task.stream);
    }
  }
  traits.can_begin = traits.is_cacheable && !block.tasks.empty();
  if (traits.is_cacheable) traits.left_running = streams_left_running(block);
}

int RegionFinder::calls_until_drained(std::span<const Call> calls) const {
  StreamSet running = 0;
  for (int count = 1; const Call& call : calls) {
    if (!traits_[call.block].is_cacheable) break;
    for (const Wait& wait : program_.blocks[call.block].waits) {
      if (wait.max_pending == 0) running &= ~stream_bit(wait.stream);
    }
    running |= traits_[call.block].left_running;
    if (running == 0) return count;
    ++count;
  }
  return 0;
}

StreamSet RegionFinder::contending_streams(const FoldedGroup& group,
                                           const RankHardware& hardware) const {
  StreamSet contenders = 0;
  for (int slot = 0; slot < std::min(length(hardware.groups), length(streams_of_slot_)); ++slot) {
    if (std::ranges::binary_search(group.contenders, hardware.groups[slot]))
      contenders |= streams_of_slot_[slot];
  }
  return contenders;
}

[[gnu::noinline]] CachedRegion RegionFinder::analyse(const RankHardware& hardware,
                                                     std::span<const Call> calls) {
  CachedRegion region{calls.first(calls_until_drained(calls)), kernel_streams_};
  std::vector<std::int64_t> signature{std::bit_cast<std::int64_t>(hardware.slowness)};
  std::vector<int> links;
  for (const Call& call : region.calls) {
    signature.push_back(call.block);
    region.conflicts |= traits_[call.block].streams;
    for (const Wait& wait : program_.blocks[call.block].waits)
      region.conflicts |= stream_bit(wait.stream);
    const std::vector<CompiledTask>& tasks = hardware.blocks[call.block].tasks;
    if (&call == calls.data()) region.first_launch = tasks.front().launched_after;
    if (!tasks.empty()) region.launches += tasks.back().launched_after;
    for (const CompiledTask& task : tasks) {
      if (task.call == nullptr) continue;
      const FoldedGroup& group = folded_.groups[hardware.groups[task.call->slot]];
      if (!group.is_private) return {};
      region.conflicts |= contending_streams(group, hardware);
      add_signature(group.collective_of(*task.call).phases, links, signature);
    }
  }
  if (!region.calls.empty()) region.cache = &caches_[hardware.blocks.data()][signature];
  return region;
}

}  // namespace stepcast
