#pragma once

#include "workload/layers/layer.h"
#include "workload/ops/sparse_attention.h"

namespace stepcast::sparse_attention {

/// Adds the layer's indexer, and returns the entries that each query selects along with its
/// inputs. `make_keys` gives [batch, entry, `width`] from x. It learns from a loss of its own, so
/// no gradient reaches x or the queries' `latent` vector through it.
ops::SparseInputs index(LayerBuilder& g, Tensor x, Tensor latent, const ops::Selection& selection,
                        const std::function<Tensor(Tensor x, Dim width)>& make_keys);

/// As in Megatron, each tp rank runs the whole indexer.
void place_indexer(const Graph& graph, const Layout& layout, Strategy& strategy);

void shrink_indexer(LayerSpec& spec, const ShrinkTarget& target);

}  // namespace stepcast::sparse_attention
