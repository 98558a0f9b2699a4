#include "sim/folding/folding.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <numeric>

#include "collectives/flows.h"
#include "sim/fair_share.h"
#include "sim/folding/colouring.h"

namespace stepcast {
namespace {

/// Whether every axis lies inside a block of this many ranks, outside it, or is cut evenly by it.
bool axes_nest_with(const Mesh& mesh, int block) {
  for (Axis axis = 0; mesh.ranks() > block && axis < mesh.axis_count(); ++axis) {
    const int extent = mesh.stride(axis) * mesh.size(axis);
    if (extent % block != 0 && block % extent != 0) return false;
  }
  return true;
}

/// Whether relabelling any axis but the stage axis maps the cluster onto itself. It does when
/// domains are switched and healthy, and the axes nest with them and with the fabric's subtrees.
bool is_symmetric(const Mesh& mesh, const Topology& topology) {
  const Fabric& fabric = topology.fabric();
  if (topology.grid() != nullptr || fabric.wiring != Wiring::switched ||
      !fabric.slow_ports.empty() || !fabric.placement.empty())
    return false;
  if (!fabric.switches || mesh.ranks() <= fabric.domain_size)
    return axes_nest_with(mesh, fabric.domain_size);
  const std::vector<int>& branches = fabric.switches->branch_sizes;
  return !branches.empty() && length(fabric.switches->node_of_device) == mesh.ranks() &&
         std::ranges::all_of(branches, [&](int size) { return axes_nest_with(mesh, size); });
}

/// Whether all groups' flows have the symmetry of the ranks.
bool flows_are_symmetric(const Program& program, const std::vector<CommunicatorUse>& uses,
                         CollectiveLibrary& library) {
  const Topology& topology = library.topology();
  const auto may_differ = [&](const CallType& call) {
    return topology.fabric().has_flows || call.kind == CollectiveKind::send_recv;
  };
  for (int index = 0; index < length(uses); ++index) {
    if (std::ranges::none_of(uses[index].calls, may_differ)) continue;
    const Communicator& communicator = program.communicators[index];
    const Rank rank = communicator.stages.front() * program.mesh.stride(program.stage_axis);
    const PlacedGroup group = place_group(program.members(communicator, rank), topology);
    for (const CallType& call : uses[index].calls) {
      for (const PlanPhase& phase :
           library.choose(call.kind, group.shape, call.bytes, call.dispatch).plan->phases) {
        if (!splits_symmetrically(phase, group.shape, topology)) return false;
      }
    }
  }
  return true;
}

/// The left vertices are groups and their flows. The right ones are ranks, then links, and then one
/// for each phase with several flows, which ties those to their group.
class ClusterGraph {
 public:
  ClusterGraph(const Program& program, const std::vector<CommunicatorUse>& uses,
               CollectiveLibrary& library, const std::vector<double>& slowness)
      : program_(program),
        uses_(uses),
        library_(library),
        ranks_and_links_(program.mesh.ranks() +
                         library.topology().link_count(program.mesh.ranks())),
        last_edge_to_(ranks_and_links_) {
    const int ranks = program.mesh.ranks();
    std::map<std::pair<int, double>, int> colours;
    for (Rank rank = 0; rank < ranks; ++rank) {
      const int stage = program.stage_of(rank);
      const std::pair kind{stage, slowness.empty() ? 1 : slowness[rank]};
      right_.push_back(colours.try_emplace(kind, length(colours)).first->second);
      for (const int index : program.stages[stage].communicators) {
        if (index == StageProgram::unused_slot || uses[index].calls.empty()) continue;
        const Communicator& communicator = program.communicators[index];
        const bool leads = program.mesh.coordinate(rank, communicator.span) == 0;
        // One stage adds all of a communicator's groups: the first that has it in a slot.
        if (leads && adding_stage_.try_emplace(index, stage).first->second == stage) {
          add_group(index, rank);
        }
      }
    }
    right_.resize(ranks_and_links_, length(colours));
    right_.resize(ranks_and_links_ + ties_, length(colours) + 1);
  }

  /// The colours of the ranks and the links.
  std::vector<int> refined_colours() && {
    std::vector<int> colours = refine_colours(std::move(left_), std::move(right_));
    colours.resize(ranks_and_links_);
    return colours;
  }

 private:
  using Edges = std::vector<ColouredSide::Edge>;
  /// The label so far, and one more phase with its share and volume.
  using Label = std::array<std::int64_t, 4>;

  /// A group's colour tells how long its calls take. An edge to a link is a flow's loads on it.
  void add_group(int communicator, Rank rank) {
    const std::vector<Rank> members = program_.members(program_.communicators[communicator], rank);
    const PlacedGroup placed = place_group(members, library_.topology());
    group_edges_.clear();
    for (const Rank member : members) group_edges_.push_back({member, 0});

    times_.assign({communicator});
    std::vector<SplitPhase> known;
    for (const CallType& call : uses_[communicator].calls) {
      for (const PlanPhase& phase :
           library_.choose(call.kind, placed.shape, call.bytes, call.dispatch).plan->phases) {
        const auto is_alike = [&](const SplitPhase& other) {
          return have_same_traffic(*other.planned, phase);
        };
        const auto number = std::ranges::find_if(known, is_alike) - known.begin();
        if (number == length(known)) {
          known.push_back(split_phase(phase, placed, library_.topology()));
          add_flows(number, known.back().flows);
        }
        const std::vector<Flow>& flows = known[number].flows;
        const double seconds = phase.transfer_seconds(call.bytes);
        times_.insert(
            times_.end(),
            {number, (phase.waiting_time(call.bytes) + known[number].switch_latency).count(),
             length(flows) == 1 ? from_seconds(seconds * flows.front().length).count()
                                : std::bit_cast<std::int64_t>(seconds)});
      }
      times_.push_back(-1);  // Ends the call.
    }
    left_.add_vertex(numbering_.number(times_), group_edges_);
  }

  /// A phase's only flow needs no vertex of its own.
  void add_flows(std::int64_t phase, const std::vector<Flow>& flows) {
    if (length(flows) == 1) return add_loads(phase, flows.front(), group_edges_);
    const int tie = ranks_and_links_ + ties_++;
    group_edges_.push_back({tie, 0});
    Edges edges;
    for (const Flow& flow : flows) {
      edges.assign({{tie, 0}});
      add_loads(phase, flow, edges);
      left_.add_vertex(numbering_.number({-1, phase, std::bit_cast<std::int64_t>(flow.length)}),
                       edges);
    }
  }

  /// The phases of a group mostly load the same links, and then share the edges to them.
  void add_loads(std::int64_t phase, const Flow& flow, Edges& edges) {
    for (const LinkDemand& demand : flow.demands) {
      const int link = program_.mesh.ranks() + demand.link;
      int& index = last_edge_to_[link];
      if (index >= length(edges) || edges[index].to != link) {
        index = length(edges);
        edges.push_back({link, 0});
      }
      int& label = edges[index].label;
      label = number_of({label, phase, to_fraction(demand.share), to_fraction(demand.volume)});
    }
  }

  int number_of(const Label& label) {
    if (label != last_label_.first)
      last_label_ = *labels_.try_emplace(label, length(labels_) + 1).first;
    return last_label_.second;
  }

  const Program& program_;
  const std::vector<CommunicatorUse>& uses_;
  CollectiveLibrary& library_;
  int ranks_and_links_;
  int ties_ = 0;
  ColouredSide left_;
  std::vector<int> right_;
  Numbering numbering_;
  std::map<int, int> adding_stage_;
  std::unordered_map<Label, int, boost::hash<Label>> labels_;
  std::pair<Label, int> last_label_;
  /// Of the group that is being added.
  Edges group_edges_;
  Numbering::Sequence times_;
  /// By right vertex: where the last edge to it was, among those of its left vertex.
  std::vector<int> last_edge_to_;
};

}  // namespace

Folding Folding::none(const Program& program, const Topology& topology) {
  std::vector<int> colours(program.mesh.ranks() + topology.link_count(program.mesh.ranks()));
  std::iota(colours.begin(), colours.end(), 0);
  return of_colours(colours, program.mesh.ranks());
}

Folding Folding::find(const Program& program, const std::vector<CommunicatorUse>& uses,
                      CollectiveLibrary& library, const std::vector<double>& slowness) {
  if (slowness.empty() && is_symmetric(program.mesh, library.topology()) &&
      flows_are_symmetric(program, uses, library))
    return of_stages(program, library.topology());
  return of_colours(ClusterGraph(program, uses, library, slowness).refined_colours(),
                    program.mesh.ranks());
}

Folding Folding::of_stages(const Program& program, const Topology& topology) {
  const int stages = length(program.stages);
  const int ranks_a_stage = program.mesh.ranks() / stages;
  Folding folding;
  folding.stage_stride_ = program.mesh.stride(program.stage_axis);
  folding.ports_ = topology.ports_per_npu();
  for (int stage = 0; stage < stages; ++stage) {
    folding.rank_classes_.push_back({stage * folding.stage_stride_, ranks_a_stage});
  }
  folding.link_class_sizes_.resize(checked_multiply(stages, folding.ports_), ranks_a_stage);

  // Links between switches share a class if they have the same tier and direction, and their
  // subtrees start in the same stage.
  std::map<std::tuple<LinkTier, int, int, int>, int> classes;
  for (int link = 0; link < topology.switch_links(); ++link) {
    const SwitchGraph& graph = *topology.fabric().switches;
    const SwitchGraph::Edge& up = graph.edges[link - link % 2];
    const auto [entry, is_new] = classes.try_emplace(
        {up.tier, up.cables, link % 2, folding.class_of(graph.nodes[up.from].first_device)},
        length(folding.link_class_sizes_));
    if (is_new) folding.link_class_sizes_.push_back(0);
    ++folding.link_class_sizes_[entry->second];
    folding.class_of_link_.push_back(entry->second);
  }
  return folding;
}

Folding Folding::of_colours(const std::vector<int>& colours, int ranks) {
  // Colours are numbered as first seen, so the ranks' come first and ascend with their lowest rank.
  Folding folding;
  folding.class_of_rank_.assign(colours.begin(), colours.begin() + ranks);
  for (Rank rank = 0; rank < ranks; ++rank) {
    if (colours[rank] == length(folding.rank_classes_)) folding.rank_classes_.push_back({rank});
    ++folding.rank_classes_[colours[rank]].size;
  }
  for (int link = ranks; link < length(colours); ++link) {
    const int link_class = colours[link] - length(folding.rank_classes_);
    if (link_class == length(folding.link_class_sizes_)) folding.link_class_sizes_.push_back(0);
    ++folding.link_class_sizes_[link_class];
    folding.class_of_link_.push_back(link_class);
  }
  return folding;
}

}  // namespace stepcast
