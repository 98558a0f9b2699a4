#include "workload/verify/verify.h"

#include <fmt/format.h>

#include <cmath>

namespace stepcast {
namespace {

double magnitude(const Values& values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

class Comparison {
 public:
  Comparison(const Job& job, const Interpreter& ranks, const Reference::Result& expected)
      : job_(job), ranks_(ranks), expected_(expected) {
    for (const auto& [key, gradient] : expected.gradients)
      largest_gradient_ = std::max(largest_gradient_, magnitude(gradient));
  }

  Verification run(const TrainingStep& step) && {
    double loss = 0;
    for (Rank rank = 0; rank < step.program.mesh.ranks(); ++rank) {
      const int stage = step.program.stage_of(rank);
      for (const int position : step.stage_positions[stage]) {
        compare_parameters(rank, position);
        for (int micro_batch = 0; micro_batch < job_.micro_batches(); ++micro_batch) {
          if (step.schedule.stage_of(step.chunk_of[position], micro_batch) != stage) continue;
          compare_unread_copies(rank, position, micro_batch);
          loss += share_of_loss(rank, position, micro_batch);
        }
      }
    }
    compare({loss}, {expected_.loss}, std::abs(expected_.loss), [] { return "the loss"; });
    return std::move(result_);
  }

 private:
  /// The loss is a sum over micro-batches and some axes, and every rank on the others has a copy.
  [[nodiscard]] double share_of_loss(Rank rank, int position, int micro_batch) const {
    const Graph& graph = ranks_.graph_at(position);
    double sum = 0;
    for (const Tensor loss : graph.losses) {
      const int copies =
          graph.mesh.ranks() / job_.layout.pp / graph.mesh.size(graph[loss].placement.partial);
      sum += ranks_.value(rank, position, loss, micro_batch).front() / copies;
    }
    return sum;
  }

  void compare_parameters(Rank rank, int position) {
    // The key bias's gradient is exactly 0, so errors can't always be relative to a gradient's
    // size.
    constexpr double min_gradient_share = 1e-3;
    const Graph& graph = ranks_.graph_at(position);
    for (const Parameter& parameter : graph.parameters) {
      const StateKey key = StateKey::of(graph, parameter.weight, position);
      const auto check = [&](Tensor tensor, const Values& whole, double min_scale,
                             const char* what) {
        compare(ranks_.value(rank, position, tensor, Step::no_micro_batch),
                local_part(graph, tensor, {rank}, whole), std::max(magnitude(whole), min_scale),
                [&] { return describe_location(what + key.name, rank, position); });
      };
      check(parameter.weight, expected_.updated.at(key), 0, "the updated ");
      if (parameter.update < 0) continue;
      check(graph.ops[parameter.update].inputs[0], expected_.gradients.at(key),
            largest_gradient_ * min_gradient_share, "the gradient of ");
    }
  }

  void compare_unread_copies(Rank rank, int position, int micro_batch) {
    const Graph& graph = ranks_.graph_at(position);
    std::vector<bool> is_read(graph.tensors.size());
    for (const Op& op : graph.ops) {
      for (const Tensor input : op.inputs) is_read[input.id] = true;
    }
    for (Tensor tensor{0}; tensor.id < length(is_read); ++tensor.id) {
      if (is_read[tensor.id] || !graph[tensor].repeats) continue;
      const Values& first = ranks_.value(rank, position, graph[tensor].repeats, micro_batch);
      compare(ranks_.value(rank, position, tensor, micro_batch), first, magnitude(first), [&] {
        return describe_location("the repeated " + graph[tensor].name, rank, position);
      });
    }
  }

  [[nodiscard]] std::string describe_location(const std::string& what, Rank rank,
                                              int position) const {
    const Graph& graph = ranks_.graph_at(position);
    const bool is_layer = graph.input && graph.output;
    return fmt::format("{} in {}, on rank {}", what,
                       is_layer ? fmt::format("layer {}", position) : "the " + graph.name, rank);
  }

  template <class Describe>
  void compare(const Values& found, const Values& wanted, double scale, Describe describe) {
    ++result_.tensors_compared;
    double error = found.size() == wanted.size() ? 0 : HUGE_VAL;
    for (int i = 0; i < length(found) && i < length(wanted); ++i) {
      const double gap = std::abs(found[i] - wanted[i]);
      if (gap != 0) error = std::isnan(gap) ? HUGE_VAL : std::max(error, gap / scale);
    }
    if (error <= result_.max_error && !result_.worst.empty()) return;
    result_.max_error = error;
    result_.worst = describe();
  }

  const Job& job_;
  const Interpreter& ranks_;
  const Reference::Result& expected_;
  double largest_gradient_ = 0;
  Verification result_;
};

}  // namespace

Verification compare_step(const Job& job, const TrainingStep& step, const StepInputs& inputs,
                          const Reference::Result& expected) {
  Interpreter ranks(job, step, inputs);
  ranks.run();
  return Comparison(job, ranks, expected).run(step);
}

Verification verify(const Job& job, std::uint64_t seed) {
  const Reference reference(job);
  const StepInputs inputs = reference.random_inputs(seed);
  // Costs only steer the schedule, and every schedule must be correct, so all tasks cost the same.
  const TrainingStep step =
      build_training_step(job, {[](const Task&, const AxisList&) { return 1_us; }});
  Verification result = compare_step(job, step, inputs, reference.loss_and_gradients(inputs));

  // Finite differences take four forward passes a weight, and a layer of each spec uses every
  // gradient rule.
  Job tiny = job;
  tiny.model = with_few_layers(job.model, std::min(job.model.layers, 2));
  tiny.training.global_batch = 2;
  tiny.training.seq_len = std::min(job.training.seq_len, 4);
  tiny.training.image_tokens = std::min(job.training.image_tokens, 1);
  result.finite_difference_error = Reference(tiny).finite_difference_error(seed);
  return result;
}

}  // namespace stepcast
