#include "sim/folding/folded_groups.h"

#include <algorithm>
#include <map>
#include <utility>

#include "collectives/routing.h"

namespace stepcast {
namespace {

class GroupFolder {
 public:
  GroupFolder(const Program& program, const std::vector<Demand>& demands, const Folding& folding,
              CollectiveLibrary& library)
      : program_(program),
        demands_(demands),
        folding_(folding),
        library_(library),
        sums_(folding.link_class_sizes().size()),
        users_(folding.link_class_sizes().size()) {}

  FoldedGroups run() && {
    for (int rank_class = 0; rank_class < length(folding_.rank_classes()); ++rank_class) {
      const Rank rank = folding_.rank_classes()[rank_class].first;
      std::vector<int>& by_slot = result_.group_of_slot.emplace_back();
      for (const int communicator : program_.stages[program_.stage_of(rank)].communicators) {
        by_slot.push_back(group_of(rank_class, rank, communicator));
      }
    }
    for (FoldedGroup& group : result_.groups) group.is_private = is_private(group);
    return std::move(result_);
  }

 private:
  struct Sum {
    Fraction share = 0;
    double carried = 0;
  };

  int group_of(int rank_class, Rank rank, int communicator) {
    if (communicator == StageProgram::unused_slot || demands_[communicator].calls.empty()) {
      return FoldedGroups::no_group;
    }
    if (!group_of_.contains({rank_class, communicator})) {
      const std::vector<int>& stages = program_.communicators[communicator].stages;
      if (std::ranges::count(stages, program_.stage_of(rank)) == 0) return FoldedGroups::no_group;
      add_group(communicator, rank);
    }
    return group_of_.at({rank_class, communicator});
  }

  void add_group(int communicator, Rank rank) {
    const std::vector<Rank> members = program_.members(program_.communicators[communicator], rank);
    FoldedGroup group{communicator};
    const int own_class = folding_.class_of(rank);
    int of_own_class = 0;
    for (const Rank member : members) {
      const int member_class = folding_.class_of(member);
      if (member_class == own_class) ++of_own_class;
      if (group.classes.empty() || group.classes.back() != member_class) {
        group.classes.push_back(member_class);
      }
    }
    std::ranges::sort(group.classes);
    group.classes.erase(std::unique(group.classes.begin(), group.classes.end()),
                        group.classes.end());
    for (const int each : group.classes) group_of_[{each, communicator}] = length(result_.groups);

    // Each rank of the class is in just one of these groups.
    const int groups = folding_.rank_classes()[own_class].size / of_own_class;
    const PlacedGroup placed = place_group(members, library_.topology());
    std::map<const PlanPhase*, std::pair<RoutedPhase, Leg>> known;  // Calls share a plan.
    for (const CallType& call : demands_[communicator].calls) {
      std::vector<Leg>& legs = group.legs.emplace_back();
      for (const PlanPhase& phase :
           library_.choose(call.kind, placed.shape, call.bytes).plan->phases) {
        const auto [entry, is_new] = known.try_emplace(&phase);
        auto& [routed, for_one_byte] = entry->second;
        if (is_new) {
          routed = route_phase(phase, placed, library_.topology());
          for_one_byte = fold_loads(routed, groups);
        }
        Leg& leg = legs.emplace_back(for_one_byte);
        leg.latency = routed.waiting_time(call.bytes);
        leg.transfer = routed.transfer_time(call.bytes);
        for (double& bytes : leg.bytes) bytes *= static_cast<double>(call.bytes.count());
      }
    }
    result_.groups.push_back(std::move(group));
  }

  /// The load on one link of a class is that of all `groups` on all its links, over their number.
  Leg fold_loads(const RoutedPhase& phase, int groups) {
    Leg leg{.stretch = phase.stretch};
    for (const RoutedPhase::Use& use : phase.uses) {
      const int link = folding_.class_of_link(library_.topology(), use.link);
      if (sums_[link].share == 0) leg.loads.push_back({link});
      sums_[link].share += to_fraction(use.share);
      sums_[link].carried += use.carried;
    }
    for (Load& load : leg.loads) {
      const Sum sum = std::exchange(sums_[load.link], {});
      const int links = folding_.link_class_sizes()[load.link];
      load.share = static_cast<Fraction>(Int128{sum.share} * groups / links);
      leg.bytes.push_back(sum.carried * groups / links);
      std::vector<int>& users = users_[load.link];
      const int group = length(result_.groups);
      if (users.empty() || users.back() != group) users.push_back(group);
    }
    return leg;
  }

  [[nodiscard]] bool is_private(const FoldedGroup& group) const {
    if (length(group.classes) > 1) return false;
    const auto needs_the_class = [&](int user) {
      const FoldedGroup& other = result_.groups[user];
      return !demands_[other.communicator].has_eager_sends &&
             std::ranges::binary_search(other.classes, group.classes.front());
    };
    for (const std::vector<Leg>& legs : group.legs) {
      for (const Leg& leg : legs) {
        for (const Load& load : leg.loads) {
          if (!std::ranges::all_of(users_[load.link], needs_the_class)) return false;
        }
      }
    }
    return true;
  }

  const Program& program_;
  const std::vector<Demand>& demands_;
  const Folding& folding_;
  CollectiveLibrary& library_;
  FoldedGroups result_;
  /// By (rank class, communicator).
  std::map<std::pair<int, int>, int> group_of_;
  /// By link class: scratch space, and the groups that load it.
  std::vector<Sum> sums_;
  std::vector<std::vector<int>> users_;
};

}  // namespace

FoldedGroups fold_groups(const Program& program, const std::vector<Demand>& demands,
                         const Folding& folding, CollectiveLibrary& library) {
  return GroupFolder(program, demands, folding, library).run();
}

}  // namespace stepcast
