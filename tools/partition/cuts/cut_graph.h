#pragma once

// An operator graph as the partitioners see it. A node is a set of operators that stay together.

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
    /// Bytes that are always there, and that each micro-batch keeps.
    double resident = 0;
    double saved = 0;
    /// They may not be in an earlier part.
    std::vector<int> successors;
    std::vector<int> nets;
  };
  /// A tensor. Each part that has some of its pins, but not all, pays its cost.
  struct Net {
    /// The source first.
    std::vector<int> pins;
    Load cost = 0;
    /// What a micro-batch keeps of it in a part that receives it.
    double bytes = 0;
  };

  std::vector<Node> nodes;
  std::vector<Net> nets;
  /// By node of the graph that this one was made from.
  std::vector<int> node_of;

  [[nodiscard]] Load total_time() const;
  /// By node.
  [[nodiscard]] std::vector<std::vector<int>> predecessors() const;
  /// The same cut, of the graph that this one was made from.
  [[nodiscard]] Cut expand(const Cut& cut) const;
};

struct CutRules {
  int parts = 1;
  /// Fewer parts will do.
  bool at_most = false;
  /// Of a part, in bytes.
  double memory = std::numeric_limits<double>::infinity();
  /// By part: the micro-batches that it holds at once. With `recomputes`, only as their inputs.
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

/// Those sums, as nodes come and go.
class PartTally {
 public:
  explicit PartTally(const CutGraph& graph) : graph_(graph), pins_(graph.nets.size()) {}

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

/// By part.
std::vector<PartSums> sum_parts(const CutGraph& graph, const Cut& cut);
Load heaviest_load(const CutGraph& graph, const Cut& cut);

/// Joins the nodes that have one group, which is any number below that of the nodes. The result
/// must have no cycle.
CutGraph contract(const CutGraph& graph, const std::vector<int>& group_of);

/// What turns a profile's figures into loads and bytes.
struct CutCosts {
  /// Loads are those of the profiled batch, and memory that of this share of it.
  double share = 1;
  Bandwidth bandwidth;
  bool recomputes = false;
  /// A tensor costs what its file says, if it does.
  bool takes_stated_costs = false;
};

/// Operators of one colour are one node, and so are colours that would each have to come first.
/// Edges between forward operators give the order. Backward operators follow their colour; those
/// that have no forward one are ordered by their edges, reversed.
CutGraph make_cut_graph(const OperatorGraph& graph, const CutCosts& costs);

}  // namespace stepcast::partition
