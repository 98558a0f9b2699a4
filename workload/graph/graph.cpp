#include "workload/graph/graph.h"

namespace stepcast {
namespace {

std::int64_t local_size(const Graph& graph, const TensorInfo& info, int place) {
  const std::int64_t whole = graph.dims[info.dims[place]].size;
  const AxisList& split = info.placement.split[place];
  return split.empty() ? whole : whole / graph.mesh.size(split);
}

}  // namespace

Tensor Graph::add(TensorInfo tensor) {
  tensor.placement.split.resize(tensor.dims.size());
  tensors.push_back(std::move(tensor));
  return {length(tensors) - 1};
}

Tensor Graph::add_like(Tensor like, Placement placement) {
  const TensorInfo& model = (*this)[like];
  return add({.name = model.name,
              .dims = model.dims,
              .type = model.type,
              .placement = std::move(placement)});
}

std::vector<std::int64_t> Graph::local_shape(Tensor tensor) const {
  const TensorInfo& info = (*this)[tensor];
  std::vector<std::int64_t> shape(info.dims.size());
  for (int place = 0; place < length(shape); ++place) shape[place] = local_size(*this, info, place);
  return shape;
}

std::int64_t Graph::local_elements(Tensor tensor) const {
  const TensorInfo& info = (*this)[tensor];
  std::int64_t elements = 1;
  for (int place = 0; place < length(info.dims); ++place)
    elements = checked_multiply(elements, local_size(*this, info, place));
  return divide_up(elements, mesh.size(info.placement.flat));
}

Bytes Graph::local_bytes(Tensor tensor) const {
  return element_size((*this)[tensor].type) * local_elements(tensor);
}

}  // namespace stepcast
