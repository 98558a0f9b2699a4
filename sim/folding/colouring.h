#pragma once

#include <boost/container_hash/hash.hpp>
#include <cstdint>
#include <unordered_map>
#include <vector>

namespace stepcast {

/// Numbers distinct sequences 0, 1, 2 ... in the order that they are first seen.
class Numbering {
 public:
  using Sequence = std::vector<std::int64_t>;

  int number(const Sequence& sequence) {
    return numbers_.try_emplace(sequence, size()).first->second;
  }
  [[nodiscard]] int size() const { return static_cast<int>(numbers_.size()); }

 private:
  std::unordered_map<Sequence, int, boost::hash<Sequence>> numbers_;
};

/// A bipartite graph with coloured vertices and labelled edges.
struct ColouredGraph {
  struct Edge {
    int left = 0;
    int right = 0;
    int label = 0;
  };

  std::vector<int> left;
  std::vector<int> right;
  std::vector<Edge> edges;
};

/// Colour refinement (1-WL): splits colours as little as possible, until any two vertices of one
/// colour have equally many edges of each label to each colour.
void refine_colours(ColouredGraph& graph);

}  // namespace stepcast
