#pragma once

#include <vector>

#include "workload/job.h"

namespace stepcast {

/// The first chunk also holds the embedding and the last the head, so only they may have no layer.
bool can_split(SplitRule rule, int layers, int chunks);

/// The number of layers in each chunk. `times` has forward and backward of the embedding, each
/// layer and the head. Only `balanced` looks at them: it makes the slowest chunk as fast as it can
/// be.
std::vector<int> split_layers(SplitRule rule, int chunks, const std::vector<Duration>& times);

/// The `balanced` rule, where the chunks run on different kinds of device. `times` are by kind.
std::vector<int> balance_layers(const std::vector<std::vector<Duration>>& times,
                                const std::vector<int>& kind_of_chunk);

/// Where a stage holds a chunk and its mirror image, moves layers away from the slowest stage while
/// that makes it faster, and the slowest chunk at most a tenth slower.
void balance_mirrored_stages(std::vector<int>& layers, const std::vector<Duration>& times);

/// nanotron's rule: a chunk ends with the layer that completes its share of the running total.
/// `weights` has each layer's and then the head's. There must be a layer for each chunk.
std::vector<int> split_by_weights(int chunks, const std::vector<std::int64_t>& weights);

}  // namespace stepcast
