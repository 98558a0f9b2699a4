#include "sim/folding/folded_groups.h"

#include <algorithm>
#include <array>
#include <map>
#include <span>
#include <utility>

#include "collectives/flows.h"
#include "core/lists.h"

namespace stepcast {
namespace {

/// The members of a private group look at each other before every region.
constexpr int max_private_classes = 64;

class GroupFolder {
 public:
  GroupFolder(const Program& program, const std::vector<CommunicatorUse>& uses,
              const Folding& folding, CollectiveLibrary& library)
      : program_(program),
        uses_(uses),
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
    for (FoldedGroup& group : result_.groups) find_contenders(group);
    result_.groups.shrink_to_fit();
    return std::move(result_);
  }

 private:
  struct Sum {
    Fraction share = 0;
    double volume = 0;
  };

  int group_of(int rank_class, Rank rank, int communicator) {
    if (communicator == StageProgram::unused_slot || uses_[communicator].calls.empty()) {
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
    FoldedGroup group{.communicator = communicator,
                      .spans_stages = length(program_.communicators[communicator].stages) > 1,
                      .use = &uses_[communicator]};
    const bool is_uniform = folding_.by_stage() && !group.spans_stages;
    const int own_class = folding_.class_of(rank);
    group.classes = {own_class};
    const int of_own_class = is_uniform ? length(members) : list_classes(members, group.classes);
    for (const int each : group.classes) group_of_[{each, communicator}] = length(result_.groups);

    // Each rank of the class is in just one of these groups.
    int copies = folding_.rank_classes()[own_class].size / of_own_class;
    PlacedGroup placed = place_group(members, library_.topology());
    const Fabric& fabric = library_.topology().fabric();
    group.is_paced_by_nics = is_paced_by_nics(placed.shape, fabric);
    if (is_uniform && length(placed.shape.footprints) == 1 && !fabric.switches &&
        !fabric.has_flows) {
      // Each of its domains has the same loads, and no link lies between them.
      copies *= placed.shape.domains;
      placed.domains.resize(1);
    }
    SmallVector<FoldedPhase, 8> known;
    group.collectives.reserve(uses_[communicator].calls.size());
    for (const CallType& call : uses_[communicator].calls) {
      const Plan& plan = *library_.choose(call.kind, placed.shape, call.bytes, call.dispatch).plan;
      std::vector<TimedPhase> phases;
      phases.reserve(plan.phases.size());
      for (const PlanPhase& phase : plan.phases) {
        auto* folded = std::ranges::find_if(known, [&](const FoldedPhase& other) {
          return have_same_traffic(*other.planned, phase);
        });
        if (folded == known.end()) folded = &known.emplace_back(fold_phase(phase, placed, copies));
        folded->planned = &phase;
        phases.emplace_back(*folded, call.bytes);
      }
      group.collectives.emplace_back(std::move(phases));
    }
    result_.groups.push_back(std::move(group));
  }

  /// Adds the members' classes to `classes`, which holds one. Returns how many members are of that
  /// one.
  int list_classes(const std::vector<Rank>& members, SmallVector<int, 4>& classes) const {
    int of_first_class = 0;
    for (const Rank member : members) {
      const int member_class = folding_.class_of(member);
      if (member_class == classes.front()) ++of_first_class;
      if (classes.back() != member_class) classes.push_back(member_class);
    }
    sort_unique(classes);
    return of_first_class;
  }

  /// Flows of one length that cross the same classes of links always have the same speed.
  FoldedPhase fold_phase(const PlanPhase& phase, const PlacedGroup& placed, int copies) {
    const Topology& topology = library_.topology();
    const SplitPhase split = split_phase(phase, placed, topology);
    auto flows = std::make_shared<std::vector<FoldedFlow>>();
    if (length(split.flows) == 1) {
      flows->push_back(fold_loads(std::array{&split.flows.front()}, copies));
      return {&phase, split.switch_latency, std::move(flows)};
    }
    std::map<std::pair<double, std::vector<int>>, std::vector<const Flow*>> classes;
    for (const Flow& flow : split.flows) {
      std::vector<int> links;
      links.reserve(flow.demands.size());
      for (const LinkDemand& demand : flow.demands)
        links.push_back(folding_.class_of_link(topology, demand.link));
      sort_unique(links);
      classes[{flow.length, std::move(links)}].push_back(&flow);
    }
    flows->reserve(classes.size());
    for (const auto& [key, alike] : classes) flows->push_back(fold_loads(alike, copies));
    return {&phase, split.switch_latency, std::move(flows)};
  }

  /// The load on one link of a class is the total load of all `copies` on the class, divided by its
  /// size.
  FoldedFlow fold_loads(std::span<const Flow* const> alike, int copies) {
    loads_.clear();
    for (const Flow* flow : alike) {
      for (const LinkDemand& demand : flow->demands) {
        const int link = folding_.class_of_link(library_.topology(), demand.link);
        if (sums_[link].share == 0) loads_.push_back({link});
        sums_[link].share += to_fraction(demand.share);
        sums_[link].volume += demand.volume;
      }
    }
    FoldedFlow folded{.loads = loads_, .length = alike.front()->length};
    folded.volume.reserve(loads_.size());
    for (LinkLoad& load : folded.loads) {
      const Sum sum = std::exchange(sums_[load.link], {});
      const int links = folding_.link_class_sizes()[load.link];
      load.share = static_cast<Fraction>(Int128{sum.share} * copies / links);
      folded.volume.push_back(sum.volume * copies / links);
      auto& users = users_[load.link];
      const int group = length(result_.groups);
      if (users.empty() || users.back() != group) users.push_back(group);
    }
    return folded;
  }

  void find_contenders(FoldedGroup& group) const {
    if (length(group.classes) > max_private_classes ||
        (group.spans_stages && length(group.classes) > 1))
      return;
    std::vector<int> contenders;
    for (const TimedCollective& collective : group.collectives) {
      for (const int link : collective.links) {
        if (!add_users(link, group.classes, contenders)) return;
      }
    }
    std::ranges::sort(contenders);
    group.is_private = true;
    group.contenders = std::move(contenders);
  }

  /// Adds the link's users to `groups`. Returns false if one of them can load the link without any
  /// of the classes taking part.
  bool add_users(int link, std::span<const int> classes, std::vector<int>& groups) const {
    for (const int user : users_[link]) {
      const FoldedGroup& other = result_.groups[user];
      const auto takes_part = [&](int each) {
        return std::ranges::binary_search(other.classes, each);
      };
      if (other.use->has_eager_sends || std::ranges::none_of(classes, takes_part)) return false;
      if (length(classes) == 1 && !contains(groups, user)) groups.push_back(user);
    }
    return true;
  }

  const Program& program_;
  const std::vector<CommunicatorUse>& uses_;
  const Folding& folding_;
  CollectiveLibrary& library_;
  FoldedGroups result_;
  /// By (rank class, communicator).
  std::map<std::pair<int, int>, int> group_of_;
  /// By link class: scratch space, and the groups that load it.
  std::vector<Sum> sums_;
  std::vector<SmallVector<int, 4>> users_;
  /// Scratch space, so that a flow's own list has no room to spare.
  std::vector<LinkLoad> loads_;
};

}  // namespace

FoldedGroups fold_groups(const Program& program, const std::vector<CommunicatorUse>& uses,
                         const Folding& folding, CollectiveLibrary& library) {
  return GroupFolder(program, uses, folding, library).run();
}

bool is_paced_by_nics(const GroupShape& shape, const Fabric& fabric) {
  return shape.domains > 1 && 2 * fabric.scale_out.bandwidth.per_second * shape.ranks <
                                  fabric.scale_up.bandwidth.per_second * shape.domains;
}

}  // namespace stepcast
