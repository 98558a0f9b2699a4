#pragma once

// What every rank does in one step, with nothing left to decide but the timing.
//
// A stage's steps run routines, a routine calls blocks, and a block holds tasks. A layer's forward
// pass is one block, however many layers, micro-batches and devices run it. A foreign trace is the
// other extreme: each rank is a stage of its own, with one large block.

#include <string>
#include <variant>
#include <vector>

#include "core/collective_kind.h"
#include "core/data_type.h"
#include "core/mesh.h"
#include "workload/program/memory.h"
#include "workload/program/step_list.h"

namespace stepcast {

/// `batch` products of an m x k by a k x n matrix.
struct MatmulShape {
  std::int64_t batch = 1;
  std::int64_t m = 1;
  std::int64_t n = 1;
  std::int64_t k = 1;
  DataType type = DataType::bf16;
  /// Read from and written to device memory.
  Bytes traffic;
  /// The part of the product that this kernel does.
  double share = 1;
  /// The whole product runs as this many kernels, each with a part of the m rows.
  int pieces = 1;
};

/// A flash attention kernel.
struct AttentionShape {
  std::int64_t batch = 1;
  std::int64_t heads = 1;
  std::int64_t queries = 1;
  std::int64_t keys = 1;
  std::int64_t head_dim = 1;
  std::int64_t value_dim = 1;
  /// The share of the scores that the mask leaves.
  double visible = 0.5;
  bool backward = false;
  DataType type = DataType::bf16;
  Bytes traffic;
};

struct Roofline {
  Flops flops;
  DataType type = DataType::bf16;
  Bytes traffic;
  /// It only streams through contiguous memory, which every framework does at the device's best.
  bool streams = true;
};

/// Between the device's memory and the host's.
struct HostCopy {
  Bytes size;
};

/// What a kernel costs: a shape, a roofline, or a recorded duration.
using Kernel = std::variant<MatmulShape, AttentionShape, Roofline, HostCopy, Duration>;

/// A rank's part in a collective or a send. The members of a group pair up their calls in order.
struct Communication {
  static constexpr int no_turn = -1;

  CollectiveKind kind = CollectiveKind::all_reduce;
  Bytes bytes;
  /// Which of the stage's communicators.
  int slot = 0;
  /// For a send, this is the receiving end.
  bool receives = false;
  /// A send that leaves without waiting for its receive.
  bool eager = false;
  /// A pipeline transfer carries the activation at its call's position, or else its gradient.
  bool carries_gradient = false;
  /// A receive of an eager send that leaves its stream free while it waits.
  bool passive = false;
  /// For a collective on a stream without order, whose members may reach their calls in different
  /// orders: which of the group's calls it is. It is ready once it is ready for all of them, and
  /// starts once it is next for all.
  int turn = no_turn;
};

/// For explanations: part of what a task acquires or, if negative, releases.
struct NamedBytes {
  std::string name;
  Bytes bytes;
};

/// A module's own collective that a bucket stands in for.
struct BucketPart {
  int block = 0;
  int task = 0;
  /// How far the module is from the position at which the bucket is called.
  int offset = 0;
};

struct Task {
  std::string name;
  std::variant<Kernel, Communication> work;
  int stream = 0;
  /// Tasks of the same block that must finish first.
  std::vector<int> after;
  /// Taken when the task starts, and given back when it ends.
  MemoryUse acquires;
  MemoryUse releases;
  /// The operators that it stands for, in the graph of the module that is called.
  std::vector<int> ops;
  /// In place of those, if it serves several modules.
  std::vector<BucketPart> parts;
  std::vector<NamedBytes> tensors;
  /// In a block that interleaves two passes: it belongs to the second.
  bool of_partner = false;

  void acquire(MemoryKind kind, const std::string& tensor, Bytes size) {
    acquires[kind] += size;
    tensors.push_back({tensor, size});
  }
  void release(MemoryKind kind, const std::string& tensor, Bytes size) {
    releases[kind] += size;
    tensors.push_back({tensor, Bytes() - size});
  }
};

inline int Step::micro_batch_of(const Task& task) const {
  return task.of_partner ? partner_micro_batch : micro_batch;
}

/// What passes between two modules is called this, whichever of them takes or frees it.
inline std::string boundary_name(bool gradient) {
  return gradient ? "layer input.grad" : "layer input";
}

/// Holds until a stream has at most `leave` unfinished tasks.
struct Wait {
  int stream = 0;
  int leave = 0;

  constexpr auto operator<=>(const Wait&) const = default;
};

/// A block opens when the main stream has finished all earlier blocks and its waits hold. Its
/// tasks on other streams may run on beside later blocks.
struct Block {
  std::vector<Wait> waits;
  std::vector<Task> tasks;
};

struct Call {
  int block = 0;
  /// Where in the model the block is applied: see `module_at`.
  int position = 0;
  int partner_position = 0;

  [[nodiscard]] int position_of(const Task& task) const {
    return task.of_partner ? partner_position : position;
  }
};

/// What one step of a stage runs, such as a chunk's forward pass.
struct Routine {
  std::string name;
  std::vector<Call> calls;
  /// At its end the host waits for the device, and so loses its lead.
  bool synchronises_host = false;
  /// Forward and backward passes in it, each of which the host has to set up.
  int passes = 0;
};

/// A family of groups. A group's ranks are on the listed stages, and otherwise differ only along
/// `span`. For a send, the sender's stage is listed first.
struct Communicator {
  /// The axis, as results name it.
  std::string name;
  AxisList span;
  std::vector<int> stages;

  bool operator==(const Communicator&) const = default;
};

struct StageProgram {
  static constexpr int unused_slot = -1;

  StepList steps;
  /// By slot: an index into the program's communicators.
  std::vector<int> communicators;
  /// Held through the whole step.
  MemoryUse resident;
};

/// A stream runs one task at a time.
struct Stream {
  enum class Order : std::uint8_t { in_order, lowest_ready_first };
  /// What a kernel on it counts as: compute, waiting for the host, or communication.
  enum class Role : std::uint8_t { device, host, link };

  std::string name;
  Order order = Order::in_order;
  Role role = Role::device;
};

inline constexpr int main_stream = 0;

struct Program {
  Mesh mesh;
  /// A rank's coordinate on this axis is its stage, and picks its program.
  Axis stage_axis = 0;
  std::vector<Stream> streams;
  std::vector<Communicator> communicators;
  std::vector<Block> blocks;
  std::vector<Routine> routines;
  std::vector<StageProgram> stages;
  /// Without a barrier between steps, their period shows only when several run in a row.
  int repeats = 1;

  [[nodiscard]] int stage_of(Rank rank) const { return mesh.coordinate(rank, stage_axis); }
  /// The group that holds `rank`: ascending within each stage, and the stages as listed.
  [[nodiscard]] std::vector<Rank> members(const Communicator& communicator, Rank rank) const;
  /// For each block, how many times the stage runs it.
  [[nodiscard]] std::vector<std::int64_t> block_counts(int stage) const;
};

/// What one rank of a stage communicates in a step, on one axis and of one kind.
struct CommunicationTotal {
  std::string axis;
  CollectiveKind kind = CollectiveKind::all_reduce;
  std::int64_t count = 0;
  Bytes bytes;
};

/// Sorted by axis and kind. Receives are left out, and `send_recv` counts as a send.
std::vector<CommunicationTotal> communication_totals(const Program& program, int stage);

}  // namespace stepcast
