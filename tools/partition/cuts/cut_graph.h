#pragma once

// An operator graph as the cutting methods see it. A node is a set of operators that stay together.

#include <cstdint>
#include <limits>
#include <vector>

#include "tools/partition/profile/operator_graph.h"

namespace stepcast::partition {

/// In picoseconds.
using Load = std::int64_t;
inline constexpr Load no_bound = std::numeric_limits<Load>::max();

/// By node: its part, counted along the pipeline.
using Cut = std::vector<int>;

/// Nodes are numbered so that successors come later, and a source just before its first reader.
struct CutGraph {
  struct Node {
    Load time = 0;
    /// The bytes that are always allocated, and those that each micro-batch saves for backward.
    double resident = 0;
    double saved = 0;
    /// A successor may not be in an earlier part.
    std::vector<int> successors;
    std::vector<int> nets;
  };
  /// A tensor, as a hyperedge. Each part that has some of its pins, but not all, pays its cost.
  struct Net {
    /// The nodes that it connects, starting with its source.
    std::vector<int> pins;
    Load cost = 0;
    /// The bytes that each micro-batch holds in a part that receives it.
    double bytes = 0;
  };

  std::vector<Node> nodes;
  std::vector<Net> nets;
  /// For each node of the graph that this one was made from, the node that contains it.
  std::vector<int> node_of;

  [[nodiscard]] Load total_time() const;
  [[nodiscard]] std::vector<std::vector<int>> predecessors() const;
  /// The same cut, of the graph that this one was made from.
  [[nodiscard]] Cut expand(const Cut& cut) const;
};

struct CutRules {
  int parts = 1;
  /// A cut into fewer parts is allowed too.
  bool at_most = false;
  /// The limit for each part, in bytes.
  double memory = std::numeric_limits<double>::infinity();
  /// By part: the micro-batches that it holds at once. With `recomputes`, it holds only their
  /// inputs.
  std::vector<int> held;
  bool recomputes = false;
};

/// What a part's nodes add up to.
struct PartSums {
  Load time = 0;
  Load transfers = 0;
  double resident = 0;
  double saved = 0;
  double received = 0;
  int nodes = 0;

  [[nodiscard]] Load load() const { return time + transfers; }
  [[nodiscard]] double memory(const CutRules& rules, int part) const {
    const int held = rules.held[part];
    return resident + saved * (rules.recomputes ? 1 : held) + received * held;
  }
  [[nodiscard]] bool fits(const CutRules& rules, int part) const {
    return memory(rules, part) <= rules.memory;
  }
};

/// Keeps a part's sums up to date as nodes are added and removed.
class PartAccumulator {
 public:
  explicit PartAccumulator(const CutGraph& graph) : graph_(graph), pins_(graph.nets.size()) {}

  void add(int node) { change(node, 1); }
  void remove(int node) { change(node, -1); }
  [[nodiscard]] const PartSums& sums() const { return sums_; }

 private:
  struct Pins {
    int inside = 0;
    bool has_source = false;
  };
  void change(int node, int sign);

  const CutGraph& graph_;
  std::vector<Pins> pins_;
  PartSums sums_;
};

std::vector<PartSums> sum_parts(const CutGraph& graph, const Cut& cut);
Load heaviest_load(const CutGraph& graph, const Cut& cut);

/// Merges the nodes of each group. A group's number must be below the number of nodes. The result
/// must have no cycle.
CutGraph contract(const CutGraph& graph, const std::vector<int>& group_of);

/// How a profile's times and sizes become loads and bytes.
struct CutCosts {
  /// Loads are those of the profiled batch, and memory that of this share of it.
  double share = 1;
  Bandwidth bandwidth;
  bool recomputes = false;
  /// Use the transfer times that the file gives, where it gives them.
  bool takes_stated_costs = false;
};

/// Operators of one colour become one node, and so do colours that depend on each other in a cycle.
/// Edges between forward operators give the order. Backward operators follow their colour; those
/// that have no forward one are ordered by their edges, reversed.
CutGraph make_cut_graph(const OperatorGraph& graph, const CutCosts& costs);

}  // namespace stepcast::partition
