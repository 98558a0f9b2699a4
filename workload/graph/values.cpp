#include "workload/graph/values.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace stepcast {
namespace {

/// See `Graph::zigzag_parts`.
int token_position(int stored_at, int tokens, int parts) {
  if (parts == 1) return stored_at;
  const int chunk_size = tokens / (2 * parts);
  const int chunk = stored_at / chunk_size;
  const int true_chunk = chunk % 2 == 0 ? chunk / 2 : 2 * parts - 1 - chunk / 2;
  return true_chunk * chunk_size + stored_at % chunk_size;
}

/// How many elements lie together from one dimension inwards.
std::int64_t run_length(const std::vector<std::int64_t>& shape, int dim_index) {
  return std::accumulate(shape.begin() + std::max(dim_index, 0), shape.end(), std::int64_t{1},
                         std::multiplies());
}

}  // namespace

int LocalShard::elements() const {
  int product = 1;
  for (const std::vector<int>& along : indices) product *= length(along);
  return product;
}

std::vector<int> LocalShard::global_indices(int element) const {
  std::vector<int> global(indices.size());
  for (int i = length(indices) - 1; i >= 0; element /= size(i--))
    global[i] = indices[i][element % size(i)];
  return global;
}

LocalShard shard_of(const Graph& graph, Tensor tensor, const RankContext& context, int ranks_back) {
  const TensorInfo& info = graph[tensor];
  LocalShard shard{info.dims};
  for (int i = 0; i < length(info.dims); ++i) {
    const Dimension& dim = graph.dims[info.dims[i]];
    const AxisList& axes = info.placement.split[i];
    const bool is_token = dim.meaning == Dimension::Meaning::token;
    const int parts = graph.mesh.size(axes);
    const int part =
        (graph.mesh.coordinate(context.rank, axes) + parts - (is_token ? ranks_back : 0)) % parts;
    const int size = static_cast<int>(dim.size);

    std::vector<int>& along = shard.indices.emplace_back(size / parts);
    std::iota(along.begin(), along.end(), part * length(along));
    for (int& index : along) {
      if (is_token) index = token_position(index, size, graph.zigzag_parts);
      if (dim.meaning == Dimension::Meaning::sample) index += context.first_sample;
    }
  }
  return shard;
}

Values local_part(const Graph& graph, Tensor tensor, const RankContext& context,
                  const Values& whole) {
  const LocalShard shard = shard_of(graph, tensor, context);
  Values part(shard.elements());
  for (int element = 0; element < length(part); ++element) {
    const std::vector<int> indices = shard.global_indices(element);
    std::int64_t offset = 0;
    for (int i = 0; i < length(indices); ++i)
      offset = offset * graph.dims[shard.dims[i]].size + indices[i];
    part[element] = whole.at(offset);
  }
  const AxisList& flat = graph[tensor].placement.flat;
  return cut(part, {length(part)}, Movement::flat, graph.mesh.coordinate(context.rank, flat),
             graph.mesh.size(flat));
}

Values cut(const Values& values, const std::vector<std::int64_t>& shape, int dim_index, int index,
           int parts) {
  const std::int64_t run = run_length(shape, dim_index);
  const std::int64_t piece = divide_up(run, parts);
  Values part;
  for (std::int64_t start = 0; start < std::ssize(values); start += run) {
    for (std::int64_t at = index * piece; at < (index + 1) * piece; ++at)
      part.push_back(at < run ? values[start + at] : 0);
  }
  return part;
}

Values join(const std::vector<Values>& parts, const std::vector<std::int64_t>& shape,
            int dim_index) {
  const std::int64_t run = run_length(shape, dim_index);
  const std::int64_t piece = divide_up(run, length(parts));
  Values whole(run_length(shape, 0));
  for (std::int64_t at = 0; at < std::ssize(whole); ++at)
    whole[at] = parts[at % run / piece].at(at / run * piece + at % run % piece);
  return whole;
}

int Invocation::row_size(int index) const {
  return static_cast<int>(graph.local_shape(op.inputs[index]).back());
}

Row Invocation::row(int index, int number) const {
  const std::size_t size = row_size(index);
  return {&input(index).at(number * size), size};
}

Results Invocation::map_reduce(double (*term)(double, double)) const {
  struct Loop {
    Dim dim = 0;
    int size = 0;
    int index = 0;
    std::array<int, 3> strides{};
  };
  const std::array shards{output_shard(), input_shard(0), input_shard(length(inputs) - 1)};
  std::vector<Loop> loops;
  for (int operand = 0; operand < length(shards); ++operand) {
    const LocalShard& shard = shards[operand];
    for (int i = length(shard.dims) - 1, stride = 1; i >= 0; stride *= shard.size(i--)) {
      auto loop = std::ranges::find(loops, shard.dims[i], &Loop::dim);
      if (loop == loops.end()) loop = loops.insert(loop, {shard.dims[i], shard.size(i)});
      loop->strides[operand] = stride;
    }
  }
  Values result(shards[0].elements());
  std::array<int, 3> at{};
  for (bool more = true; std::exchange(more, false);) {
    result[at[0]] += term(input(0)[at[1]], (*inputs.back())[at[2]]);
    for (Loop& loop : loops) {
      more = ++loop.index < loop.size;
      const int move = more ? 1 : 1 - loop.size;
      for (int operand = 0; operand < 3; ++operand) at[operand] += move * loop.strides[operand];
      if (more) break;
      loop.index = 0;
    }
  }
  return {result};
}

}  // namespace stepcast
