#include "sim/folding/colouring.h"

#include <algorithm>
#include <numeric>

#include "core/integers.h"

namespace stepcast {
namespace {

using Edge = ColouredGraph::Edge;

/// The adjacency lists of one side's vertices.
class Side {
 public:
  Side(int vertices, const std::vector<Edge>& edges, int Edge::* own, int Edge::* other)
      : starts_(vertices + 1), neighbours_(edges.size()) {
    for (const Edge& edge : edges) ++starts_[edge.*own + 1];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    std::vector<int> next = starts_;
    for (const Edge& edge : edges) neighbours_[next[edge.*own]++] = {edge.*other, edge.label};
  }

  /// Returns how many colours there are afterwards.
  int recolour(std::vector<int>& colours, const std::vector<int>& other_colours) const {
    Numbering numbering;
    Numbering::Sequence signature;
    for (int vertex = 0; vertex < length(colours); ++vertex) {
      signature.clear();
      for (int edge = starts_[vertex]; edge < starts_[vertex + 1]; ++edge) {
        const auto [neighbour, label] = neighbours_[edge];
        signature.push_back(std::int64_t{label} << 32 | other_colours[neighbour]);
      }
      std::ranges::sort(signature);
      signature.push_back(colours[vertex]);
      colours[vertex] = numbering.number(signature);
    }
    return numbering.size();
  }

 private:
  std::vector<int> starts_;
  std::vector<std::pair<int, int>> neighbours_;
};

}  // namespace

void refine_colours(ColouredGraph& graph) {
  const Side left(length(graph.left), graph.edges, &Edge::left, &Edge::right);
  const Side right(length(graph.right), graph.edges, &Edge::right, &Edge::left);
  for (int before = -1, colours = 0; colours != before;) {
    before = colours;
    colours = left.recolour(graph.left, graph.right);
    colours += right.recolour(graph.right, graph.left);
  }
}

}  // namespace stepcast
