#include "workload/graph/graph.h"

#include <fmt/format.h>

namespace stepcast {

std::string Op::hash_text() const {
  const int attribute = kind->hashed_attribute == nullptr ? 0 : kind->hashed_attribute(*this);
  return fmt::format("{} {}", attribute, flops_per_element);
}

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

std::int64_t Graph::size_of(std::span<const Dim> some) const {
  std::int64_t product = 1;
  for (const Dim dim : some) product = checked_multiply(product, dims[dim].size);
  return product;
}

std::int64_t Graph::local_size(Tensor tensor, int dim_index) const {
  const TensorInfo& info = (*this)[tensor];
  const std::int64_t size = dims[info.dims[dim_index]].size;
  const AxisList& split = info.placement.split[dim_index];
  return split.empty() ? size : size / mesh.size(split);
}

std::vector<std::int64_t> Graph::local_shape(Tensor tensor) const {
  std::vector<std::int64_t> shape((*this)[tensor].dims.size());
  for (int i = 0; i < length(shape); ++i) shape[i] = local_size(tensor, i);
  return shape;
}

std::int64_t Graph::local_elements(Tensor tensor) const {
  const TensorInfo& info = (*this)[tensor];
  std::int64_t elements = 1;
  for (int i = 0; i < length(info.dims); ++i) {
    std::int64_t size = dims[info.dims[i]].size;
    for (const Axis axis : info.placement.split[i]) size /= mesh.size(axis);
    elements = checked_multiply(elements, size);
  }
  return info.placement.flat.empty() ? elements
                                     : divide_up(elements, mesh.size(info.placement.flat));
}

Bytes Graph::local_bytes(Tensor tensor) const {
  return bytes_of((*this)[tensor].type, local_elements(tensor));
}

bool Graph::has_dim(Tensor tensor, Dimension::Meaning meaning) const {
  return std::ranges::any_of((*this)[tensor].dims,
                             [&](Dim dim) { return dims[dim].meaning == meaning; });
}

}  // namespace stepcast
