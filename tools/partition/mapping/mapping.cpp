#include "tools/partition/mapping/mapping.h"

#include <limits>

#include "core/parallel.h"
#include "tools/partition/mapping/annealing.h"

namespace stepcast::partition {
namespace {

/// The annealing runs and their lengths, for a thorough search and for a quick one.
constexpr int thorough_runs = 8;
constexpr int thorough_swaps_per_rank = 10'000;
constexpr int quick_runs = 2;
constexpr int quick_swaps_per_rank = 2000;
/// A hot run forgets its starting mapping, and a warm one keeps its coarse structure.
constexpr double hot = 1;
constexpr double warm = 0.1;

/// Branch and bound gives up after evaluating so many links, which takes a few tenths of a second.
constexpr std::int64_t proof_work = 100'000'000;
constexpr int max_proved_devices = 64;
/// Times whose relative difference is smaller count as equal.
constexpr double noise = 1e-9;

/// Places rank after rank. A rank that has no device yet is given the best links that it could get.
class BranchAndBound {
 public:
  BranchAndBound(const Traffic& traffic, const DeviceSpeeds& speeds, Mapping best)
      : traffic_(traffic),
        speeds_(speeds),
        best_(std::move(best)),
        best_cost_(mapping_cost(traffic, speeds, best_).slowest),
        min_slowness_(std::ranges::min(speeds.slowness)),
        quickest_(speeds.devices, std::numeric_limits<double>::infinity()),
        is_taken_(speeds.devices) {
    for (int from = 0; from < speeds.devices; ++from) {
      for (int to = 0; to < speeds.devices; ++to) {
        if (from == to) continue;
        for (const int end : {from, to})
          quickest_[end] = std::min(quickest_[end], speeds.between(from, to));
      }
    }
    quickest_of_all_ = std::ranges::min(quickest_);
  }

  /// Whether the best mapping is as quick as if every link were the quickest.
  bool is_unbeatable() { return bound() >= best_cost_ * (1 - noise); }

  /// Returns whether the search was complete.
  bool search(Clock::time_point deadline) {
    deadline_ = deadline;
    for (int device = 0; device < speeds_.devices; ++device) {
      int twin = device - 1;
      while (twin >= 0 && !are_interchangeable(twin, device)) --twin;
      earlier_twins_.push_back(twin);
    }
    place_next();
    return work_ >= 0;
  }

  [[nodiscard]] const Mapping& best() const { return best_; }

 private:
  /// Whether exchanging the two devices changes no time.
  [[nodiscard]] bool are_interchangeable(int one, int two) const {
    for (int other = 0; other < speeds_.devices; ++other) {
      if (other != one && other != two &&
          (speeds_.between(one, other) != speeds_.between(two, other) ||
           speeds_.between(other, one) != speeds_.between(other, two)))
        return false;
    }
    return speeds_.slowness[one] == speeds_.slowness[two] &&
           speeds_.between(one, two) == speeds_.between(two, one);
  }

  double bound() {
    const int placed = length(mapping_);
    const auto between = [&](Rank from, Rank to) {
      if (from >= placed && to >= placed) return quickest_of_all_;
      if (from >= placed || to >= placed) return quickest_[mapping_[std::min(from, to)]];
      return speeds_.between(mapping_[from], mapping_[to]);
    };
    const auto slowness = [&](Rank rank) {
      return rank < placed ? speeds_.slowness[mapping_[rank]] : min_slowness_;
    };
    work_ -= length(traffic_.transfers) + 2 * length(best_) + 16;
    return mapping_cost(traffic_, between, slowness, costs_).slowest;
  }

  void place_next() {
    const double slowest = bound();
    if (slowest >= best_cost_ * (1 - noise)) return;
    if (mapping_.size() == best_.size()) {
      best_cost_ = slowest;
      best_ = mapping_;
      return;
    }
    if (Clock::now() > deadline_) work_ = -1;
    for (int device = 0; device < speeds_.devices && work_ >= 0; ++device) {
      const int twin = earlier_twins_[device];
      if (is_taken_[device] || (twin >= 0 && !is_taken_[twin])) continue;
      is_taken_[device] = true;
      mapping_.push_back(device);
      place_next();
      mapping_.pop_back();
      is_taken_[device] = false;
    }
  }

  const Traffic& traffic_;
  const DeviceSpeeds& speeds_;
  Mapping best_;
  double best_cost_;
  double min_slowness_;
  /// By device: the seconds a byte of its quickest link.
  std::vector<double> quickest_;
  double quickest_of_all_ = 0;
  std::vector<int> earlier_twins_;
  std::vector<bool> is_taken_;
  Mapping mapping_;
  std::vector<double> costs_;
  std::int64_t work_ = proof_work;
  Clock::time_point deadline_;
};

void sort_by_cost(const Traffic& traffic, const DeviceSpeeds& speeds, std::vector<Mapping>& all) {
  const auto cost = [&](const Mapping& each) { return mapping_cost(traffic, speeds, each); };
  std::ranges::stable_sort(all, {}, cost);
  const auto repeats = std::ranges::unique(all, {}, cost);
  all.erase(repeats.begin(), repeats.end());
}

}  // namespace

Mappings map_ranks(const Traffic& traffic, const DeviceSpeeds& speeds,
                   const std::vector<Mapping>& starts, const MapOptions& options) {
  if (speeds.is_uniform()) return {{starts.front()}, true};
  const Clock::time_point deadline = Clock::now() + options.time_limit;
  const Nearest nearest = nearest_devices(speeds);
  const int runs = options.is_thorough ? thorough_runs : quick_runs;
  const std::int64_t swaps =
      std::int64_t{options.is_thorough ? thorough_swaps_per_rank : quick_swaps_per_rank} *
      traffic.mesh.ranks();
  Mappings mappings{std::vector<Mapping>(runs)};
  const auto run = [&](int index) {
    // The runs try each start, hot and warm, with squares and with fourth powers.
    mappings.found[index] =
        anneal(traffic, speeds, nearest,
               {starts[index % length(starts)], static_cast<std::uint64_t>(index),
                index < 4 ? 1 : 2, index / 2 % 2 == 0 ? hot : warm, swaps, deadline});
  };
  for_each_index(runs, run, options.jobs);
  sort_by_cost(traffic, speeds, mappings.found);

  if (options.is_thorough) {
    BranchAndBound proof(traffic, speeds, mappings.found.front());
    mappings.is_exact =
        proof.is_unbeatable() || (speeds.devices <= max_proved_devices && proof.search(deadline));
    mappings.found.push_back(proof.best());
    sort_by_cost(traffic, speeds, mappings.found);
  }
  mappings.time_taken = Clock::now() - deadline + options.time_limit;
  return mappings;
}

}  // namespace stepcast::partition
