#include "collectives/crossings.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "core/error.h"
#include "core/quantity.h"

namespace stepcast {
namespace {

using Pattern = Crossing::Pattern;

constexpr std::int64_t most_pairs = 1 << 25;

class Crossings {
 public:
  Crossings(const PlanPhase& phase, const PlacedGroup& group, const Topology& topology,
            LinkTally& tally, std::optional<int> channel)
      : phase_(phase),
        group_(group),
        topology_(topology),
        graph_(*topology.fabric().switches),
        tally_(tally),
        channel_(channel) {
    if (phase.crossing.pattern == Pattern::direct) {
      exchange();
    } else if (goes_around()) {
      for (int from = 0; from < domains(); ++from) pass(from, (from + 1) % domains(), 1);
    } else {
      pass_by_doubling();
    }
  }

  /// A ring waits for each of its hops in turn, and other patterns for their farthest.
  [[nodiscard]] Duration detour() const {
    if (!goes_around() || passes_ == 0) return farthest_ * phase_.crossing.hops;
    return farthest_of_passes_.scaled(1.0 * phase_.crossing.hops / passes_);
  }

 private:
  [[nodiscard]] int domains() const { return length(group_.domains); }
  [[nodiscard]] bool goes_around() const {
    return phase_.crossing.pattern == Pattern::ring ||
           phase_.crossing.pattern == Pattern::neighbours;
  }
  [[nodiscard]] const std::vector<int>& positions(int place) const {
    return group_.positions(place);
  }
  [[nodiscard]] int device(int place, int position) const {
    return group_.domains[place].index * topology_.fabric().domain_size + position;
  }

  void send(int from, int to, double amount) {
    farthest_ = std::max(farthest_, tally_.send(from, to, amount));
  }

  /// A share of what leaves one domain goes to another, from each member to its like there.
  void pass(int from, int to, double share) {
    const double amount = share * phase_.leaving[group_.domains[from].footprint];
    if (amount == 0) return;
    const std::vector<int>& senders = positions(from);
    const std::vector<int>& receivers = positions(to);
    const Duration before = std::exchange(farthest_, {});
    for (int member = 0; member < length(senders); ++member) {
      if (channel_.value_or(member) != member) continue;
      const int sender = device(from, senders[member]);
      if (senders.size() == receivers.size()) {
        send(sender, device(to, receivers[member]), amount);
        continue;
      }
      for (const int position : receivers)
        send(sender, device(to, position), amount / length(receivers));
    }
    ++passes_;
    farthest_of_passes_ += farthest_;
    farthest_ = std::max(farthest_, before);
  }

  void pass_by_doubling() {
    const auto count = static_cast<unsigned>(domains());
    const double whole = 1 - 1.0 / std::bit_ceil(count);
    for (int apart = 1; apart < domains(); apart *= 2) {
      for (int from = 0; from < domains(); ++from)
        pass(from, std::has_single_bit(count) ? from ^ apart : (from + apart) % domains(),
             0.5 / apart / whole);
    }
  }

  void exchange() {
    const double amount =
        phase_.leaving[group_.domains[0].footprint] / (group_.shape.ranks - length(positions(0)));
    if (!topology_.fabric().ecmp_seed) return exchange_between_nodes(amount);
    check_pairs(group_.shape.ranks);
    for (int from = 0; from < domains(); ++from) {
      for (int to = 0; to < domains(); ++to) {
        if (from != to) send_all(from, to, amount);
      }
    }
  }

  void send_all(int from, int to, double amount) {
    for (const int sender : positions(from)) {
      for (const int receiver : positions(to))
        send(device(from, sender), device(to, receiver), amount);
    }
  }

  /// Devices on one node take the same routes, so those are followed once.
  void exchange_between_nodes(double amount) {
    struct Cell {
      int device = 0;
      int members = 0;
    };
    std::map<int, Cell> cells;
    std::map<std::pair<int, int>, int> within_domains;
    std::map<int, int> on_position;
    for (int place = 0; place < domains(); ++place) {
      std::map<int, int> own;
      for (const int position : positions(place)) {
        const int node = graph_.node_of_device[device(place, position)];
        ++cells.try_emplace(node, Cell{device(place, position)}).first->second.members;
        ++own[node];
        ++on_position[position];
      }
      for (const auto& [from, senders] : own) {
        for (const auto& [to, receivers] : own) within_domains[{from, to}] += senders * receivers;
      }
    }
    check_pairs(length(cells));
    for (const auto& [from, senders] : cells) {
      for (const auto& [to, receivers] : cells) {
        const auto within = within_domains.find({from, to});
        const double pairs = 1.0 * senders.members * receivers.members -
                             (within == within_domains.end() ? 0 : within->second);
        if (pairs <= 0) continue;
        const int entry = graph_.entry(senders.device, receivers.device);
        farthest_ = std::max(farthest_, tally_.spread({entry, to}, pairs * amount));
      }
    }
    if (graph_.rail_domain > 0) change_rails_to_exchange(on_position, amount);
  }

  void change_rails_to_exchange(const std::map<int, int>& on_position, double amount) {
    for (int place = 0; place < domains(); ++place) {
      const std::vector<int>& own = positions(place);
      for (const auto& [rail, members] : on_position) {
        const auto elsewhere = members - std::ranges::count(own, rail);
        for (const int position : own) {
          if (position == rail || elsewhere == 0) continue;
          tally_.forward(device(place, position), device(place, rail),
                         static_cast<double>(elsewhere) * amount);
        }
      }
    }
  }

  const PlanPhase& phase_;
  const PlacedGroup& group_;
  const Topology& topology_;
  const SwitchGraph& graph_;
  LinkTally& tally_;
  std::optional<int> channel_;
  Duration farthest_;
  Duration farthest_of_passes_;
  int passes_ = 0;
};

}  // namespace

Duration tally_crossings(const PlanPhase& phase, const PlacedGroup& group, const Topology& topology,
                         LinkTally& tally, std::optional<int> channel) {
  return Crossings(phase, group, topology, tally, channel).detour();
}

void check_pairs(std::int64_t ends) {
  if (ends * ends <= most_pairs) return;
  throw InputError(
      fmt::format("a collective has {} flows to route, and the limit is {}. Use a "
                  "smaller group, another algorithm, or simulation.network: analytic.",
                  with_commas(ends * ends), with_commas(most_pairs)));
}

}  // namespace stepcast
