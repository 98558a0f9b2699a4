#include "workload/pipeline/zero_bubble.h"

#include <algorithm>
#include <optional>
#include <queue>

namespace stepcast {
namespace {

using Kind = Action::Kind;

/// Without this slack, a stage that is slightly fuller than the first would lose a whole
/// micro-batch's room.
constexpr double budget_slack = 1.02;

/// How a stage chooses its next pass.
struct Policy {
  /// When both could run, a forward goes first if the last pass was an input gradient.
  bool alternates = false;
  /// A weight gradient isn't begun if most of it would delay a pass that is known to be coming.
  bool avoids_delays = false;
  /// If not empty, the stages follow these orders instead of choosing.
  std::vector<std::vector<Action>> fixed;
};

/// What a pass adds to the bytes that its stage holds.
Bytes memory_change(Kind pass, const ChunkCosts& costs) {
  if (pass == Kind::forward) return costs.held_after_forward;
  const Bytes after = pass == Kind::input_gradient ? costs.held_after_input_gradient : Bytes();
  return after - (pass == Kind::weight_gradient ? costs.held_after_input_gradient
                                                : costs.held_after_forward);
}

bool stays_within(Bytes budget, const std::vector<Action>& order, const ChunkCosts& costs) {
  Bytes held;
  return std::ranges::all_of(order, [&](const Action& action) {
    return (held += memory_change(action.kind, costs)) <= budget;
  });
}

constexpr int no_lag = -1;

/// After a warm-up, each weight gradient trails its input gradient by `lag` passes. The
/// micro-batches before `first_split`, and all with `no_lag`, run the two as one pass.
std::vector<Action> lagging_order(int stage, int micro_batches, int warm_up, int lag,
                                  int first_split) {
  std::vector<Action> order;
  const auto is_split = [&](int micro_batch) {
    return lag != no_lag && micro_batch >= first_split;
  };
  for (int next = -warm_up; next < micro_batches + std::max(lag, 0); ++next) {
    if (next >= 0 && next < micro_batches)
      order.push_back({is_split(next) ? Kind::input_gradient : Kind::backward, next, stage});
    if (is_split(next - lag)) order.push_back({Kind::weight_gradient, next - lag, stage});
    if (next + warm_up < micro_batches) order.push_back({Kind::forward, next + warm_up, stage});
  }
  return order;
}

/// The paper's handcrafted ZB-H1 (`depth` 1) and ZB-H2 (2): a stage lags by `depth` passes for each
/// stage before it, or by as many as it has room for. Where a split pass is slower than a whole
/// one, it may pay to split `only_at_the_end`.
Policy handcrafted(const PipelineShape& shape, int depth, Bytes budget, bool only_at_the_end) {
  Policy policy;
  for (int stage = 0; stage < shape.stages; ++stage) {
    const int warm_up = std::min(depth * (shape.stages - stage - 1) + 1, shape.micro_batches);
    const auto order = [&](int lag) {
      const int first_split = only_at_the_end ? std::max(0, shape.micro_batches - lag - 1) : 0;
      return lagging_order(stage, shape.micro_batches, warm_up, lag, first_split);
    };
    // A longer lag takes more memory, so bisection finds the longest that fits. No stage waits for
    // the first one's input gradient.
    int longest = no_lag;
    for (int high = stage == 0 ? no_lag : depth * stage; longest < high;) {
      const int lag = longest + (high - longest + 1) / 2;
      stays_within(budget, order(lag), shape.costs[stage]) ? longest = lag : high = lag - 1;
    }
    policy.fixed.push_back(order(longest));
  }
  return policy;
}

/// Simulates the pipeline under a policy, pass by pass, and records the orders that result.
class OrderSimulation {
 public:
  OrderSimulation(const PipelineShape& shape, Bytes budget, const Policy& policy)
      : shape_(shape), budget_(budget), policy_(policy), stages_(shape.stages) {
    stages_.front().forward_arrivals.resize(shape.micro_batches);
    for (events_.emplace(); !events_.empty();) {
      const auto [time, stage] = events_.top();
      events_.pop();
      if (stages_[stage].free_at > time) continue;
      if (const std::optional<Kind> pass =
              policy_.fixed.empty() ? choose(stage, time) : follow(stage, time))
        begin(stage, *pass, time);
    }
  }

  [[nodiscard]] bool succeeded() const {
    return within_budget_ && std::ranges::all_of(stages_, [&](const Stage& stage) {
             return stage.weight_gradients == shape_.micro_batches;
           });
  }

  /// With no barrier between steps, the period is the longest that a stage is occupied.
  [[nodiscard]] Duration period() const {
    Duration longest;
    for (const Stage& stage : stages_)
      longest = std::max(longest, stage.free_at - stage.forward_arrivals.front());
    return longest;
  }

  [[nodiscard]] std::vector<std::vector<Action>> orders() const {
    std::vector<std::vector<Action>> all;
    all.reserve(stages_.size());
    for (const Stage& stage : stages_) all.push_back(stage.order);
    return all;
  }

 private:
  struct Stage {
    std::vector<Action> order;
    std::vector<Duration> forward_arrivals;
    std::vector<Duration> gradient_arrivals;
    int forwards = 0;
    int input_gradients = 0;
    int weight_gradients = 0;
    bool gradient_was_last = false;
    Bytes held;
    Duration free_at;
  };

  [[nodiscard]] std::optional<Kind> follow(int index, Duration now) const {
    const Stage& stage = stages_[index];
    if (stage.order.size() == policy_.fixed[index].size()) return std::nullopt;
    const Action& next = policy_.fixed[index][stage.order.size()];
    const std::vector<Duration>& arrivals =
        next.kind == Kind::forward ? stage.forward_arrivals : stage.gradient_arrivals;
    const bool arrived = next.micro_batch < length(arrivals) && arrivals[next.micro_batch] <= now;
    return arrived ? std::optional(next.kind) : std::nullopt;
  }

  [[nodiscard]] std::optional<Kind> choose(int index, Duration now) const {
    const Stage& stage = stages_[index];
    const ChunkCosts& costs = shape_.costs[index];
    const bool can_free = stage.weight_gradients < stage.input_gradients;
    const bool can_postpone = stage.held + memory_change(Kind::input_gradient, costs) <= budget_;
    // When the next forward and the next gradient arrive, if they are sent and there is room for
    // them.
    std::optional<Duration> forward;
    std::optional<Duration> gradient;
    if (stage.forwards < length(stage.forward_arrivals) &&
        stage.held + costs.held_after_forward <= budget_) {
      forward = stage.forward_arrivals[stage.forwards];
    }
    if (stage.input_gradients < length(stage.gradient_arrivals) && (!can_free || can_postpone)) {
      gradient = stage.gradient_arrivals[stage.input_gradients];
    }
    const auto by = [](const std::optional<Duration>& arrival, Duration time) {
      return arrival && *arrival <= time;
    };

    const bool forward_first = policy_.alternates && stage.gradient_was_last;
    if (by(forward, now) && (forward_first || !by(gradient, now))) return Kind::forward;
    if (by(gradient, now)) return can_postpone ? Kind::input_gradient : Kind::backward;
    const Duration soon = now + costs.weight_gradient.scaled(0.5);
    if (!can_free || (policy_.avoids_delays && (by(forward, soon) || by(gradient, soon))))
      return std::nullopt;
    return Kind::weight_gradient;
  }

  void begin(int index, Kind pass, Duration now) {
    Stage& stage = stages_[index];
    const ChunkCosts& costs = shape_.costs[index];
    const auto send = [&](int to, std::vector<Duration> Stage::* arrivals) {
      const Duration arrival = stage.free_at + (to == index ? Duration() : shape_.transfer);
      (stages_[to].*arrivals).push_back(arrival);
      events_.emplace(arrival, to);
    };
    stage.held += memory_change(pass, costs);
    if (pass == Kind::forward) {
      stage.order.push_back({pass, stage.forwards++, index});
      stage.free_at = now + costs.forward;
      index + 1 < shape_.stages ? send(index + 1, &Stage::forward_arrivals)
                                : send(index, &Stage::gradient_arrivals);
    } else if (pass == Kind::weight_gradient) {
      stage.order.push_back({pass, stage.weight_gradients++, index});
      stage.free_at = now + costs.weight_gradient;
    } else {
      stage.order.push_back({pass, stage.input_gradients++, index});
      if (pass == Kind::backward) ++stage.weight_gradients;
      stage.free_at = now + (pass == Kind::backward ? costs.backward() : costs.input_gradient);
      if (index > 0) send(index - 1, &Stage::gradient_arrivals);
    }
    if (pass != Kind::weight_gradient) stage.gradient_was_last = pass != Kind::forward;
    within_budget_ = within_budget_ && stage.held <= budget_;
    events_.emplace(stage.free_at, index);
  }

  using Event = std::pair<Duration, int>;

  const PipelineShape& shape_;
  Bytes budget_;
  const Policy& policy_;
  bool within_budget_ = true;
  std::vector<Stage> stages_;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
};

}  // namespace

std::vector<std::vector<Action>> zero_bubble_orders(const PipelineShape& shape, int budget) {
  Bytes under_1f1b;
  for (int stage = 0; stage < shape.stages; ++stage) {
    under_1f1b = std::max(under_1f1b, shape.costs[stage].held_after_forward *
                                          std::min(shape.stages - stage, shape.micro_batches));
  }
  const Bytes max_bytes = under_1f1b.scaled(budget * budget_slack);
  std::vector<std::vector<Action>> best = make_schedule(ScheduleKind::one_f_one_b, shape).stages;
  std::optional<Duration> shortest;
  const auto try_policy = [&](const Policy& policy) {
    const OrderSimulation simulation(shape, max_bytes, policy);
    if (!simulation.succeeded() || (shortest && simulation.period() >= *shortest)) return;
    shortest = simulation.period();
    best = simulation.orders();
  };
  try_policy({.fixed = best});
  for (int depth = 1; depth <= budget; ++depth) {
    for (const bool only_at_the_end : {false, true})
      try_policy(handcrafted(shape, depth, max_bytes, only_at_the_end));
  }
  for (const Policy& policy : {Policy{true, true}, {true, false}, {false, true}, {false, false}})
    try_policy(policy);
  return best;
}

}  // namespace stepcast
