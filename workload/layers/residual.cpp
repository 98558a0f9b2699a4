#include "workload/layers/residual.h"

#include "workload/ops/add.h"
#include "workload/ops/einsum.h"
#include "workload/ops/hyper_connection.h"

namespace stepcast {
namespace {

/// Each token's weights for reading the streams and, if it `writes`, for writing and mixing them.
Tensor hyper_connection(LayerBuilder& g, const std::string& name, Tensor x, bool writes) {
  const int streams = g.model.residual_streams;
  const Dim count = writes ? g.dim("stream_weight", (2 + streams) * streams, Split::replicated)
                           : g.dim("read_weight", streams, Split::replicated);
  const Dim kinds = writes ? g.dim("weight_kind", 3, Split::replicated)
                           : g.dim("read_kind", 1, Split::replicated);
  const Tensor squares = ops::square_sum(g, name + ".squares", x);
  const Tensor matrix = g.weight(name + ".weight", {g.dims_of(x)[2], g.hidden, count});
  const Tensor logits = ops::einsum(g, name + ".logits", x, matrix, {g.batch, g.seq, count});
  const Tensor bias = g.weight(name + ".bias", {count});
  return ops::stream_weights(g, name + ".weights", logits, squares, bias,
                             g.weight(name + ".scale", {kinds}), {streams, g.model.hidden});
}

}  // namespace

Dims residual_dims(LayerBuilder& g) {
  const int streams = g.model.residual_streams;
  if (streams == 1) return {g.batch, g.seq, g.hidden};
  return {g.batch, g.seq, g.dim("stream", streams, Split::replicated), g.hidden};
}

Tensor widen_residual(LayerBuilder& g, Tensor x) {
  return g.model.residual_streams == 1 ? x : ops::broadcast(g, "streams", x, residual_dims(g));
}

Tensor collapse_residual(LayerBuilder& g, Tensor x) {
  if (g.model.residual_streams == 1) return x;
  return ops::read_streams(g, "collapse.read", x, hyper_connection(g, "collapse", x, false));
}

Tensor add_branch(LayerBuilder& g, const std::string& name, Tensor x,
                  const std::function<Tensor(Tensor)>& branch) {
  if (g.model.residual_streams == 1) return ops::add(g, name, x, branch(g.residual = x));
  const Tensor weights = hyper_connection(g, name, x, true);
  g.residual = ops::read_streams(g, name + ".read", x, weights);
  return ops::write_streams(g, name, x, weights, branch(g.residual));
}

}  // namespace stepcast
