#include "collectives/chunks.h"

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

/// The chunks in one dimension, of which the first `active` run.
class ChunkQueue {
 public:
  ChunkQueue(const std::vector<LegTime>& legs, int active) : legs_(legs), active_(active) {}

  void add(int leg) { chunks_.push_back({leg, legs_[leg].alone}); }

  [[nodiscard]] double until_one_ends() const {
    double least = HUGE_VAL;
    for (int index = 0; index < running(); ++index) least = std::min(least, chunks_[index].left);
    return least * stretch();
  }

  /// Adds the legs that end in that time to `ended`.
  void advance(double seconds, std::vector<int>& ended) {
    const double done = seconds / stretch();
    for (int index = running() - 1; index >= 0; --index) {
      chunks_[index].left -= done;
      if (chunks_[index].left > 1e-9 * done) continue;
      ended.push_back(chunks_[index].leg);
      chunks_.erase(chunks_.begin() + index);
    }
  }

 private:
  struct Chunk {
    int leg = 0;
    double left = 0;
  };

  [[nodiscard]] int running() const { return std::min(length(chunks_), active_); }
  /// How much slower they all run for sharing the links.
  [[nodiscard]] double stretch() const {
    double load = 0;
    for (int index = 0; index < running(); ++index) {
      const LegTime& leg = legs_[chunks_[index].leg];
      load += leg.on_links / std::max(leg.alone, 1e-18);
    }
    return std::max(1.0, load);
  }

  const std::vector<LegTime>& legs_;
  int active_;
  std::deque<Chunk> chunks_;
};

double pipelined_seconds(const std::vector<LegTime>& legs, int chunks, int active) {
  std::map<int, ChunkQueue> queues;
  const auto begin = [&](int leg) {
    queues.try_emplace(legs[leg].dimension, legs, active).first->second.add(leg);
  };
  for (int chunk = 0; chunk < chunks; ++chunk) begin(0);
  double now = 0;
  for (int unfinished = chunks * length(legs); unfinished > 0;) {
    double next = HUGE_VAL;
    for (const auto& [dimension, queue] : queues) next = std::min(next, queue.until_one_ends());
    now += next;
    std::vector<int> ended;
    for (auto& [dimension, queue] : queues) queue.advance(next, ended);
    unfinished -= length(ended);
    for (const int leg : ended) {
      if (leg + 1 < length(legs)) begin(leg + 1);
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
