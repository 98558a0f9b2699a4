#include "collectives/chunks.h"

#include <boost/range/iterator_range.hpp>
#include <deque>
#include <map>

#include "core/integers.h"

namespace stepcast {
namespace {

struct LegTime {
  int dimension = 0;
  /// With the links to itself, and the part of that for which it needs them.
  double alone = 0;
  double on_links = 0;
};

double pipelined_seconds(const std::vector<LegTime>& legs, int chunks, int active) {
  struct Chunk {
    int leg = 0;
    double left = 0;
  };
  std::map<int, std::deque<Chunk>> queues;
  queues[legs.front().dimension].assign(chunks, {0, legs.front().alone});
  const auto running = [&](std::deque<Chunk>& queue) {
    return boost::make_iterator_range(queue.begin(),
                                      queue.begin() + std::min(length(queue), active));
  };
  const auto stretch = [&](std::deque<Chunk>& queue) {
    double load = 0;
    for (const Chunk& chunk : running(queue))
      load += legs[chunk.leg].on_links / std::max(legs[chunk.leg].alone, 1e-18);
    return std::max(1.0, load);
  };
  double now = 0;
  for (int unfinished = chunks; unfinished > 0;) {
    double next = HUGE_VAL;
    for (auto& [dimension, queue] : queues) {
      const double factor = stretch(queue);
      for (const Chunk& chunk : running(queue)) next = std::min(next, chunk.left * factor);
    }
    now += next;
    std::vector<int> next_legs;
    for (auto& [dimension, queue] : queues) {
      const double done = next / stretch(queue);
      for (Chunk& chunk : running(queue)) {
        chunk.left = chunk.left - done <= 1e-9 * done ? -1 : chunk.left - done;
        if (chunk.left < 0) next_legs.push_back(chunk.leg + 1);
      }
      std::erase_if(queue, [](const Chunk& chunk) { return chunk.left < 0; });
    }
    for (const int leg : next_legs) {
      if (leg == length(legs)) {
        --unfinished;
      } else {
        queues[legs[leg].dimension].push_back({leg, legs[leg].alone});
      }
    }
  }
  return now;
}

}  // namespace

Plan in_chunks(const Plan& plan, const std::vector<ChunkLeg>& legs, Bytes bytes, int chunks,
               int active) {
  std::vector<LegTime> times;
  // By link: its time for each byte of the collective, and its traffic.
  std::map<int, std::pair<double, double>> loads;
  for (int index = 0; index < length(plan.phases); ++index) {
    if (length(times) < length(legs) && legs[times.size()].first_phase == index)
      times.push_back({legs[times.size()].dimension});
    const PlanPhase& phase = plan.phases[index];
    const std::vector<LinkShare>& busy = phase.busy.front();
    const double transfer = phase.transfer_seconds(bytes) / chunks;
    times.back().alone += in_seconds(phase.latency) + transfer;
    if (!busy.empty()) times.back().on_links += transfer;
    for (int link = 0; link < length(busy); ++link) {
      loads[busy[link].link].first += busy[link].share * phase.seconds_per_byte;
      loads[busy[link].link].second += phase.volume.front()[link];
    }
  }
  PlanPhase whole{.busy = {{}}, .volume = {{}}};
  for (const auto& [link, load] : loads)
    whole.seconds_per_byte = std::max(whole.seconds_per_byte, load.first);
  for (const auto& [link, load] : loads) {
    whole.busy.front().push_back({link, load.first / whole.seconds_per_byte});
    whole.volume.front().push_back(load.second);
  }
  whole.wire_seconds_per_byte = whole.seconds_per_byte;
  whole.latency = from_seconds(
      std::max(0.0, pipelined_seconds(times, chunks, active) - whole.transfer_seconds(bytes)));
  return {{whole}};
}

}  // namespace stepcast
