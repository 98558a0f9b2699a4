#include "tools/partition/mapping/annealing.h"

#include <cmath>
#include <numeric>
#include <ranges>

#include "topology/router.h"

namespace stepcast::partition {
namespace {

constexpr int no_rank = -1;
constexpr int temperature_steps = 100;
constexpr double last_temperature = 0.002;
/// One move in so many is a reversal, and as many exchange two blocks.
constexpr int large_move_period = 32;
constexpr int max_reversal = 64;

class Annealer {
 public:
  Annealer(const Traffic& traffic, const DeviceSpeeds& speeds, const Nearest& nearest,
           const AnnealingRun& run)
      : traffic_(traffic),
        speeds_(speeds),
        nearest_(nearest),
        run_(run),
        ranks_(length(run.start)),
        partners_(ranks_),
        best_(run.start),
        best_cost_(mapping_cost(traffic, speeds, run.start)) {
    for (const auto& [from, to, bytes] : traffic.transfers) connect(from, to, bytes);
    for (const auto& [members, bytes] : traffic.rings) {
      for (int place = 0; place < length(members); ++place)
        connect(members[place], members[(place + 1) % length(members)], bytes);
    }
    block_sizes_.push_back(speeds.domain_size);
    for (Axis axis = 0; axis < traffic.mesh.axis_count(); ++axis)
      block_sizes_.push_back(traffic.mesh.stride(axis));
    std::erase_if(block_sizes_, [&](int size) { return size < 2 || 2 * size > ranks_; });
  }

  Mapping run() && {
    go_to(run_.start);
    for (int step = 0; step < temperature_steps && Clock::now() < run_.deadline; ++step) {
      const double cooled =
          std::pow(last_temperature / run_.temperature, step / (temperature_steps - 1.0));
      const double temperature = run_.temperature * cooled * mean_energy();
      for (std::int64_t left = run_.swaps / temperature_steps; left > 0;
           left -= length(move_) + 1) {
        const double rise = try_move();
        if (rise > 0 && rise >= -temperature * std::log(uniform())) undo();
      }
      keep_if_best();
    }
    polish();
    return std::move(best_);
  }

 private:
  struct Partner {
    Rank rank = 0;
    double sent = 0;
    double received = 0;
  };

  void connect(Rank from, Rank to, double bytes) {
    const auto partner = [&](Rank own, Rank other) -> Partner& {
      const auto known = std::ranges::find(partners_[own], other, &Partner::rank);
      return known != partners_[own].end() ? *known : partners_[own].emplace_back(Partner{other});
    };
    partner(from, to).sent += bytes;
    partner(to, from).received += bytes;
  }

  void go_to(const Mapping& mapping) {
    mapping_ = mapping;
    occupants_.assign(speeds_.devices, no_rank);
    for (Rank rank = 0; rank < ranks_; ++rank) occupants_[mapping[rank]] = rank;
  }

  /// Above 0, and at most 1.
  double uniform() { return static_cast<double>((mix(run_.seed, draws_++) >> 11U) + 1) * 0x1p-53; }
  int below(int count) { return std::min(count - 1, static_cast<int>(uniform() * count)); }

  [[nodiscard]] double raised(double seconds) const {
    for (int count = 0; count < run_.squarings; ++count) seconds *= seconds;
    return seconds;
  }

  /// The energy of the rank's device and of its links, except for the link to `skipped`.
  [[nodiscard]] double energy(Rank rank, Rank skipped) const {
    if (rank == no_rank) return 0;
    const int own = mapping_[rank];
    double sum = raised(traffic_.compute[rank] * (speeds_.slowness[own] - 1));
    for (const Partner& partner : partners_[rank]) {
      const int other = mapping_[partner.rank];
      if (partner.rank == skipped) continue;
      sum += raised(partner.sent * speeds_.between(own, other) +
                    partner.received * speeds_.between(other, own));
    }
    return sum;
  }

  [[nodiscard]] double mean_energy() const {
    double sum = 0;
    int terms = 1;
    for (Rank rank = 0; rank < ranks_; ++rank) {
      sum += energy(rank, no_rank);
      terms += length(partners_[rank]);
    }
    return sum / terms;
  }

  void exchange(int device, int other) {
    std::swap(occupants_[device], occupants_[other]);
    for (const int each : {device, other}) {
      if (occupants_[each] != no_rank) mapping_[occupants_[each]] = each;
    }
  }

  /// Moves a rank, most often to a device near one of its partners.
  void choose_swap(Rank rank) {
    int device = below(speeds_.devices);
    if (!partners_[rank].empty()) {
      const Rank partner = partners_[rank][below(length(partners_[rank]))].rank;
      const std::vector<int>& near = nearest_[mapping_[partner]];
      const double draw = uniform();
      device = near[static_cast<int>(draw * draw * draw * (length(near) - 0.001))];
    }
    move_.emplace_back(mapping_[rank], device);
  }

  /// Reverses a segment of a pipeline or a ring, as in 2-opt, which keeps its inner links.
  void choose_reversal(Rank rank) {
    const Mesh& mesh = traffic_.mesh;
    const Axis axis = below(mesh.axis_count());
    int low = mesh.coordinate(rank, axis);
    for (int high = low + below(std::min(mesh.size(axis) - low, max_reversal)); low < high;) {
      move_.emplace_back(mapping_[mesh.moved(rank, axis, low++)],
                         mapping_[mesh.moved(rank, axis, high--)]);
    }
  }

  /// A group that has to stay in one domain can only move whole.
  void choose_blocks(Rank rank) {
    const int size = block_sizes_[below(length(block_sizes_))];
    const Rank first = std::min(rank / size, ranks_ / size - 1) * size;
    const int device = below(speeds_.devices / size) * size;
    for (int place = 0; place < size; ++place)
      move_.emplace_back(mapping_[first + place], device + place);
  }

  /// Returns by how much the energy rose.
  double try_move() {
    move_.clear();
    const Rank rank = below(ranks_);
    const int kind = below(large_move_period);
    if (kind == 0) {
      choose_reversal(rank);
    } else if (kind == 1 && !block_sizes_.empty()) {
      choose_blocks(rank);
    } else {
      choose_swap(rank);
    }
    double rise = 0;
    for (const auto& [device, other] : move_) {
      const Rank one = occupants_[device];
      const Rank two = occupants_[other];
      rise -= energy(one, no_rank) + energy(two, one);
      exchange(device, other);
      rise += energy(one, no_rank) + energy(two, one);
    }
    return rise;
  }

  void undo() {
    for (const auto& [device, other] : std::views::reverse(move_)) exchange(device, other);
  }

  bool keep_if_best() {
    const MappingCost cost = mapping_cost(traffic_, speeds_, mapping_);
    if (cost >= best_cost_) return false;
    best_cost_ = cost;
    best_ = mapping_;
    return true;
  }

  /// Descends greedily on `mapping_cost` itself, which takes a pass over all ranks for each move.
  void polish() {
    go_to(best_);
    for (std::int64_t left = run_.swaps / ranks_; left > 0 && Clock::now() < run_.deadline;
         --left) {
      try_move();
      if (!keep_if_best()) undo();
    }
  }

  const Traffic& traffic_;
  const DeviceSpeeds& speeds_;
  const Nearest& nearest_;
  const AnnealingRun& run_;
  int ranks_;
  std::vector<std::vector<Partner>> partners_;
  std::vector<int> block_sizes_;

  Mapping mapping_;
  /// By device.
  std::vector<Rank> occupants_;
  /// The devices whose ranks change places, in turn.
  std::vector<std::pair<int, int>> move_;
  std::uint64_t draws_ = 0;
  Mapping best_;
  MappingCost best_cost_;
};

}  // namespace

Nearest nearest_devices(const DeviceSpeeds& speeds) {
  Nearest nearest(speeds.devices, std::vector<int>(speeds.devices));
  for (int device = 0; device < speeds.devices; ++device) {
    std::vector<int>& others = nearest[device];
    std::iota(others.begin(), others.end(), 0);
    std::erase(others, device);
    std::ranges::sort(others, {}, [&](int other) {
      return std::tuple(speeds.between(device, other), std::abs(other - device), other);
    });
  }
  return nearest;
}

Mapping anneal(const Traffic& traffic, const DeviceSpeeds& speeds, const Nearest& nearest,
               const AnnealingRun& run) {
  return Annealer(traffic, speeds, nearest, run).run();
}

}  // namespace stepcast::partition
