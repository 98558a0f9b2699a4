#pragma once

// A program says what every rank does in one training step, and leaves only the timing open.
//
// A stage's steps run routines, a routine calls blocks, and a block holds tasks. A layer's forward
// pass is one block, however many layers, micro-batches and devices run it. An imported trace is
// the other extreme: each rank is a stage of its own, with one large block.

#include <algorithm>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "core/collective_kind.h"
#include "core/data_type.h"
#include "core/mesh.h"
#include "core/token_dispatch.h"
#include "workload/launches.h"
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
  /// The fraction of the product that this kernel computes.
  double share = 1;
  /// The whole product runs as this many kernels, each with a part of the m rows.
  int pieces = 1;
  /// If above 0, each of the `batch` products is a kernel, and so many of them run at once.
  int streams = 0;
  /// m is only the mean of the products' rows, so each ends somewhere within a tile.
  bool is_ragged = false;
  /// The `batch` products are those of a rank's experts.
  bool is_grouped = false;
};

/// A flash attention kernel.
struct AttentionShape {
  std::int64_t batch = 1;
  std::int64_t heads = 1;
  std::int64_t queries = 1;
  std::int64_t keys = 1;
  std::int64_t head_dim = 1;
  std::int64_t value_dim = 1;
  /// The fraction of the scores that are not masked out.
  double visible = 0.5;
  bool backward = false;
  DataType type = DataType::bf16;
  Bytes traffic;
  /// If `visible` is a mean over documents that differ: the most tokens that a query looks back.
  int reach = 0;
  /// Other ranks have the rest of the queries.
  bool is_partial = false;
};

/// Memory-bound kernels whose speed differs much more between frameworks than that of the rest.
enum class Specialty : std::uint8_t { none, routing, scan };
template <>
inline constexpr auto enum_names<Specialty> = std::array{"none", "routing", "scan"};

struct Roofline {
  Flops flops;
  DataType type = DataType::bf16;
  Bytes traffic;
  /// The kernel only streams through contiguous memory, which every framework does at full speed.
  bool streams = true;
  /// The work is spread over this many kernels.
  int kernels = 1;
  Specialty specialty = Specialty::none;
  /// The copies of tokens that it places or collects.
  double routed_rows = 0;
};

/// A copy between device memory and host memory.
struct HostCopy {
  Bytes size;
  /// What the CPU reads and writes of its own memory before the copy is complete.
  Bytes cpu_traffic;
};

/// What a kernel costs: a shape, a roofline, or a recorded duration.
using Kernel = std::variant<MatmulShape, AttentionShape, Roofline, HostCopy, Duration>;

/// A rank's part in a collective or a send. The members of a group pair up their calls in order.
struct Communication {
  static constexpr int no_sequence_number = -1;

  CollectiveKind kind = CollectiveKind::all_reduce;
  Bytes bytes;
  /// An index into the stage's communicators.
  int slot = 0;
  /// For a send, this is the receiving end.
  bool receives = false;
  /// A send that leaves without waiting for its receive.
  bool eager = false;
  /// A pipeline transfer carries the input of the module at its call's position, or its gradient.
  bool carries_gradient = false;
  /// A receive of an eager send that leaves its stream free while it waits.
  bool passive = false;
  /// On an out-of-order stream, the members of a group may reach their collectives in different
  /// orders, so each has its place in the group's sequence. A collective is ready when it is ready
  /// on all members, and starts when it is next on all of them.
  int sequence_number = no_sequence_number;
  TokenDispatch dispatch;
};

/// A tensor that a task allocates or, if the size is negative, frees. `--explain` lists these.
struct NamedBytes {
  std::string name;
  Bytes bytes;
};

/// One module's collective that has been merged into a bucket.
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
  /// Allocated when the task starts, and freed when it ends.
  MemoryUse acquires;
  MemoryUse releases;
  /// The operators that it runs, in the graph of the module that is called.
  SmallVector<int, 4> ops;
  /// Replaces `ops` in a bucket, which serves several modules.
  std::vector<BucketPart> parts;
  std::vector<NamedBytes> tensors;
  /// Of those that it allocates, even if they aren't listed.
  Bytes largest_tensor;
  /// In a block that pairs a forward with a backward pass, the task belongs to the backward pass.
  bool of_partner = false;
  /// The host launches nothing more until this task, which is on the main stream, has ended.
  bool synchronises_host = false;
  /// It moves tokens to or from their experts, or works on those that a rank's experts received.
  bool of_experts = false;
  Launches launches;

  void acquire(MemoryKind kind, Bytes size) {
    acquires[kind] += size;
    largest_tensor = std::max(largest_tensor, size);
  }
  void acquire(MemoryKind kind, const std::string& tensor, Bytes size) {
    acquire(kind, size);
    tensors.push_back({tensor, size});
  }
  void release(MemoryKind kind, const std::string& tensor, Bytes size) {
    releases[kind] += size;
    tensors.push_back({tensor, Bytes() - size});
  }
};

/// The name of the tensor between two modules, whichever of them allocates or frees it.
inline std::string boundary_name(bool gradient) {
  return gradient ? "layer input.grad" : "layer input";
}

/// Blocks until a stream has at most `max_pending` unfinished tasks.
struct Wait {
  int stream = 0;
  int max_pending = 0;

  constexpr auto operator<=>(const Wait&) const = default;
};

/// A block starts when the main stream has finished all earlier blocks and its waits are over. Its
/// tasks on other streams may overlap with later blocks.
struct Block {
  std::vector<Wait> waits;
  std::vector<Task> tasks;
};

/// The host's time to launch all the block's tasks.
Duration host_time(const Block& block, const LaunchCosts& costs);

struct Call {
  int block = 0;
  /// Where in the model the block is applied: 0 is the embedding, and 1 the first layer.
  int position = 0;
  int partner_position = 0;
  /// In a routine that pairs a forward with a backward pass, the whole block serves the latter.
  bool of_partner = false;

  [[nodiscard]] int micro_batch_of(const Task& task, const Step& step) const {
    return task.of_partner || of_partner ? step.partner_micro_batch : step.micro_batch;
  }

  [[nodiscard]] int position_of(const Task& task) const {
    return task.of_partner ? partner_position : position;
  }
};

/// What one step of a stage runs, such as a chunk's forward pass.
struct Routine {
  std::string name;
  std::vector<Call> calls;
  /// At its end the host waits for the device, and so is no longer ahead with its launches.
  bool synchronises_host = false;
  /// How many forward and backward passes it holds. The host has an overhead for each.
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
  /// Allocated for the whole step.
  MemoryUse resident;
};

/// A stream runs one task at a time.
struct Stream {
  enum class Order : std::uint8_t { in_order, lowest_ready_first };
  /// Its kernels' time counts as compute, as waiting for the host, or as communication.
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
