#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/names.h"
#include "core/units.h"

namespace stepcast {

enum class ScheduleKind : std::uint8_t {
  gpipe,
  one_f_one_b,
  interleaved,
  zb_1p,
  zb_2p,
  zb_v,
  dualpipe,
  dualpipe_v,
  custom
};
template <>
inline constexpr auto enum_names<ScheduleKind> = std::array{
    "gpipe", "1f1b", "interleaved", "zb-1p", "zb-2p", "zb-v", "dualpipe", "dualpipe-v", "custom"};

/// All that the rest of the program may know of a kind of schedule. For `custom`, each trait says
/// what some file's order might do, and `Layout` says what the given one does.
struct ScheduleTraits {
  /// The user chooses how many chunks a stage has. Micro-batches then go in groups of pp.
  bool interleaves = false;
  /// Each stage has two chunks, and one stage has the model's first and last.
  bool v_shaped = false;
  /// Half of the micro-batches run through a second copy of the model, from the other end.
  bool bidirectional = false;
  /// Some weight gradients run apart from their input gradients.
  bool splits_backward = false;
  /// Some forward passes are interleaved with a backward pass. This needs 2 x pp micro-batches.
  bool pairs_passes = false;
  /// There is no barrier between steps.
  bool zero_bubble = false;
  /// If above 0, the order is planned from the stages' costs, and may hold this many times the
  /// activations of 1F1B. Otherwise it depends on the pipeline's shape alone.
  int memory_budget = 0;
  /// No order of sends deadlocks if each waits for its receive.
  bool allows_blocking_sends = false;
  bool in_megatron = false;
  /// It alternates between forward and backward passes, which `software.ep_overlap` can pair.
  bool alternates = false;
  bool from_file = false;
};

const ScheduleTraits& traits_of(ScheduleKind kind);

/// An order that is planned from estimated costs can turn out slower than one with a smaller memory
/// budget. Returns the kinds with smaller budgets, down to 1F1B, or none if `kind` is not planned.
std::vector<ScheduleKind> tighter_schedules(ScheduleKind kind);

/// One kind that stands for all those whose modules are lowered to the same blocks as this one's.
inline ScheduleKind with_same_blocks(ScheduleKind kind) {
  return traits_of(kind).splits_backward ? kind : ScheduleKind::interleaved;
}

/// Without a barrier between them, steps settle into their period by the last of this many.
inline constexpr int steps_to_settle = 3;

/// The limit on chunks times micro-batches. It keeps a schedule's list of actions under 100 MB.
inline constexpr std::int64_t max_chunk_passes = 1 << 20;

/// One pass of one micro-batch through one chunk of the model.
struct Action {
  /// `backward` is the input gradient and the weight gradient together.
  enum class Kind : std::uint8_t { forward, backward, input_gradient, weight_gradient };

  Kind kind = Kind::forward;
  int micro_batch = 0;
  int chunk = 0;
  /// A forward that runs together with the backward after it, each computing while the other
  /// communicates.
  bool paired = false;

  bool operator==(const Action&) const = default;
  /// As PyTorch's pipelining writes it: "2F0" is chunk 2's forward of micro-batch 0.
  [[nodiscard]] std::string text() const;
};

/// A pipeline schedule as data. Chunks are numbered along the model.
struct Schedule {
  int micro_batches = 0;
  std::vector<int> stage_of_chunk;
  /// For each stage, its actions in order.
  std::vector<std::vector<Action>> stages;
  /// The second half of the micro-batches runs through a second copy of the model, laid out from
  /// the other end.
  bool bidirectional = false;

  [[nodiscard]] bool starts_at_other_end(int micro_batch) const {
    return bidirectional && micro_batch >= micro_batches / 2;
  }
  [[nodiscard]] int stage_of(int chunk, int micro_batch) const {
    return starts_at_other_end(micro_batch) ? length(stages) - 1 - stage_of_chunk[chunk]
                                            : stage_of_chunk[chunk];
  }
  [[nodiscard]] bool splits_backward() const;
  [[nodiscard]] bool pairs_passes() const;
  /// By chunk: the most micro-batches whose activations it holds at once, until their weight
  /// gradients.
  [[nodiscard]] std::vector<int> micro_batches_in_flight() const;
  /// Leaves only the forward passes, for inference.
  void drop_backward_passes();
  bool operator==(const Schedule&) const = default;
};

/// The time and memory that one micro-batch takes in one chunk.
struct ChunkCosts {
  Duration forward;
  Duration input_gradient;
  Duration weight_gradient;
  Bytes held_after_forward;
  Bytes held_after_input_gradient;
  /// How much sooner a `backward` pass ends than its two halves would, one after the other.
  Duration saving_if_joined;
  /// The part of both passes that sends tokens to experts and back.
  Duration token_exchanges;

  [[nodiscard]] Duration backward() const {
    return input_gradient + weight_gradient - saving_if_joined;
  }
  ChunkCosts& operator+=(const ChunkCosts& other);
  bool operator==(const ChunkCosts&) const = default;
};

/// The pipeline that a schedule is made for. Only schedules with a `memory_budget` read the costs.
struct PipelineShape {
  int stages = 1;
  int micro_batches = 1;
  int virtual_stages = 1;
  std::vector<ChunkCosts> costs;
  Duration transfer;
  /// As `Layout::ep_overlap`.
  bool pairs_passes = false;
};

/// The schedule's condition on the number of micro-batches, in words. Empty if the shape meets it.
std::string unmet_need(ScheduleKind kind, const PipelineShape& shape);

/// The kind must not be `custom`, and the shape must have no `unmet_need`.
Schedule make_schedule(ScheduleKind kind, const PipelineShape& shape);

/// Throws an InputError unless every pass occurs once, on its chunk's stage, and in an order that
/// lets all stages finish.
void check_schedule(const Schedule& schedule);

}  // namespace stepcast
