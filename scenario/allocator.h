#pragma once

#include "workload/program/training_step.h"

namespace stepcast {

/// The memory that the software takes beyond the live tensors.
struct MemoryOverheads {
  double allocator_slack = 0;
  double spare_blocks = 0;
  double tp_buffers = 0;
  Bytes runtime;
};

// clang-format off
inline Keys allocator_keys() {
  using namespace key_type;
  return {
    {"software.allocator_slack", number("0", "10"), "0.03", used_by::all, member<&MemoryOverheads::allocator_slack>, Fit{"0.001", "0.5", 0.8},
     "The memory that the allocator reserves beyond the live tensors, as a share of them."},
    {"software.allocator_spare_blocks", factor(), "0.3", used_by::model_and_replay, member<&MemoryOverheads::spare_blocks>, Fit{"0.01", "6", 1.2},
     "The number of freed blocks that stay reserved, each as large as the stage's largest temporary tensor."},
    {"software.allocator_tp_buffers", factor(), "4", used_by::run_and_replay, member<&MemoryOverheads::tp_buffers>, Fit{"0.1", "128", 1.5},
     "The number of buffers that stay reserved if tensor-parallel collectives overlap, each as large as one gathered activation."},
    {"software.runtime_memory", {Kind::bytes, "0 B", "1024 TiB"}, "2 GiB", used_by::all, member<&MemoryOverheads::runtime>, Fit{"0.1 GiB", "32 GiB", 0.6},
     "The memory that a process holds outside its allocator, for its CUDA context and the communication library's buffers."},
  };
}
// clang-format on

/// The sizes of the spare blocks and the tp buffers on one stage.
struct BlockSizes {
  Bytes largest_tensor;
  Bytes tp_buffer;
};

Bytes largest_tensor(const Block& block);
Bytes tp_buffer(const Job& job, const Modules& modules);

/// Returns the sizes for each stage.
std::vector<BlockSizes> block_sizes(const Job& job, const TrainingStep& step);

/// The memory that the allocator reserves if the live tensors peak at `live`.
Bytes reserved_memory(Bytes live, const BlockSizes& sizes, const MemoryOverheads& overheads);

}  // namespace stepcast
