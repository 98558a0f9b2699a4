#include "sim/folding/folding.h"

#include <map>
#include <numeric>

#include "sim/fair_share.h"
#include "sim/folding/colouring.h"

namespace stepcast {
namespace {

int link_count(const Program& program, const Topology& topology) {
  const int domains = topology.domain_of(program.mesh.ranks() - 1) + 1;
  return domains * length(topology.links());
}

/// Whether relabelling any axis but the stages' maps the cluster onto itself. It does when domains
/// are switched, and every axis lies inside a domain, outside it, or is cut evenly by its border.
bool axes_nest_with_domains(const Mesh& mesh, const Fabric& fabric) {
  if (fabric.wiring != Wiring::switched) return false;
  if (mesh.ranks() <= fabric.domain_size) return true;
  for (Axis axis = 0; axis < mesh.axis_count(); ++axis) {
    const int extent = mesh.stride(axis) * mesh.size(axis);
    if (extent % fabric.domain_size != 0 && fabric.domain_size % extent != 0) return false;
  }
  return true;
}

/// Groups on the left; ranks and then links on the right.
class ClusterGraph {
 public:
  ClusterGraph(const Program& program, const std::vector<Demand>& demands,
               CollectiveLibrary& library)
      : program_(program), demands_(demands), library_(library) {
    const int ranks = program.mesh.ranks();
    graph_.right.resize(ranks + link_count(program, library.topology()), length(program.stages));
    for (Rank rank = 0; rank < ranks; ++rank) {
      const int stage = graph_.right[rank] = program.stage_of(rank);
      for (const int index : program.stages[stage].communicators) {
        if (index == StageProgram::unused_slot || demands[index].calls.empty()) continue;
        const Communicator& communicator = program.communicators[index];
        const bool leads = program.mesh.coordinate(rank, communicator.span) == 0;
        // One stage adds all of a communicator's groups: the first that has it in a slot.
        if (leads && adding_stage_.try_emplace(index, stage).first->second == stage) {
          add_group(index, rank);
        }
      }
    }
  }

  ColouredGraph take() && { return std::move(graph_); }

 private:
  /// What a communicator's groups of one shape have in common.
  struct Signature {
    int colour = 0;
    /// By footprint: each link that it uses, with a label for all its loads.
    std::vector<std::vector<std::pair<LocalLink, int>>> links;
  };

  void add_group(int communicator, Rank rank) {
    const std::vector<Rank> members = program_.members(program_.communicators[communicator], rank);
    const PlacedGroup placed = place_group(members, library_.topology());
    const auto [entry, is_new] = signatures_[communicator].try_emplace(placed.shape);
    if (is_new) entry->second = sign(communicator, placed.shape);

    const int group = length(graph_.left);
    graph_.left.push_back(entry->second.colour);
    for (const Rank member : members) graph_.edges.push_back({group, member, 0});
    for (const PlacedGroup::Domain& domain : placed.domains) {
      const int first_link =
          program_.mesh.ranks() + domain.index * length(library_.topology().links());
      for (const auto& [link, label] : entry->second.links[domain.footprint]) {
        graph_.edges.push_back({group, first_link + link, label});
      }
    }
  }

  Signature sign(int communicator, const GroupShape& shape) {
    Numbering::Sequence times{communicator};
    std::vector<std::map<LocalLink, Numbering::Sequence>> loads(shape.footprints.size());
    for (const CallType& call : demands_[communicator].calls) {
      for (const PlanPhase& phase : library_.choose(call.kind, shape, call.bytes).plan->phases) {
        times.push_back(phase.waiting_time(call.bytes).count());
        times.push_back(phase.transfer_time(call.bytes).count());
        for (int footprint = 0; footprint < length(loads); ++footprint) {
          for (const LinkShare& busy : phase.busy[footprint]) {
            loads[footprint][busy.link].push_back(length(times));
            loads[footprint][busy.link].push_back(to_fraction(busy.share));
          }
        }
      }
      times.push_back(-1);  // Ends the call.
    }
    Signature signature{numbering_.number(times)};
    for (const auto& by_link : loads) {
      auto& labelled = signature.links.emplace_back();
      for (const auto& [link, all] : by_link) labelled.emplace_back(link, numbering_.number(all));
    }
    return signature;
  }

  const Program& program_;
  const std::vector<Demand>& demands_;
  CollectiveLibrary& library_;
  ColouredGraph graph_;
  Numbering numbering_;
  std::map<int, int> adding_stage_;
  std::map<int, std::unordered_map<GroupShape, Signature, GroupShape::Hash>> signatures_;
};

}  // namespace

Folding Folding::none(const Program& program, const Topology& topology) {
  std::vector<int> colours(program.mesh.ranks() + link_count(program, topology));
  std::iota(colours.begin(), colours.end(), 0);
  return of_colours(colours, program.mesh.ranks());
}

Folding Folding::find(const Program& program, const std::vector<Demand>& demands,
                      CollectiveLibrary& library) {
  if (library.topology().grid() == nullptr &&
      axes_nest_with_domains(program.mesh, library.topology().fabric())) {
    return of_stages(program, library.topology());
  }
  ColouredGraph graph = ClusterGraph(program, demands, library).take();
  refine_colours(graph);
  return of_colours(graph.right, program.mesh.ranks());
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
