#include "sim/engine/region_finder.h"

#include <algorithm>
#include <bit>

namespace stepcast {
namespace {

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

/// All that decides how long a region's tasks take. Links and collectives are numbered as they
/// appear, so that the same calls on another rank's links have the same signature.
struct RegionFinder::Signature {
  std::vector<std::int64_t> words;
  std::vector<int> links;
  std::vector<const TimedCollective*> collectives;

  /// Returns whether the item is new.
  template <class Item>
  bool add_number(std::vector<Item>& known, Item item) {
    words.push_back(std::ranges::find(known, item) - known.begin());
    if (words.back() < length(known)) return false;
    known.push_back(item);
    return true;
  }

  void add(const FoldedGroup& group, const TimedCollective& collective) {
    if (!add_number(collectives, &collective)) return;
    words.insert(words.end(), {length(group.classes), group.is_paced_by_nics ? 1 : 0,
                               length(collective.phases)});
    for (const TimedPhase& phase : collective.phases) {
      words.insert(words.end(), {phase.latency.count(), length(phase.times)});
      for (int flow = 0; flow < length(phase.times); ++flow) {
        const std::vector<LinkLoad>& loads = (*phase.flows)[flow].loads;
        words.insert(words.end(), {phase.times[flow].count(), length(loads)});
        for (const LinkLoad& load : loads) {
          add_number(links, load.link);
          words.push_back(load.share);
        }
      }
    }
  }
};

RegionFinder::RegionFinder(const Program& program, const FoldedGroups& folded,
                           std::span<const RankHardware> hardware)
    : program_(program), folded_(folded), hardware_(hardware), by_rank_(hardware.size()) {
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
  traits.left_running =
      traits.is_cacheable ? streams_left_running(block) : traits.streams & ~stream_bit(main_stream);
  for (const Wait& wait : block.waits) {
    if (wait.max_pending == 0) traits.waits_for |= stream_bit(wait.stream);
  }
}

int RegionFinder::calls_until_drained(std::span<const Call> calls) const {
  StreamSet running = 0;
  for (int count = 1; const Call& call : calls) {
    if (!traits_[call.block].is_cacheable) break;
    running = running_at(call.block, running) | traits_[call.block].left_running;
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

const FoldedGroup* RegionFinder::joint_group(const RankHardware& hardware,
                                             std::span<const Call> calls) const {
  const FoldedGroup* largest = nullptr;
  for (const Call& call : calls) {
    for (const CompiledTask& task : hardware.blocks[call.block].tasks) {
      if (task.call == nullptr) continue;
      const FoldedGroup& group = folded_.groups[hardware.groups[task.call->slot]];
      if (length(group.classes) > (largest != nullptr ? length(largest->classes) : 1))
        largest = &group;
    }
  }
  return largest;
}

bool RegionFinder::add_member(const RankHardware& hardware, CachedRegion& region,
                              Signature& signature) const {
  signature.words.insert(signature.words.end(),
                         {std::bit_cast<std::intptr_t>(hardware.blocks.data()),
                          std::bit_cast<std::int64_t>(hardware.slowness)});
  for (const Call& call : region.calls) {
    signature.words.push_back(call.block);
    for (const CompiledTask& task : hardware.blocks[call.block].tasks) {
      if (task.call == nullptr) continue;
      const FoldedGroup& group = folded_.groups[hardware.groups[task.call->slot]];
      if (!group.is_private ||
          (length(group.classes) > 1 && !std::ranges::includes(region.members, group.classes)))
        return false;
      region.conflicts |= contending_streams(group, hardware);
      signature.add(group, group.collective_of(*task.call));
    }
  }
  return true;
}

[[gnu::noinline]] CachedRegion RegionFinder::analyse(int rank, const RankHardware& hardware,
                                                     std::span<const Call> calls) {
  CachedRegion region{calls.first(calls_until_drained(calls)), kernel_streams_};
  if (region.calls.empty()) return {};
  const FoldedGroup* joint = joint_group(hardware, region.calls);
  if (joint != nullptr) {
    // The other members' blocks would depend on their own micro-batches.
    if (!joint->is_private || !hardware.blocks_by_micro_batch.empty()) return {};
    region.members = joint->classes;
  }
  if (joint != nullptr && region.members.front() != rank) {
    const int first = region.members.front();
    const CachedRegion* shared = joint_group(hardware_[first], region.calls) == joint
                                     ? find(first, hardware_[first], calls)
                                     : nullptr;
    return shared != nullptr ? *shared : CachedRegion();
  }
  for (const Call& call : region.calls) {
    region.conflicts |= traits_[call.block].streams;
    for (const Wait& wait : program_.blocks[call.block].waits)
      region.conflicts |= stream_bit(wait.stream);
    const std::vector<CompiledTask>& tasks = hardware.blocks[call.block].tasks;
    if (&call == calls.data()) region.first_launch = tasks.front().launched_after;
    if (!tasks.empty()) region.launches += tasks.back().launched_after;
  }
  Signature signature;
  if (joint == nullptr) {
    if (!add_member(hardware, region, signature)) return {};
    region.cache = &caches_[std::move(signature.words)];
    return region;
  }
  for (const int member : region.members) {
    if (!add_member(hardware_[member], region, signature)) return {};
  }
  region.group_cache = &group_caches_[std::move(signature.words)];
  ++region.group_cache->groups;
  return region;
}

}  // namespace stepcast
