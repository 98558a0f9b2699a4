#include "workload/pipeline/zero_bubble.h"

#include <algorithm>
#include <optional>
#include <queue>

namespace stepcast {
namespace {

using Kind = Action::Kind;

struct Policy {
  /// When both could run, a forward goes first if the last pass was an input gradient.
  bool alternates = false;
  /// A weight gradient isn't begun if most of it would delay a pass that is known to be coming.
  bool patient = false;
};

class Playthrough {
 public:
  Playthrough(const PipelineShape& shape, Bytes budget, Policy policy)
      : shape_(shape), budget_(budget), policy_(policy), stages_(shape.stages) {
    stages_.front().forward_arrivals.resize(shape.micro_batches);
    for (wakes_.push({}); !wakes_.empty();) {
      const auto [time, stage] = wakes_.top();
      wakes_.pop();
      if (stages_[stage].free_at > time) continue;
      if (const std::optional<Kind> pass = choose(stage, time)) begin(stage, *pass, time);
    }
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

  [[nodiscard]] std::optional<Kind> choose(int index, Duration now) const {
    const Stage& stage = stages_[index];
    const ChunkCosts& costs = shape_.costs[index];
    const bool can_free = stage.weight_gradients < stage.input_gradients;
    const Bytes growth = costs.held_after_input_gradient - costs.held_after_forward;
    // The next of each, if it is on its way and there is room for it.
    std::optional<Duration> forward;
    std::optional<Duration> gradient;
    if (stage.forwards < length(stage.forward_arrivals) &&
        stage.held + costs.held_after_forward <= budget_) {
      forward = stage.forward_arrivals[stage.forwards];
    }
    if (stage.input_gradients < length(stage.gradient_arrivals) &&
        (!can_free || stage.held + growth <= budget_)) {
      gradient = stage.gradient_arrivals[stage.input_gradients];
    }
    const auto by = [](const std::optional<Duration>& arrival, Duration time) {
      return arrival && *arrival <= time;
    };

    const bool forward_first = policy_.alternates && stage.gradient_was_last;
    if (by(forward, now) && (forward_first || !by(gradient, now))) return Kind::forward;
    if (by(gradient, now)) return Kind::input_gradient;
    const Duration soon = now + costs.weight_gradient.scaled(0.5);
    if (!can_free || (policy_.patient && (by(forward, soon) || by(gradient, soon))))
      return std::nullopt;
    return Kind::weight_gradient;
  }

  void begin(int index, Kind pass, Duration now) {
    Stage& stage = stages_[index];
    const ChunkCosts& costs = shape_.costs[index];
    const auto send = [&](int to, std::vector<Duration> Stage::*arrivals) {
      const Duration arrival = stage.free_at + (to == index ? Duration() : shape_.transfer);
      (stages_[to].*arrivals).push_back(arrival);
      wakes_.emplace(arrival, to);
    };
    if (pass == Kind::forward) {
      stage.order.push_back({pass, stage.forwards++, index});
      stage.held += costs.held_after_forward;
      stage.free_at = now + costs.forward;
      index + 1 < shape_.stages ? send(index + 1, &Stage::forward_arrivals)
                                : send(index, &Stage::gradient_arrivals);
    } else if (pass == Kind::input_gradient) {
      stage.order.push_back({pass, stage.input_gradients++, index});
      stage.held += costs.held_after_input_gradient - costs.held_after_forward;
      stage.free_at = now + costs.input_gradient;
      if (index > 0) send(index - 1, &Stage::gradient_arrivals);
    } else {
      stage.order.push_back({pass, stage.weight_gradients++, index});
      stage.held -= costs.held_after_input_gradient;
      stage.free_at = now + costs.weight_gradient;
    }
    if (pass != Kind::weight_gradient) stage.gradient_was_last = pass == Kind::input_gradient;
    wakes_.emplace(stage.free_at, index);
  }

  using Wake = std::pair<Duration, int>;

  const PipelineShape& shape_;
  Bytes budget_;
  Policy policy_;
  std::vector<Stage> stages_;
  std::priority_queue<Wake, std::vector<Wake>, std::greater<>> wakes_;
};

}  // namespace

std::vector<std::vector<Action>> zero_bubble_orders(const PipelineShape& shape, int budget) {
  Bytes under_1f1b;
  for (int stage = 0; stage < shape.stages; ++stage) {
    under_1f1b = std::max(under_1f1b, shape.costs[stage].held_after_forward *
                                          std::min(shape.stages - stage, shape.micro_batches));
  }
  std::vector<std::vector<Action>> best;
  Duration shortest;
  for (const Policy policy : {Policy{true, true}, {true, false}, {false, true}, {false, false}}) {
    const Playthrough played(shape, under_1f1b * budget, policy);
    if (!best.empty() && played.period() >= shortest) continue;
    shortest = played.period();
    best = played.orders();
  }
  return best;
}

}  // namespace stepcast
