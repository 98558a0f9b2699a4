#include "tools/traces/chakra/to_program.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "core/activity.h"
#include "tools/traces/chakra/rank_layout.h"
#include "tools/traces/chakra/task_nodes.h"
#include "tools/traces/chakra/trace_file.h"

namespace stepcast::chakra {
namespace {

namespace fs = std::filesystem;

/// The work that some ranks share.
struct SharedGraph {
  std::vector<NodeWork> work;
  std::vector<std::vector<int>> parents;
  std::vector<int> slots;
  /// By slot: the size of its group, and the places of its calls.
  std::vector<int> group_sizes;
  std::vector<std::vector<int>> calls;
  StageProgram stage;
  StepcastAttributes metadata;
};

std::string describe_call(const NodeWork& work) {
  const std::string_view transfer = work.kind == NodeKind::send ? "a send" : "a receive";
  return fmt::format(
      "{} of {} bytes",
      work.kind == NodeKind::collective && work.comm_type ? name_of(*work.comm_type) : transfer,
      work.comm_size.value_or(0));
}

class ProgramReader {
 public:
  ProgramReader(const std::vector<fs::path>& files, World world, const ReplayRules& rules)
      : files_(files), world_(std::move(world)), rules_(rules) {}

  TraceProgram run() && {
    RankGraph graph;
    Activity activity("traces read", length(files_));
    for (Rank rank = 0; rank < length(files_); ++rank) {
      activity.count(rank);
      if (rank > 0 && files_[rank] == files_[rank - 1]) {
        // The same work again, though perhaps in other groups.
        const int shared = ranks_.back().graph;
        at_location({files_[rank].string()}, [&] {
          ranks_.push_back({shared, endpoints_at(graph, graphs_[shared].calls, rank, world_)});
        });
        continue;
      }
      const Trace& trace = reader_.read(files_[rank]);
      at_location({files_[rank].string()}, [&] {
        check_origin(trace, rank);
        graph = link_nodes(trace, rank, world_);
        ranks_.push_back({number(trace, graph), graph.endpoints});
      });
    }
    check_pairing();
    lay_out_ranks(ranks_, world_.groups, program_);
    const int stage_size = length(ranks_) / length(program_.stages);
    std::vector<StepcastAttributes> metadata;
    for (Rank first = 0; first < length(ranks_); first += stage_size) {
      fill_stage(program_.stages[first / stage_size], ranks_[first]);
      metadata.push_back(graphs_[ranks_[first].graph].metadata);
    }
    return {std::move(program_), std::move(metadata), {remarks_.begin(), remarks_.end()}};
  }

 private:
  /// A file that an earlier job left behind may well pair up with the others.
  void check_origin(const Trace& trace, Rank rank) {
    StepcastAttributes job = trace.attributes;
    for (const char* of_stage : {"nodes", "resident", "allocator_blocks", "last_waits"})
      job.numbers.erase(of_stage);
    job.texts.erase("checksum");
    if (rank == 0) job_ = job;
    if (job != job_)
      throw InputError(fmt::format("its metadata shows that it was not generated together with {}.",
                                   files_.front().string()));
  }

  [[nodiscard]] std::vector<int> group_sizes(const RankGraph& graph) const {
    std::vector<int> sizes;
    sizes.reserve(graph.endpoints.size());
    for (const Endpoint& endpoint : graph.endpoints)
      sizes.push_back(
          endpoint.kind == NodeKind::collective ? length(world_.groups.at(endpoint.other)) : 0);
    return sizes;
  }

  /// The index of the shared graph that equals this one, which is added if it is new.
  int number(const Trace& trace, RankGraph& graph) {
    const std::vector<int> sizes = group_sizes(graph);
    std::uint64_t hash = 0;
    for (const Node* node : graph.nodes)
      hash = hash * 31 + node->work.duration_micros + node->work.tensor_size.value_or(0);
    std::vector<int>& alike = by_hash_[hash];
    for (const int index : alike) {
      const SharedGraph& known = graphs_[index];
      if (known.slots == graph.slots && known.parents == graph.parents &&
          known.group_sizes == sizes && known.metadata == trace.attributes &&
          std::ranges::equal(known.work, graph.nodes, {}, {}, &Node::work)) {
        return index;
      }
    }
    order_calls(graph);
    SharedGraph& added =
        graphs_.emplace_back(SharedGraph{{}, graph.parents, graph.slots, sizes, graph.calls});
    for (const Node* node : graph.nodes) added.work.push_back(node->work);
    added.metadata = trace.attributes;
    const MemoryUse resident =
        world_.uses_attributes ? memory_in(trace.attributes, "resident") : MemoryUse();
    added.stage = {add_graph(trace, graph, world_, rules_, program_, remarks_), {}, resident};
    return alike.emplace_back(length(graphs_) - 1);
  }

  void fill_stage(StageProgram& stage, const PlacedRank& first) {
    const SharedGraph& graph = graphs_[first.graph];
    stage.steps = graph.stage.steps;
    stage.resident = graph.stage.resident;
    for (int slot = 0; slot < length(graph.calls); ++slot) {
      const std::string axis = graph.work[graph.calls[slot].front()].attributes.text("axis");
      if (!axis.empty()) program_.communicators[stage.communicators[slot]].name = axis;
    }
  }

  /// Ranks that share a graph have other ids and names, so the file is read again for the message.
  [[noreturn]] void fail(Rank rank, int place, const std::string& cause) {
    const RankGraph graph = link_nodes(reader_.read(files_[rank]), rank, world_);
    throw InputError({files_[rank].string()}, describe(*graph.nodes[place]) + " " + cause);
  }

  /// Every member of a group must make the same calls, and a send needs a receive of its size.
  void check_pairing() {
    std::vector<std::map<Endpoint, int>> slots(ranks_.size());
    for (Rank rank = 0; rank < length(ranks_); ++rank) {
      for (const Endpoint& endpoint : ranks_[rank].endpoints)
        slots[rank].emplace(endpoint, length(slots[rank]));
    }
    std::set<std::int64_t> checked;
    for (Rank rank = 0; rank < length(ranks_); ++rank) {
      for (const auto& [endpoint, slot] : slots[rank]) {
        if (endpoint.kind != NodeKind::collective) {
          const auto peer = static_cast<Rank>(endpoint.other);
          const NodeKind opposite =
              endpoint.kind == NodeKind::send ? NodeKind::receive : NodeKind::send;
          check_calls(rank, slot, peer, slots[peer], {opposite, rank, endpoint.tag, endpoint.size});
        } else if (checked.insert(endpoint.other).second) {
          for (const Rank member : world_.groups.at(endpoint.other)) {
            check_calls(rank, slot, member, slots[member], endpoint);
            check_calls(member, slots[member].at(endpoint), rank, slots[rank], endpoint);
          }
        }
      }
    }
  }

  void check_calls(Rank rank, int slot, Rank other, const std::map<Endpoint, int>& their_slots,
                   const Endpoint& wanted) {
    const SharedGraph& ours = graphs_[ranks_[rank].graph];
    const SharedGraph& theirs = graphs_[ranks_[other].graph];
    const std::vector<int>& calls = ours.calls[slot];
    auto found = their_slots.find(wanted);
    if (found == their_slots.end()) {  // One of another size makes the better message.
      found = std::ranges::find_if(their_slots, [&](const auto& entry) {
        return std::tie(entry.first.kind, entry.first.other, entry.first.tag) ==
               std::tie(wanted.kind, wanted.other, wanted.tag);
      });
    }
    const int count = found == their_slots.end() ? 0 : length(theirs.calls[found->second]);
    const auto there = [&] {
      return fmt::format("on rank {} ({})", other, files_[other].string());
    };
    if (count < length(calls)) {
      const char* partner = wanted.kind == NodeKind::send ? "send" : "receive";
      fail(rank, calls[count],
           fmt::format("has no matching {} {}.",
                       wanted.kind == NodeKind::collective ? "call of its group" : partner,
                       there()));
    }
    for (int call = 0; call < length(calls) && !rules_.recorded_all; ++call) {
      const NodeWork& own = ours.work[calls[call]];
      const NodeWork& their = theirs.work[theirs.calls[found->second][call]];
      if (own.comm_size != their.comm_size ||
          (own.kind == NodeKind::collective && own.comm_type != their.comm_type))
        fail(rank, calls[call],
             fmt::format("is {}, but its counterpart {} is {}.", describe_call(own), there(),
                         describe_call(their)));
    }
  }

  const std::vector<fs::path>& files_;
  World world_;
  const ReplayRules& rules_;
  TraceReader reader_;
  StepcastAttributes job_;
  std::vector<SharedGraph> graphs_;
  std::unordered_map<std::uint64_t, std::vector<int>> by_hash_;
  std::vector<PlacedRank> ranks_;
  Program program_;
  std::set<std::string> remarks_;
};

}  // namespace

TraceProgram read_program(const std::vector<fs::path>& files, World world,
                          const ReplayRules& rules) {
  return ProgramReader(files, std::move(world), rules).run();
}

}  // namespace stepcast::chakra
