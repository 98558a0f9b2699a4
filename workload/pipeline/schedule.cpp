#include "workload/pipeline/schedule.h"

#include <algorithm>
#include <deque>

#include "workload/pipeline/zero_bubble.h"

namespace stepcast {
namespace {

using Kind = Action::Kind;

/// After `warm_up` forward passes, a stage alternates between forward and backward.
std::vector<Action> alternating_order(const PipelineShape& shape, int stage, int warm_up) {
  const int stages = shape.stages;
  const int chunks = shape.virtual_stages;
  const int units = shape.micro_batches * chunks;
  warm_up = std::min(warm_up, units);

  // A group of `stages` micro-batches goes through each chunk in turn.
  std::vector<Action> order(2 * static_cast<std::size_t>(units));
  int unit = 0;
  for (int group = 0; group < shape.micro_batches; group += stages) {
    const int end = std::min(group + stages, shape.micro_batches);
    for (int turn = 0; turn < chunks; ++turn) {
      for (int micro_batch = group; micro_batch < end; ++micro_batch, ++unit) {
        // Each pass comes after the earlier ones of its kind, and after so many of the other kind.
        order[unit + std::max(unit - warm_up, 0)] = {Kind::forward, micro_batch,
                                                     turn * stages + stage,
                                                     shape.pairs_passes && unit >= warm_up};
        order[unit + std::min(unit + warm_up + 1, units)] = {Kind::backward, micro_batch,
                                                             (chunks - 1 - turn) * stages + stage};
      }
    }
  }
  return order;
}

std::vector<Action> gpipe_order(const PipelineShape& shape, int stage) {
  return alternating_order(shape, stage, shape.micro_batches * shape.virtual_stages);
}

/// With several chunks, this is Megatron's interleaving.
std::vector<Action> one_f_one_b_order(const PipelineShape& shape, int stage) {
  const int later = shape.stages - stage - 1;
  const int chunks = shape.virtual_stages;
  // A pair needs both its inputs at once, and its two passes must be of different micro-batches.
  const int ahead = 2 * later + (chunks - 1) * shape.stages;
  if (shape.pairs_passes) return alternating_order(shape, stage, ahead + 1);
  return alternating_order(shape, stage, chunks > 1 ? ahead : later);
}

/// Writes the order of a stage with two chunks: one on the way down a V, and one on the way up.
class VOrderBuilder {
 public:
  enum Side : std::uint8_t { down, up };

  VOrderBuilder(int depth, int level, std::array<int, 2> first_micro_batches = {})
      : chunks_{level, 2 * depth - 1 - level},
        forwards_(first_micro_batches),
        backwards_(first_micro_batches) {}

  void forward(Side side, bool paired = false) {
    order_.push_back({Kind::forward, forwards_[side]++, chunks_[side], paired});
  }
  void backward(Side side) {
    order_.push_back({Kind::backward, backwards_[side]++, chunks_[side]});
  }
  /// Leaves the weight gradient for later.
  void input_gradient(Side side) {
    postponed_.push_back({Kind::weight_gradient, backwards_[side], chunks_[side]});
    order_.push_back({Kind::input_gradient, backwards_[side]++, chunks_[side]});
  }
  /// Runs the oldest postponed weight gradient.
  void weight_gradient() {
    order_.push_back(postponed_.front());
    postponed_.pop_front();
  }
  void both_gradients(Side side) {
    input_gradient(side);
    weight_gradient();
  }

  std::vector<Action> finish() && {
    while (!postponed_.empty()) weight_gradient();
    return std::move(order_);
  }

 private:
  std::array<int, 2> chunks_;
  std::array<int, 2> forwards_;
  std::array<int, 2> backwards_;
  std::deque<Action> postponed_;
  std::vector<Action> order_;
};

constexpr VOrderBuilder::Side down = VOrderBuilder::down;
constexpr VOrderBuilder::Side up = VOrderBuilder::up;

template <class Step>
void repeat(int count, Step step) {
  for (int i = 0; i < count; ++i) step(i);
}

/// ZB-V (arXiv:2401.10241), in the phases that PyTorch's pipelining gives it. With few
/// micro-batches, it is the full pattern with the missing ones left out.
std::vector<Action> zb_v_order(const PipelineShape& shape, int stage) {
  const int stages = shape.stages;
  const int micro_batches = shape.micro_batches;
  const int full = std::max(micro_batches, 2 * stages - 1);
  const int below = stages - stage;
  VOrderBuilder order(stages, stage);
  repeat(2 * below - 1, [&](int) { order.forward(down); });
  repeat(stage, [&](int) {
    order.forward(up);
    order.forward(down);
  });
  repeat(below, [&](int) {
    order.forward(up);
    order.both_gradients(up);
  });
  repeat(full - stages, [&](int i) {
    if (2 * below - 1 + stage + i < full) order.forward(down);
    order.both_gradients(down);
    order.forward(up);
    order.both_gradients(up);
  });
  repeat(stage, [&](int) {
    order.input_gradient(down);
    order.input_gradient(up);
  });
  repeat(below, [&](int) { order.both_gradients(down); });
  std::vector<Action> actions = std::move(order).finish();
  std::erase_if(actions, [&](const Action& action) { return action.micro_batch >= micro_batches; });
  return actions;
}

/// The phases of deepseek-ai/DualPipe, for a stage at `level` of a V that `micro_batches` pass.
std::vector<Action> dual_pipe(VOrderBuilder order, int depth, int micro_batches, int level) {
  const int deeper = depth - level - 1;
  repeat(2 * deeper, [&](int) { order.forward(down); });
  repeat(level + 1, [&](int) {
    order.forward(down);
    order.forward(up);
  });
  repeat(deeper, [&](int) {
    order.both_gradients(up);
    order.forward(up);
  });
  repeat(micro_batches - 2 * depth + level + 1, [&](int i) {
    order.forward(down, i > 0 || deeper > 0);  // The V's tip leaves its first one unpaired.
    order.backward(up);
    order.forward(up, true);
    order.backward(down);
  });
  repeat(deeper, [&](int) {
    order.backward(up);
    order.forward(up, true);
    order.backward(down);
  });
  repeat(2 * (level + 1), [&](int i) {
    const VOrderBuilder::Side side = i % 2 == 0 ? up : down;
    i <= level ? order.backward(side) : order.input_gradient(side);
  });
  repeat(deeper, [&](int) {
    order.weight_gradient();
    order.input_gradient(down);
  });
  return std::move(order).finish();
}

std::vector<Action> dualpipe_v_order(const PipelineShape& shape, int stage) {
  return dual_pipe({shape.stages, stage}, shape.stages, shape.micro_batches, stage);
}

/// Each half of the stages is a V, whose two sides see different halves of the micro-batches.
std::vector<Action> dualpipe_order(const PipelineShape& shape, int stage) {
  const int stages = shape.stages;
  const int half = shape.micro_batches / 2;
  const int level = std::min(stage, stages - 1 - stage);
  const std::array first = level == stage ? std::array{0, half} : std::array{half, 0};
  return dual_pipe({stages / 2, level, first}, stages / 2, half, level);
}

struct ScheduleDefinition {
  ScheduleKind kind;
  /// Null if the order is planned from costs, or read from a file.
  std::vector<Action> (*order)(const PipelineShape& shape, int stage);
  ScheduleTraits traits;
};

// clang-format off
constexpr auto schedule_definitions = std::to_array<ScheduleDefinition>({
    {ScheduleKind::gpipe, gpipe_order, {.allows_blocking_sends = true}},
    {ScheduleKind::one_f_one_b, one_f_one_b_order, {.allows_blocking_sends = true, .in_megatron = true, .alternates = true}},
    {ScheduleKind::interleaved, one_f_one_b_order, {.interleaves = true, .in_megatron = true, .alternates = true}},
    {ScheduleKind::zb_1p, nullptr, {.splits_backward = true, .zero_bubble = true, .memory_budget = 1}},
    {ScheduleKind::zb_2p, nullptr, {.splits_backward = true, .zero_bubble = true, .memory_budget = 2}},
    {ScheduleKind::zb_v, zb_v_order, {.v_shaped = true, .splits_backward = true, .zero_bubble = true}},
    {ScheduleKind::dualpipe, dualpipe_order, {.v_shaped = true, .bidirectional = true, .splits_backward = true, .pairs_passes = true}},
    {ScheduleKind::dualpipe_v, dualpipe_v_order, {.v_shaped = true, .splits_backward = true, .pairs_passes = true}},
    {ScheduleKind::custom, nullptr, {.splits_backward = true, .pairs_passes = true, .from_file = true}}});
// clang-format on
static_assert(schedule_definitions.size() == enum_names<ScheduleKind>.size());

const ScheduleDefinition& definition_of(ScheduleKind kind) {
  return *std::ranges::find(schedule_definitions, kind, &ScheduleDefinition::kind);
}

}  // namespace

const ScheduleTraits& traits_of(ScheduleKind kind) { return definition_of(kind).traits; }

std::vector<ScheduleKind> tighter_schedules(ScheduleKind kind) {
  const int budget = traits_of(kind).memory_budget;
  std::vector<ScheduleKind> kinds;
  for (const ScheduleDefinition& other : schedule_definitions) {
    if (other.traits.memory_budget > 0 && other.traits.memory_budget < budget)
      kinds.push_back(other.kind);
  }
  if (budget > 0) kinds.push_back(ScheduleKind::one_f_one_b);
  return kinds;
}

bool Schedule::splits_backward() const {
  return std::ranges::any_of(stages, [](const std::vector<Action>& order) {
    return std::ranges::find(order, Kind::weight_gradient, &Action::kind) != order.end();
  });
}

bool Schedule::pairs_passes() const {
  return std::ranges::any_of(stages, [](const std::vector<Action>& order) {
    return std::ranges::any_of(order, &Action::paired);
  });
}

std::vector<int> Schedule::micro_batches_in_flight() const {
  std::vector<int> peak(stage_of_chunk.size());
  std::vector<int> held(peak.size());
  for (const std::vector<Action>& order : stages) {
    for (const Action& action : order) {
      if (action.kind == Kind::input_gradient) continue;
      held[action.chunk] += action.kind == Kind::forward ? 1 : -1;
      peak[action.chunk] = std::max(peak[action.chunk], held[action.chunk]);
    }
  }
  return peak;
}

void Schedule::drop_backward_passes() {
  for (std::vector<Action>& order : stages) {
    std::erase_if(order, [](const Action& action) { return action.kind != Kind::forward; });
    for (Action& action : order) action.paired = false;
  }
}

ChunkCosts& ChunkCosts::operator+=(const ChunkCosts& other) {
  forward += other.forward;
  input_gradient += other.input_gradient;
  weight_gradient += other.weight_gradient;
  held_after_forward += other.held_after_forward;
  held_after_input_gradient += other.held_after_input_gradient;
  saving_if_joined += other.saving_if_joined;
  token_exchanges += other.token_exchanges;
  return *this;
}

std::string Action::text() const {
  return std::to_string(chunk) + "FBIW"[static_cast<int>(kind)] + std::to_string(micro_batch);
}

std::string unmet_need(ScheduleKind kind, const PipelineShape& shape) {
  const ScheduleTraits& traits = traits_of(kind);
  const int count = shape.micro_batches;
  if (traits.interleaves && shape.virtual_stages > 1 && count % shape.stages != 0)
    return "a multiple of pp";
  if (traits.bidirectional && (count % 2 != 0 || shape.stages % 2 != 0))
    return "an even number, and an even pp";
  const bool is_short = traits.pairs_passes && !traits.from_file && count < 2 * shape.stages;
  return is_short ? "at least 2 x pp" : "";
}

Schedule make_schedule(ScheduleKind kind, const PipelineShape& shape) {
  const auto& [own_kind, order, traits] = definition_of(kind);
  const int stages = shape.stages;
  Schedule schedule{.micro_batches = shape.micro_batches, .bidirectional = traits.bidirectional};
  const int each = traits.bidirectional ? 1 : traits.v_shaped ? 2 : shape.virtual_stages;
  for (int chunk = 0; chunk < each * stages; ++chunk) {
    schedule.stage_of_chunk.push_back(traits.v_shaped ? std::min(chunk, 2 * stages - 1 - chunk)
                                                      : chunk % stages);
  }
  if (traits.memory_budget > 0) schedule.stages = zero_bubble_orders(shape, traits.memory_budget);
  for (int stage = length(schedule.stages); stage < stages; ++stage)
    schedule.stages.push_back(order(shape, stage));
  return schedule;
}

}  // namespace stepcast
