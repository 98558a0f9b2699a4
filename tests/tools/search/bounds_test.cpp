#include <fmt/format.h>

#include "scenario/simulate.h"
#include "support/property.h"
#include "support/random_job.h"
#include "support/scratch.h"
#include "tools/search/bounds/state_bound.h"
#include "tools/search/bounds/step_bounds.h"

namespace stepcast::test {
namespace {

struct Bounds {
  Bytes state;
  StepBound of_stages;
  StepBound of_any_recomputation;
  StepBound of_schedule;
  std::vector<int> chunk_layers;
  Schedule schedule;
};

Bounds bounds_of(const Scenario& scenario) {
  const Job& job = scenario.job;
  const ModuleBounds modules = bound_modules(scenario, job.training.recompute);
  TrainingStep step;
  place_layers(job, modules.costs, step);
  step.schedule = plan_schedule(job, step, modules.costs);
  return {StateBound().of(job),
          stage_bound(job, modules, step, false),
          stage_bound(job, modules, step, true),
          schedule_bound(job, modules, step, Bytes(1LL << 60)),
          step.chunk_layers,
          step.schedule};
}

std::vector<int> planned_split(const Scenario& scenario) {
  const Mesh mesh = scenario.job.layout.mesh();
  const Topology topology(scenario.interconnect.fabric);
  CollectiveLibrary library(topology, scenario.interconnect.collectives);
  return build_training_step(scenario.job, planning_costs(scenario, mesh, library)).chunk_layers;
}

/// Slow enough for tiny tensors to take time, with each of the rates the limit now and then.
Scenario draw_machine() {
  const auto rate = [] { return draw_from<int>({1, 30, 1000}); };
  return scenario_of(fmt::format(
      "model: llama3-8b\ntraining: {{seq_len: 8, global_batch: 64, offload: both}}\nsoftware: {}\n"
      "cluster: {{base: dgx-h100, devices: 64, device: {{memory_bandwidth: {} MB/s, "
      "host_bandwidth: {} MB/s, flops: {{bf16: {} MFLOP/s, fp32: {} MFLOP/s}}}}, scale_up: {{size: "
      "{}, topology: {}, bandwidth: {} MB/s}}, scale_out: {{bandwidth: {} MB/s}}}}",
      draw_from<std::string>(
          {"megatron", "ideal", "fsdp", "{launch_cost: 1 ms}",
           "{launch_cost: 0 ms, pass_overhead: 0 ms, step_overhead: 0 ms, overlap_slowdown: 0.7}"}),
      rate(), rate(), rate(), rate(), draw_from<int>({2, 3, 4, 8}),
      draw_from<std::string>({"switch", "ring"}), rate(), rate()));
}

/// What a bound must not assume: the optimizer's state, a recipe's formats, which weights train,
/// and what is offloaded. The empty optimizer keeps no state at all.
void vary_training(Job& job) {
  Training& training = job.training;
  std::vector<std::string> optimizers{""};
  for (const Optimizer& each : all_optimizers()) optimizers.emplace_back(each.name);
  training.optimizer = draw_from(optimizers);
  if (training.optimizer != default_optimizer) job.framework.updates_on_cpu = false;
  if (training.precision == DataType::bf16 && draw_flag()) {
    NumberFormat format(DataType::fp8);
    format.block = draw(1, 4);
    format.scale_bits = draw_from<int>({8, 32});
    format.copies = draw(1, 2);
    training.recipe = Recipe{"blocks", format, format, format};
  }
  if (draw(0, 3) == 3 && !job.layout.pairs_passes())
    training.retention_rules = {{"input", Retention::offload}};
}

TEST(Bounds, NeverExceedTheSimulation) {
  for_all([] {
    Scenario scenario = draw_machine();
    scenario.job = draw_any_job(16);
    if (draw_flag()) vary_training(scenario.job);
    Layout& layout = scenario.job.layout;
    if (draw_flag() && scenario.job.model.layers + 2 >= layout.chunks()) {
      layout.chunk_layers.clear();
      layout.split_rule = SplitRule::balanced;
    }
    RC_LOG() << describe(scenario.job);
    const Bounds bounds = bounds_of(scenario);
    RC_ASSERT(bounds.chunk_layers == planned_split(scenario));
    // The search gives a balanced split's rivals bounds of their own.
    layout.chunk_layers = bounds.chunk_layers;
    const Prediction prediction = simulate(scenario);
    // The peak has activations too, which could hide a state that is counted too high.
    Bytes state;
    for (const StageProgram& stage : prediction.step.program.stages)
      state = std::max(state, stage.resident.total());
    RC_ASSERT(bounds.state.count() <= state.count());
    for (const StepBound& bound :
         {bounds.of_stages, bounds.of_any_recomputation, bounds.of_schedule}) {
      RC_ASSERT(bound.time.count() <= prediction.outcome.step_time.count());
    }
    for (const StepBound& bound : {bounds.of_stages, bounds.of_any_recomputation})
      RC_ASSERT(bound.memory.count() <= prediction.overall.memory.total.count());
    // A planned order that fits may lose to 1F1B, which holds less.
    if (prediction.step.schedule.stages == bounds.schedule.stages)
      RC_ASSERT(bounds.of_schedule.memory.count() <= prediction.overall.memory.total.count());
  });
}

TEST(Bounds, HoldOnTheExamples) {
  for (const char* example :
       {"llama3-8b", "llama3-70b", "gpt3-175b", "llama3-405b", "mixtral-8x7b", "deepseek-v3"}) {
    const Scenario scenario = read_scenario(load_settings(example));
    const Prediction prediction = simulate(scenario);
    const Bounds bounds = bounds_of(scenario);
    for (const StepBound& bound : {bounds.of_stages, bounds.of_schedule}) {
      EXPECT_LE(bound.time, prediction.outcome.step_time) << example;
      EXPECT_LE(bound.memory, prediction.overall.memory.total) << example;
    }
  }
}

// In domains of 6, the first tp group of 4 is whole, and the second is cut in two. Its 32 layers
// then gather or scatter 8,192 x 4,096 x 2 bytes ten times each, and at least a quarter of that
// crosses the edge through two NICs of 0.125 GB/s: over 21 s, where the kernels take under 1 s.
TEST(Bounds, CountTheGroupsThatADomainsEdgeCuts) {
  const Scenario scenario = scenario_of(R"(model: llama3-8b
cluster: {base: dgx-h100, devices: 12, scale_up.size: 6, scale_out.bandwidth: 1 Gb/s}
training: {seq_len: 8192, global_batch: 3}
parallel: {tp: 4})");
  const Bounds bounds = bounds_of(scenario);
  const ModuleBounds modules = bound_modules(scenario, Recompute::none);
  const ModuleBound& layer = modules.modules[modules.table.base_at(1)];
  EXPECT_GT(in_seconds(layer.cut_micro_batch.time() * 32), 21);
  EXPECT_LT(in_seconds(layer.micro_batch.time() * 32), 1);
  EXPECT_GT(in_seconds(bounds.of_stages.time), 21);
  EXPECT_LE(bounds.of_stages.time, simulate(scenario).outcome.step_time);
}

// ZeRO's own figures (arXiv:1910.02054, figure 1) are 16, 4 + 12 / N, 2 + 14 / N and 16 / N bytes
// for a parameter on N devices. Llama 3 8B has 8,030,261,248 parameters.
TEST(Bounds, TheStateBoundIsThatOfTheZeroPaper) {
  const std::array<std::int64_t, 4> bytes_for_eight{128, 44, 30, 16};
  for (int zero = 0; zero < length(bytes_for_eight); ++zero) {
    Job job = read_scenario(load_settings("llama3-8b")).job;
    job.layout = {.dp = 8, .zero = zero};
    job.training.grad_precision = DataType::bf16;
    EXPECT_EQ(StateBound().of(job), Bytes(8'030'261'248 / 8 * bytes_for_eight.at(zero))) << zero;
  }
}

// With frozen weights there are neither gradients nor optimizer state, so a parameter takes the two
// bytes of its weight, which only ZeRO 3 shards.
TEST(Bounds, TheStateBoundFollowsWhatIsLowered) {
  Job job = read_scenario(load_settings("llama3-8b")).job;
  job.training.frozen = {ModelPart::embedding, ModelPart::mixer, ModelPart::mlp, ModelPart::head};
  job.layout = {.dp = 8, .zero = 2};
  EXPECT_EQ(StateBound().of(job), Bytes(8'030'261'248 * 2));
  job.layout.zero = 3;
  EXPECT_EQ(StateBound().of(job), Bytes(8'030'261'248 * 2 / 8));
}

// Four stages of two layers, with 8 micro-batches. A layer takes 3 ms, or 2 if it is kept, the head
// 5 ms and a transfer 1 ms. The last stage takes 8 x (6 + 5), after 3 x (6 + 2) there and back.
TEST(Bounds, FillingCountsTheWayToAStageAndBack) {
  Job job = read_scenario(load_settings("llama3-8b")).job;
  job.model.layers = 8;
  job.training = {.global_batch = 8, .recompute = Recompute::full, .recompute_layers = 2};
  job.layout = {.pp = 4};
  const ModuleTable table(job);
  ModuleBounds modules{
      .table = table, .modules = std::vector<ModuleBound>(table.size()), .transfer = 1_ms};
  const ModuleId layer = table.base_at(1);
  modules.modules[layer].micro_batch = {.streams = {3_ms}};
  modules.modules[table.kept(layer)].micro_batch = {.streams = {2_ms}};
  modules.modules[table.head()].micro_batch = {.streams = {5_ms}};
  modules.modules[table.head()].end_of_step = {.streams = {10_ms}};
  TrainingStep step;
  place_layers(job, modules.costs, step);
  EXPECT_EQ(stage_bound(job, modules, step, false).time, 88_ms + 24_ms);
  EXPECT_EQ(stage_bound(job, modules, step, true).time, 72_ms + 18_ms);
}

// Kernels lose a fifth of their speed beside a collective, so 5 ms of one cost them 1 ms.
TEST(Bounds, CountTheSlowdownOnlyWhereItIsCertain) {
  const auto milliseconds = [](const std::vector<Task>& tasks) {
    const std::vector<Duration> times{5_ms, 10_ms, 10_ms};
    const Runtime runtime{.overlap_slowdown = 0.2};
    return in_seconds(bound_block({.tasks = tasks}, times, runtime).time()) * 1e3;
  };
  const Task hidden{.work = Communication(), .stream = overlap_stream};
  const Task kernel{.work = Kernel()};
  const Task waiting{.work = Kernel(), .after = {0}};
  EXPECT_NEAR(milliseconds({hidden, kernel, waiting}), 21, 0.01);
  // It may run on into a later block, or beside another collective.
  EXPECT_NEAR(milliseconds({hidden, kernel, kernel}), 20, 1e-9);
  EXPECT_NEAR(milliseconds({hidden, {.work = Communication()}, waiting}), 20, 1e-9);
}

// With no overheads, no overlap and transfers that don't block, only the sharing of links by
// sends and tp collectives is left out.
TEST(Bounds, AreExactOnAnIdealMachine) {
  const Scenario scenario = read_scenario(load_settings(
      "llama3-70b", {"software=ideal", "parallel.virtual_stages=2", "cluster.devices=32",
                     "training.global_batch=16", "training.recompute=full",
                     "training.recompute_layers=2", "cluster.scale_up.size=32"}));
  const Prediction prediction = simulate(scenario);
  const StepBound bound = bounds_of(scenario).of_schedule;
  EXPECT_NEAR(in_seconds(bound.time) / prediction.step_seconds, 1, 5e-3);
  EXPECT_NEAR(in_gib(bound.memory) / in_gib(prediction.overall.memory.total), 1, 1e-3);
}

}  // namespace
}  // namespace stepcast::test
