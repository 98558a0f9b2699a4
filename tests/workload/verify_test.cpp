#include "workload/verify/verify.h"

#include <gmock/gmock.h>

#include <cmath>
#include <iostream>

#include "support/property.h"
#include "support/random_job.h"
#include "support/scratch.h"
#include "workload/ops/collective.h"

namespace stepcast::test {
namespace {

/// What each member would hold without the collective: its own values, in their right places.
Results isolated_values(const Invocation& call) {
  const CollectiveKind kind = call.op.movement.kind;
  const Values zeros(call.input(0).size());
  Results results;
  for (int member = 0; member < length(call.inputs); ++member) {
    Invocation alone{call.graph, call.op, {}, std::vector(call.inputs.size(), &zeros)};
    alone.inputs[member] = call.inputs[member];
    const bool keeps_shape =
        kind == CollectiveKind::all_reduce || kind == CollectiveKind::send_recv;
    results.push_back(keeps_shape ? call.input(member) : ops::collective_values(alone)[member]);
  }
  return results;
}

constexpr Operator isolated_op(Pattern::collective, ops::strided_kernel, ops::no_gradient,
                               isolated_values);

TrainingStep without_collective(TrainingStep step, ModuleId module, int op) {
  const auto modules = std::make_shared<Modules>(*step.modules);
  (*modules)[module].ops[op].kind = &isolated_op;
  step.modules = modules;
  return step;
}

/// A job with its reference answer, to compare altered programs with.
struct Trial {
  explicit Trial(const Job& subject)
      : job(subject),
        step(lower(subject)),
        inputs(Reference(subject).random_inputs(1)),
        expected(Reference(subject).loss_and_gradients(inputs)) {}

  /// A program that reads what nothing wrote is as wrong as can be.
  [[nodiscard]] double error(const TrainingStep& altered) const {
    try {
      return compare_step(job, altered, inputs, expected).max_error;
    } catch (const SimulationError&) {
      return HUGE_VAL;
    }
  }

  Job job;
  TrainingStep step;
  StepInputs inputs;
  Reference::Result expected;
};

Job pipelined(int zero) {
  return {model_of("family=gpt layers=2 hidden=4 ffn_hidden=4 heads=2 vocab=7 max_positions=4"),
          {4, 6},
          {.dp = 2, .tp = 2, .pp = 2, .sequence_parallel = true, .zero = zero},
          {.dp_overlap = true}};
}

TEST(VerifyProperty, AnyLegalMixMatchesTheUnshardedModel) {
  double largest = 0;
  double largest_slope_error = 0;
  for_all([&] {
    const Job job = draw_any_job(48);
    RC_LOG() << describe(job);
    const Verification result = verify(job, draw(0, 1000));
    RC_LOG() << "\n" << result.worst;
    RC_ASSERT(result.max_error < 1e-9);
    RC_ASSERT(result.finite_difference_error < 1e-6);
    largest = std::max(largest, result.max_error);
    largest_slope_error = std::max(largest_slope_error, result.finite_difference_error);
  });
  std::cout << "largest error " << largest << ", against slopes " << largest_slope_error << '\n';
}

TEST(VerifyProperty, RemovingAnyOneCollectiveFails) {
  int removed = 0;
  double smallest = HUGE_VAL;
  for_all([&] {
    Job job = draw_job(8);
    // Schedules don't change the graphs, and this one is the quickest to run.
    job.layout.chunk_layers.resize(job.layout.pp);
    std::ranges::fill(job.layout.chunk_layers, 1);
    job.model.layers = job.layout.pp;
    job.model.specs = {job.model.specs.back()};
    job.model.pattern = {0};
    job.training.recompute_layers.reset();
    job.layout.schedule = ScheduleKind::one_f_one_b;
    job.layout.virtual_stages = 1;
    job.training.global_batch = job.training.micro_batch * job.layout.dp;
    // Enough tokens that every rank has one from its part of the vocabulary, and attends to others.
    job.model.vocab = 2 * job.layout.tp;
    job.training.seq_len *= 4;
    job.model.specs[0].set("sliding_window", 0);
    job.model.max_positions = 2 * job.training.seq_len;
    RC_LOG() << describe(job);
    const Trial trial(job);
    for (const ModuleId module : trial.step.modules->ids()) {
      const std::vector<Op>& ops = (*trial.step.modules)[module].ops;
      for (int op = 0; op < length(ops); ++op) {
        // A key's bias shifts all scores alike and so has no gradient. It travels in a bucket.
        if (!ops[op].is_collective() || (ops[op].name.find(".bias") != std::string::npos &&
                                         ops[op].name.find("key") != std::string::npos)) {
          continue;
        }
        // Megatron exchanges queries for the order of its weight's rows, which the graph lacks.
        if (job.layout.tp > job.model.max("kv_heads") &&
            (ops[op].name.starts_with("all_gather query") ||
             ops[op].name.starts_with("reduce_scatter query"))) {
          continue;
        }
        RC_LOG() << "\nwithout " << ops[op].name;
        const double error = trial.error(without_collective(trial.step, module, op));
        RC_ASSERT(error > 1e-9);
        smallest = std::min(smallest, error);
        ++removed;
      }
    }
  });
  EXPECT_GT(removed, for_fewer_cases(1000));
  std::cout << removed << " collectives removed; smallest error " << smallest << '\n';
}

TEST(Verify, RemovingAnyTaskThatCommunicatesFails) {
  for (const int zero : {0, 1, 2, 3}) {
    const Trial trial(pipelined(zero));
    ASSERT_LT(trial.error(trial.step), 1e-9);
    for (int block = 0; block < length(trial.step.program.blocks); ++block) {
      for (int task = 0; task < length(trial.step.program.blocks[block].tasks); ++task) {
        TrainingStep altered = trial.step;
        std::vector<Task>& tasks = altered.program.blocks[block].tasks;
        if (!std::holds_alternative<Communication>(tasks[task].work)) continue;
        const std::string name = tasks[task].name;
        tasks.erase(tasks.begin() + task);
        EXPECT_GT(trial.error(altered), 1e-9) << name;
      }
    }
  }
}

TEST(Verify, RemovingAWaitFails) {
  const Trial trial(pipelined(1));
  int removed = 0;
  for (int block = 0; block < length(trial.step.program.blocks); ++block) {
    TrainingStep altered = trial.step;
    if (std::exchange(altered.program.blocks[block].waits, {}).empty()) continue;
    EXPECT_GT(trial.error(altered), 1e-9) << "block " << block;
    ++removed;
  }
  EXPECT_GE(removed, 3);  // For gathers, reductions and pipeline transfers.
}

TEST(Verify, ReceivingMicroBatchesInAnotherOrderFails) {
  Job job = pipelined(0);
  job.layout.schedule = ScheduleKind::gpipe;
  const Trial trial(job);
  TrainingStep altered = trial.step;
  std::vector<Step> steps;
  for (Step step : altered.program.stages[1].steps) {
    if (step.micro_batch == 0 || step.micro_batch == 1) step.micro_batch = 1 - step.micro_batch;
    steps.push_back(step);
  }
  altered.program.stages[1].steps = steps;
  const double error = trial.error(altered);
  EXPECT_GT(error, 1e-3);
  EXPECT_LT(error, HUGE_VAL);
}

TEST(Reference, ZeroWeightsGiveTheLossOfAUniformGuess) {
  const Reference reference(pipelined(0));
  StepInputs inputs = reference.random_inputs(1);
  for (auto& [key, values] : inputs.weights) std::ranges::fill(values, 0);
  EXPECT_NEAR(reference.loss(inputs), std::log(8), 1e-14);  // 7, padded for tp 2.
}

TEST(Reference, AdamByHand) {
  // m = 0.9 x 1 + 0.1 x 3 = 1.2, v = 0.95 x 1 + 0.05 x 9 = 1.4.
  Values master{2};
  Values moment1{1};
  Values moment2{1};
  find_optimizer("adam")->step({3}, master, {&moment1, &moment2});
  EXPECT_NEAR(master[0], 2 - 0.1 * 1.2 / std::sqrt(1.4), 1e-8);
}

TEST(ShrinkProperty, AShrunkenJobKeepsItsStructure) {
  for_all([] {
    const Job job = draw_any_job(12);
    RC_LOG() << describe(job);
    const Job small = shrunken(job);
    for (int index = 0; index < length(job.model.specs); ++index) {
      const LayerSpec& before = job.model.specs[index];
      const LayerSpec& after = small.model.specs.at(index);
      RC_ASSERT(contains(small.model.pattern, index));
      if (before.mixer == nullptr) continue;
      RC_ASSERT((after["kv_heads"] < small.layout.tp) == (before["kv_heads"] < job.layout.tp));
      RC_ASSERT((after["kv_heads"] < after["heads"]) == (before["kv_heads"] < before["heads"]));
    }
    RC_ASSERT(verify(small, 0).passed());
  });
}

}  // namespace
}  // namespace stepcast::test
