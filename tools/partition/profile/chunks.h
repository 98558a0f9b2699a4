#pragma once

// Turns a cut of an operator graph into what the assembler takes: modules' blocks, and the edges
// between chunks.

#include "sim/device.h"
#include "tools/partition/profile/operator_graph.h"
#include "workload/program/assembly.h"

namespace stepcast {

/// By operator, its chunk. No tensor between forward operators leads to an earlier chunk.
using ChunkAssignment = std::vector<int>;

/// A tensor goes straight to each chunk that reads it, and all that a pass has for one chunk is one
/// message. `share` is a micro-batch as a fraction of the profiled batch.
std::vector<ChunkEdge> chunk_edges(const OperatorGraph& graph, const ChunkAssignment& chunk_of,
                                   double share);

/// The bytes that a module receives for one micro-batch.
struct ReceivedBytes {
  Bytes activations;
  Bytes gradients;
};

/// Makes the module's passes allocate what they receive: the activations until the weight gradients
/// are done, and the gradients while the input gradients run.
void hold_received(const ReceivedBytes& received, bool trains, std::map<Phase, Block>& blocks);

/// How the chunks of a profiled graph run.
struct ProfileRun {
  /// A micro-batch, as a fraction of the profiled batch.
  double share = 1;
  /// A chunk keeps only its inputs, and repeats its forward pass before its backward pass.
  bool recomputes = false;
};

/// Makes one module of each chunk, with a task for each operator, and fills in the step's
/// `module_of` and `chunk_of`. A stage all-reduces all its gradients at once, after its last pass.
BlockLibrary lower_profile(const Job& job, const OperatorGraph& graph,
                           const ChunkAssignment& chunk_of, const ProfileRun& run,
                           const std::vector<ChunkEdge>& edges, TrainingStep& step);

/// Replaces each run of blocks that only compute by one task, which takes as long and from its
/// start holds their peak memory. That is far quicker to simulate, but ignores the host's launches.
void merge_kernels(Program& program, const Device& device);

}  // namespace stepcast
