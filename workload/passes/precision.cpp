#include "workload/passes/precision.h"

#include <map>
#include <utility>

#include "workload/ops/cast.h"

namespace stepcast {

void apply_recipe(Graph& graph, const Recipe& recipe) {
  std::map<Tensor, Tensor> quantized;
  for (Op& op : std::exchange(graph.ops, {})) {
    if (op.has_tag("linear")) {
      const Tensor x = op.inputs[0];
      Tensor& cast = quantized[x];
      if (!cast) {
        cast = graph.add({graph[x].name + ".cast", graph[x].dims, recipe.activations});
        // With the matmul's tags, the cast is recomputed and offloaded along with it.
        graph.ops.push_back({.kind = &ops::cast_op,
                             .name = graph[cast].name,
                             .inputs = {x},
                             .outputs = {cast},
                             .tags = op.tags,
                             .inner_layer = op.inner_layer});
      }
      op.inputs[0] = cast;
      graph[op.inputs[1]].quantized = recipe.weights;
      op.gradient_format = recipe.gradients;
    }
    graph.ops.push_back(std::move(op));
  }
}

}  // namespace stepcast
