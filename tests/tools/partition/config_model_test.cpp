// A partition of a config against `run`, which places whole layers without an operator graph.

#include <fmt/format.h>

#include "support/json_results.h"
#include "support/property.h"
#include "tools/partition/trial.h"

namespace stepcast::partition {
namespace {

using namespace test;

TEST(PartitionOfAConfig, KeepsZeroAndOverlapOnManyReplicas) {
  const Scratch scratch;
  write("job.yaml", R"(model: {base: llama3-8b, layers: 8}
cluster: {base: dgx-h100, devices: 32}
training: {seq_len: 4096, global_batch: 32}
parallel: {pp: 1, dp: 32}
)");
  const nlohmann::json run = answer_of("run job.yaml");
  const nlohmann::json cut = answer_of("partition job.yaml --mapping consecutive");
  for (const char* field : {"step_time_s", "peak_memory_gib"})
    EXPECT_NEAR(cut[field].get<double>() / run[field].get<double>(), 1, 1e-6) << field;
}

// Multi-token prediction runs the head's logits and loss a second time, with the same weight.
TEST(PartitionOfAConfig, OperatorsThatShareAWeightShareAStage) {
  const Scratch scratch;
  write("job.yaml", small_job + "software: ideal\n");
  const std::string mtp = "model.mtp_layers=1";
  const nlohmann::json stages =
      answer_of("partition job.yaml --stages 4 --replicas 1 --set " + mtp)["assignment"];
  EXPECT_EQ(stages.at("head.logits"), stages.at("head.logits.2"));

  // Each of the two equal matmuls has two gradients of its own size.
  const PartitionProblem problem =
      read_partition_problem({.graph = "job.yaml", .overrides = {mtp}});
  for (const ProfiledOp& op : problem.profile.graph.ops) {
    if (op.id != "head.logits" && op.id != "head.logits.2") continue;
    EXPECT_NEAR(in_seconds(op.backward) / in_seconds(op.forward), 2, 0.6) << op.id;
  }
}

/// Writes a config with a drawn model, ZeRO stage, overlap, schedule and recomputation.
std::string write_drawn_config() {
  const auto schedule = draw_from<std::string>(
      {"1f1b", "gpipe", "interleaved", "zb-1p", "zb-2p", "zb-v", "dualpipe", "dualpipe-v"});
  const bool pairs = schedule.starts_with("dualpipe");
  const auto flag = [] { return draw_flag() ? "true" : "false"; };
  const int pp = schedule == "1f1b" ? draw(1, 3) : 2;
  const int dp = draw(1, 4);
  const int zero = draw(0, pairs ? 1 : 3);
  std::string config =
      fmt::format("model: {{base: {}, layers: 6, tied_embeddings: {}}}\n",
                  draw_from<std::string>({"llama3-8b", "gpt3-175b", "mixtral-8x7b"}), flag());
  config += "cluster: {base: dgx-h100, device: {memory: 900 GiB}}\n";
  config += fmt::format("training: {{seq_len: 1024, global_batch: {}, recompute: {}}}\n", 4 * dp,
                        draw_from<std::string>({"none", "selective", "full"}));
  config +=
      fmt::format("parallel: {{pp: {}, dp: {}, zero: {}, schedule: {}}}\n", pp, dp, zero, schedule);
  config += fmt::format("software: {{base: {}, dp_overlap: {}, pp_overlap: {}}}\n",
                        draw_from<std::string>({"megatron", "megatron-2022"}), flag(), flag());
  write("job.yaml", config);
  RC_LOG() << config;
  return config;
}

/// The plan that puts each operator where `run` puts its layer.
PipelinePlan plan_like(const Prediction& run, const PartitionProblem& problem) {
  PipelinePlan plan{pipeline_size(problem, problem.stages.value(), problem.replicas.value())};
  plan.devices = baseline_mapping(MappingKind::consecutive, plan.size);
  const std::vector<int>& chunk_of = run.step.chunk_of;
  for (const ProfiledOp& op : problem.profile.graph.ops) {
    if (op.id.starts_with("layer")) {
      plan.chunk_of.push_back(chunk_of.at(1 + std::stoi(op.id.substr(5))));
    } else {
      plan.chunk_of.push_back(op.id.starts_with("head") ? chunk_of.back() : 0);
    }
  }
  return plan;
}

TEST(PartitionOfAConfig, EqualsRunOnTheSameCut) {
  const Scratch scratch;
  for_all([] {
    const Prediction run = predict(write_drawn_config());
    const PartitionProblem problem = read_partition_problem({.graph = "job.yaml"});
    const Prediction cut = simulate_plan(problem, plan_like(run, problem), true);
    RC_ASSERT(cut.outcome.step_time == run.outcome.step_time);
    for (int stage = 0; stage < length(run.stages); ++stage)
      RC_ASSERT(cut.stages[stage].memory.total == run.stages[stage].memory.total);
  });
}

/// Over all stages. Asserts that each stage frees all that it allocates, and never more.
std::pair<MemoryUse, double> resident_and_matmul_flops(const Program& program) {
  MemoryUse resident;
  double flops = 0;
  for (const StageProgram& stage : program.stages) {
    resident += stage.resident;
    MemoryUse held;
    for (const Step& step : stage.steps) {
      for (const Call& call : program.routines[step.routine].calls) {
        for (const Task& task : program.blocks[call.block].tasks) {
          held += task.acquires - task.releases;
          RC_ASSERT(held.total() >= Bytes());
          if (const auto* shape = std::get_if<MatmulShape>(std::get_if<Kernel>(&task.work)))
            flops += 2.0 * shape->batch * shape->m * shape->n * shape->k;
        }
      }
    }
    RC_ASSERT(held == MemoryUse());
  }
  return {resident, flops};
}

TEST(PartitionOfAConfig, CutsInsideLayersLoseNoStateAndNoWork) {
  const Scratch scratch;
  for_all([] {
    const Prediction run = predict(write_drawn_config());
    const PartitionProblem problem = read_partition_problem({.graph = "job.yaml"});
    PipelinePlan plan = plan_like(run, problem);
    // The layers' operators are cut anywhere, and the embedding and the head stay at the ends.
    const std::vector<ProfiledOp>& ops = problem.profile.graph.ops;
    const int last_chunk = plan.chunk_of.back();
    for (int op = 0, chunk = 0, left = draw(1, 15); op < length(ops); ++op) {
      if (!ops[op].id.starts_with("layer")) continue;
      plan.chunk_of[op] = chunk;
      if (--left > 0 || chunk == last_chunk) continue;
      ++chunk;
      left = draw(1, 15);
    }
    const Prediction cut = simulate_plan(problem, plan, true);
    const auto [resident, flops] = resident_and_matmul_flops(cut.step.program);
    const auto [whole_resident, whole_flops] = resident_and_matmul_flops(run.step.program);
    RC_ASSERT(resident == whole_resident);
    RC_ASSERT(std::abs(flops / whole_flops - 1) < 1e-12);
  });
}

}  // namespace
}  // namespace stepcast::partition
