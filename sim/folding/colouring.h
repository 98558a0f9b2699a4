#pragma once

#include <boost/container_hash/hash.hpp>
#include <cstdint>
#include <deque>
#include <span>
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

/// One side of a bipartite graph with coloured vertices and labelled edges.
struct ColouredSide {
  struct Edge {
    /// A vertex of the other side.
    int to = 0;
    int label = 0;
  };

  void add_vertex(int colour, std::span<const Edge> own);

  std::vector<int> colours;
  /// Vertex v has the edges from `starts[v]` up to `starts[v + 1]`.
  std::vector<int> starts{0};
  /// There are millions, and a deque grows without a second copy.
  std::deque<Edge> edges;
};

/// Colour refinement (1-WL): splits colours as little as possible, until any two vertices of one
/// colour have equally many edges of each label to each colour. Returns the right side's colours,
/// numbered as first seen. Colours must not be negative.
std::vector<int> refine_colours(ColouredSide left, std::vector<int> right_colours);

}  // namespace stepcast
