#include "sim/folding/colouring.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/integers.h"

namespace stepcast {
namespace {

/// The same edges, as the other side sees them.
ColouredSide transposed(const ColouredSide& side, std::vector<int> colours) {
  ColouredSide other{std::move(colours)};
  other.starts.resize(other.colours.size() + 1);
  for (const ColouredSide::Edge& edge : side.edges) ++other.starts[edge.to];
  std::partial_sum(other.starts.begin(), other.starts.end(), other.starts.begin());
  other.edges.resize(side.edges.size());
  auto edge = side.edges.begin();
  for (int vertex = 0; vertex < length(side.colours); ++vertex) {
    for (int index = side.starts[vertex]; index < side.starts[vertex + 1]; ++index, ++edge)
      other.edges[--other.starts[edge->to]] = {vertex, edge->label};
  }
  return other;
}

/// Splits the colours of one side. When a colour splits, one part keeps its number, so only the
/// neighbours of the other parts have to be looked at again.
class Refiner {
 public:
  explicit Refiner(ColouredSide& side) : side_(side), is_stale_(side.colours.size(), true) {
    for (const int colour : side.colours) {
      sizes_.resize(std::max(length(sizes_), colour + 1));
      ++sizes_[colour];
    }
  }

  /// Returns whether any colour split.
  bool split(Refiner& other) {
    find_parts(other.side_.colours);
    const int colours_before = length(sizes_);
    colour_parts();
    for (const auto [vertex, part] : members_) {
      if (parts_[part].colour < colours_before) continue;
      side_.colours[vertex] = parts_[part].colour;
      for (const ColouredSide::Edge& edge : edges_of(vertex)) other.is_stale_[edge.to] = true;
    }
    return length(sizes_) > colours_before;
  }

 private:
  /// Stale vertices with the same colour and the same neighbourhood.
  struct Part {
    int colour = 0;
    int size = 0;
  };
  struct Member {
    int vertex = 0;
    int part = 0;
  };
  using Edges = std::ranges::subrange<std::deque<ColouredSide::Edge>::iterator>;

  [[nodiscard]] Edges edges_of(int vertex) const {
    const auto first = side_.edges.begin() + side_.starts[vertex];
    return {first, first + (side_.starts[vertex + 1] - side_.starts[vertex])};
  }

  void find_parts(const std::vector<int>& other_colours) {
    parts_.clear();
    members_.clear();
    Numbering numbering;
    Numbering::Sequence signature;
    for (int vertex = 0; vertex < length(is_stale_); ++vertex) {
      if (!is_stale_[vertex]) continue;
      is_stale_[vertex] = false;
      const int colour = side_.colours[vertex];
      if (sizes_[colour] == 1) continue;
      signature.clear();
      for (const auto [to, label] : edges_of(vertex))
        signature.push_back(std::int64_t{label} << 32 | other_colours[to]);
      std::ranges::sort(signature);
      signature.push_back(colour);
      const int part = numbering.number(signature);
      if (part == length(parts_)) parts_.push_back({colour});
      ++parts_[part].size;
      members_.push_back({vertex, part});
    }
  }

  /// The vertices that aren't stale keep their colour. If there are none, the largest part does.
  void colour_parts() {
    for (const Part& part : parts_) sizes_[part.colour] -= part.size;
    std::vector<int> by_size(parts_.size());
    std::iota(by_size.begin(), by_size.end(), 0);
    std::ranges::sort(by_size, std::greater(), [&](int part) { return parts_[part].size; });
    for (const int index : by_size) {
      Part& part = parts_[index];
      if (sizes_[part.colour] > 0) {
        part.colour = length(sizes_);
        sizes_.push_back(0);
      }
      sizes_[part.colour] = part.size;
    }
  }

  ColouredSide& side_;
  /// By colour: the number of its vertices.
  std::vector<int> sizes_;
  /// By vertex: whether a neighbour has changed its colour since it was last looked at.
  std::vector<bool> is_stale_;
  std::vector<Part> parts_;
  std::vector<Member> members_;
};

void number_as_first_seen(std::vector<int>& colours) {
  std::vector<int> numbers;
  int count = 0;
  for (int& colour : colours) {
    if (colour >= length(numbers)) numbers.resize(colour + 1, -1);
    if (numbers[colour] < 0) numbers[colour] = count++;
    colour = numbers[colour];
  }
}

}  // namespace

void ColouredSide::add_vertex(int colour, std::span<const Edge> own) {
  colours.push_back(colour);
  edges.insert(edges.end(), own.begin(), own.end());
  starts.push_back(length(edges));
}

std::vector<int> refine_colours(ColouredSide left, std::vector<int> right_colours) {
  ColouredSide right = transposed(left, std::move(right_colours));
  Refiner of_left(left);
  Refiner of_right(right);
  do {
    of_left.split(of_right);
  } while (of_right.split(of_left));
  number_as_first_seen(right.colours);
  return std::move(right.colours);
}

}  // namespace stepcast
