#pragma once

#include "workload/graph/builder.h"
#include "workload/job.h"
#include "workload/ops/mask.h"

namespace stepcast {

/// Writes a module's forward pass on one micro-batch. It knows nothing of the layout.
class LayerBuilder : public Builder {
 public:
  struct Projection {
    std::string name;
    Dims features;
  };

  LayerBuilder(std::string name, const Model& of_model, const LayerSpec& of_layer,
               const Training& training, const Framework& of_framework);

  const Model& model;
  const LayerSpec& spec;
  const Framework& framework;
  const Documents& documents;
  const Dim batch;
  const Dim seq;
  const Dim hidden;
  /// What the current mixer or MLP reads of the residual stream, before its norm.
  Tensor residual;

  /// The dimension of this name, which is made if it is new. `split` says how every weight that has
  /// it is sharded, and has no default, so that no weight is replicated by omission.
  Dim dim(const std::string& name, std::int64_t size, Split split,
          Dimension::Meaning meaning = Dimension::Meaning::feature);

  /// Replaces x's dimensions after batch and sequence with `features`, through a new weight. On
  /// [group, expert, slot, feature], it replaces the last, with a weight for each expert.
  Tensor linear(const std::string& name, Tensor x, const Dims& features, bool bias);
  /// Several such projections of x, which run as one matmul. Their biases are added after all.
  Tensors linears(Tensor x, const std::vector<Projection>& projections, bool bias);
  /// Projects x to a latent vector of this width, and normalises that.
  Tensor latent(const std::string& name, Tensor x, int width);
  /// Over the last dimension, with new weights. By default, of the layer's own kind.
  Tensor norm(const std::string& name, Tensor x, std::optional<Norm> kind = {});
};

}  // namespace stepcast
