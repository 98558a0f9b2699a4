#include "workload/ops/array.h"

#include <functional>
#include <numeric>

namespace stepcast {
namespace {

/// See `Graph::zigzag_parts`.
int token_position(int slot, int tokens, int parts) {
  if (parts == 1) return slot;
  const int chunk_size = tokens / (2 * parts);
  const int chunk = slot / chunk_size;
  const int true_chunk = chunk % 2 == 0 ? chunk / 2 : 2 * parts - 1 - chunk / 2;
  return true_chunk * chunk_size + slot % chunk_size;
}

/// How many elements lie together from the dimension at `place` inwards.
std::int64_t run_length(const std::vector<std::int64_t>& shape, int place) {
  return std::accumulate(shape.begin() + std::max(place, 0), shape.end(), std::int64_t{1},
                         std::multiplies());
}

}  // namespace

int Frame::elements() const {
  int product = 1;
  for (const std::vector<int>& along : indices) product *= length(along);
  return product;
}

std::vector<int> Frame::locate(int element) const {
  std::vector<int> whole(indices.size());
  for (int place = length(indices) - 1; place >= 0; element /= size(place--)) {
    whole[place] = indices[place][element % size(place)];
  }
  return whole;
}

Frame frame_of(const Graph& graph, Tensor tensor, const Site& site, int ranks_back) {
  const TensorInfo& info = graph[tensor];
  Frame frame{info.dims};
  for (int place = 0; place < length(info.dims); ++place) {
    const Dimension& dim = graph.dims[info.dims[place]];
    const AxisList& axes = info.placement.split[place];
    const bool is_token = dim.meaning == Dimension::Meaning::token;
    const int parts = graph.mesh.size(axes);
    const int part =
        (graph.mesh.coordinate(site.rank, axes) + parts - (is_token ? ranks_back : 0)) % parts;
    const int size = static_cast<int>(dim.size);

    std::vector<int>& along = frame.indices.emplace_back(size / parts);
    std::iota(along.begin(), along.end(), part * length(along));
    for (int& index : along) {
      if (is_token) index = token_position(index, size, graph.zigzag_parts);
      if (dim.meaning == Dimension::Meaning::sample) index += site.first_sample;
    }
  }
  return frame;
}

Values local_part(const Graph& graph, Tensor tensor, const Site& site, const Values& whole) {
  const Frame frame = frame_of(graph, tensor, site);
  Values part(frame.elements());
  for (int element = 0; element < length(part); ++element) {
    const std::vector<int> indices = frame.locate(element);
    std::int64_t offset = 0;
    for (int place = 0; place < length(indices); ++place) {
      offset = offset * graph.dims[frame.dims[place]].size + indices[place];
    }
    part[element] = whole.at(offset);
  }
  const AxisList& flat = graph[tensor].placement.flat;
  return cut(part, {length(part)}, Movement::flat, graph.mesh.coordinate(site.rank, flat),
             graph.mesh.size(flat));
}

Values cut(const Values& values, const std::vector<std::int64_t>& shape, int place, int index,
           int parts) {
  const std::int64_t run = run_length(shape, place);
  const std::int64_t piece = divide_up(run, parts);
  Values part;
  for (std::int64_t start = 0; start < std::ssize(values); start += run) {
    for (std::int64_t at = index * piece; at < (index + 1) * piece; ++at) {
      part.push_back(at < run ? values[start + at] : 0);
    }
  }
  return part;
}

Values join(const std::vector<Values>& parts, const std::vector<std::int64_t>& shape, int place) {
  const std::int64_t run = run_length(shape, place);
  const std::int64_t piece = divide_up(run, length(parts));
  Values whole(run_length(shape, 0));
  for (std::int64_t at = 0; at < std::ssize(whole); ++at) {
    whole[at] = parts[at % run / piece].at(at / run * piece + at % run % piece);
  }
  return whole;
}

}  // namespace stepcast
