// The integer program against brute force, and whole plans on numbers.

#include <random>

#include "scenario/config/read_plan.h"
#include "support/property.h"
#include "support/random_job.h"
#include "support/small_sheets.h"
#include "tools/shard/mesh_problem.h"
#include "workload/verify/verify.h"

namespace stepcast::sharding {
namespace {

using test::draw;

/// The least time of all solutions within the limits.
double brute_force(const ChoiceProblem& problem) {
  std::vector<int> choices(problem.nodes.size());
  double least = unbounded;
  for (int turned = 0; turned < length(choices);) {
    const Cost total = problem.total(choices);
    if (total.memory[0] <= problem.limits[0] && total.memory[1] <= problem.limits[1])
      least = std::min(least, total.time);
    for (turned = 0; turned < length(choices); choices[turned++] = 0) {
      if (++choices[turned] < length(problem.nodes[turned])) break;
    }
  }
  return least;
}

void assert_optimal(const ChoiceProblem& problem) {
  const double least = brute_force(problem);
  const Solution choices = choose(problem);
  RC_ASSERT(choices.best.empty() == (least == unbounded));
  if (choices.best.empty()) return;
  const Cost total = problem.total(choices.best);
  RC_ASSERT(std::abs(total.time - least) <= 1e-8 * least);
  RC_ASSERT(choices.bound == total.time);
  RC_ASSERT(total.memory[0] <= problem.limits[0] && total.memory[1] <= problem.limits[1]);
}

std::vector<Cost> draw_costs(int count, int max_memory) {
  std::vector<Cost> costs(count);
  for (Cost& each : costs) {
    each = {draw(0, 30) == 30 ? unbounded : draw(1, 100),
            {1.0 * draw(0, max_memory), 1.0 * draw(0, max_memory)}};
  }
  return costs;
}

TEST(ShardingSolver, EqualsBruteForceOnRandomPrograms) {
  test::for_all([] {
    ChoiceProblem problem;
    problem.nodes.resize(draw(1, 7));
    for (std::vector<Cost>& node : problem.nodes) node = draw_costs(draw(1, 4), 20);
    for (int second = 1; second < length(problem.nodes); ++second) {
      for (int first = 0; first < second; ++first) {
        const int pairs = length(problem.nodes[first]) * length(problem.nodes[second]);
        if (test::draw_flag()) problem.edges.push_back({{first, second}, draw_costs(pairs, 3)});
      }
    }
    for (double& limit : problem.limits)
      limit = draw(0, 3) == 0 ? unbounded : length(problem.nodes) * draw(8, 16);
    assert_optimal(problem);
  });
}

TEST(ShardingSolver, EqualsBruteForceOnSmallGraphs) {
  const test::Scratch scratch;
  test::write_sheet_job(R"csv(x,N,,,T,,"Batch, Seq, Dmodel",1
w_up,Y,,,T,,"Dmodel, Dff",1
w_down,Y,,,T,,"Dff, Dmodel",1
up,N,x,w_up,M,"bsm,mf->bsf","Batch, Seq, Dmodel",1,"Dmodel, Dff",1
y,N,up,w_down,M,"bsf,fm->bsm","Batch, Seq, Dff",1,"Dff, Dmodel",1
)csv");
  test::for_all([] {
    const auto size = [] { return std::to_string(2 << draw(0, 12)); };
    const Settings settings =
        load_settings("job.yaml", {"software=megatron", "parallel.tp=2", "parallel.dp=1",
                                   "training.micro_batch=1", "model.hidden=" + size(),
                                   "model.ffn_hidden=" + size(), "training.seq_len=" + size()});
    const Scenario scenario = read_scenario(settings, std::make_shared<ShardingPlan>());
    ChoiceProblem problem = MeshProblem(scenario).weighted({.exposed_share = 1});
    // Just under what the fastest plan takes, or well under.
    const Cost fastest = problem.total(choose(problem).best);
    if (test::draw_flag()) problem.limits.fill(fastest.memory[0] * draw(70, 99) / 100);
    assert_optimal(problem);
  });
}

/// Any legal choices, however slow.
std::vector<int> random_choices(ChoiceProblem problem, int seed) {
  std::mt19937 random(seed);
  for (std::vector<Cost>& node : problem.nodes) {
    for (Cost& choice : node) choice.time = std::uniform_real_distribution(1.0, 2.0)(random);
  }
  for (ChoiceProblem::Edge& edge : problem.edges) {
    for (Cost& pair : edge.pairs) pair.time = pair.time < unbounded ? 0 : unbounded;
  }
  return choose(problem).best;
}

TEST(ShardingPlans, AnyPlanOfAnyJobGivesTheUnshardedStep) {
  const Scenario cluster =
      test::scenario_of(test::small_job, {"cluster.devices=16", "training.offload=optimizer"});
  double largest = 0;
  test::for_all([&] {
    Scenario scenario = cluster;
    Job& job = scenario.job = test::draw_job(12);
    RC_LOG() << test::describe(job) << '\n';
    // So that more dimensions can be split.
    job.model.hidden = test::draw_from<int>({4, 6});
    use_plan(std::make_shared<ShardingPlan>(), scenario);
    MeshProblem program(scenario);
    const std::vector<int> choices = random_choices(program.weighted({}), draw(0, 1'000'000));
    RC_ASSERT(!choices.empty());
    use_plan(std::make_shared<ShardingPlan>(program.plan(choices)), scenario);
    // As `verify` would run it.
    if (draw(0, 3) == 3) job = shrunken(job);
    const Reference reference(job);
    const StepInputs inputs = reference.random_inputs(1);
    const Verification result =
        compare_step(job, test::lower(job), inputs, reference.loss_and_gradients(inputs));
    RC_LOG() << result.worst << '\n';
    RC_ASSERT(result.max_error < Verification::tolerance);
    largest = std::max(largest, result.max_error);
  });
  RecordProperty("largest_error", testing::PrintToString(largest));
}

}  // namespace
}  // namespace stepcast::sharding
