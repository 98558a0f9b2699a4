#include "sim/folding/colouring.h"

#include <map>

#include "core/integers.h"
#include "support/property.h"

namespace stepcast::test {
namespace {

TEST(ColourRefinement, SplitsAPathByDistanceFromItsEnds) {
  // Four left vertices join five right ones in a row.
  ColouredSide left;
  for (int vertex = 0; vertex < 4; ++vertex)
    left.add_vertex(0, std::vector<ColouredSide::Edge>{{vertex, 0}, {vertex + 1, 0}});
  EXPECT_EQ(refine_colours(left, {0, 0, 0, 0, 0}), (std::vector{0, 1, 2, 1, 0}));
  EXPECT_EQ(refine_colours(left, {7, 0, 0, 0, 0}), (std::vector{0, 1, 2, 3, 4}));
}

/// By the definition: each round gives every vertex the colour of its whole neighbourhood. The
/// right vertices come first.
std::vector<int> refined_in_rounds(const ColouredSide& left, const std::vector<int>& right) {
  std::vector<int> colours = right;
  for (const int colour : left.colours) colours.push_back(-1 - colour);
  for (int round = 0; round < length(colours); ++round) {
    using Neighbourhood = std::map<std::pair<int, int>, int>;
    std::vector<Neighbourhood> around(colours.size());
    for (int vertex = 0; vertex < length(left.colours); ++vertex) {
      for (int edge = left.starts[vertex]; edge < left.starts[vertex + 1]; ++edge) {
        const auto [to, label] = left.edges[edge];
        ++around[length(right) + vertex][{colours[to], label}];
        ++around[to][{colours[length(right) + vertex], label}];
      }
    }
    std::map<std::pair<int, Neighbourhood>, int> numbers;
    for (int vertex = 0; vertex < length(colours); ++vertex) {
      colours[vertex] =
          numbers.try_emplace({colours[vertex], around[vertex]}, length(numbers)).first->second;
    }
  }
  colours.resize(right.size());
  return colours;
}

TEST(ColourRefinementProperty, EqualsRecolouringEveryVertexInEveryRound) {
  for_all([] {
    // Rings with a few extra edges split late, and seldom completely.
    std::vector<int> right(draw(1, 24));
    right[draw(0, length(right) - 1)] = draw(0, 1);
    ColouredSide left;
    const int step = draw(1, 3);
    for (int vertex = 0; vertex < length(right); ++vertex) {
      std::vector<ColouredSide::Edge> edges{{vertex, 0}, {(vertex + step) % length(right), 0}};
      if (draw(0, 15) == 0) edges.push_back({draw(0, length(right) - 1), draw(0, 1)});
      left.add_vertex(draw(0, 15) == 0 ? 1 : 0, edges);
    }
    RC_ASSERT(refine_colours(left, right) == refined_in_rounds(left, right));
  });
}

}  // namespace
}  // namespace stepcast::test
