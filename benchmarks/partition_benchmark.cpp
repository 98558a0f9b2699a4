// Cutting and mapping the published graphs in ../shared. docs/reference/performance.md has the
// current figures.

#include <benchmark/benchmark.h>

#include <fstream>

#include "support/paper_topologies.h"
#include "temporary_folder.h"
#include "tools/partition/partition.h"

namespace stepcast {
namespace {

using namespace test;

constexpr const char* graphs = STEPCAST_SOURCE_DIR "/../shared/reference/planning/";
constexpr const char* bert = "dnn-partitioning/OperatorGraphs/bert_L-12_training.json";
constexpr const char* resnet = "pipedream/resnet101.graph.txt";
constexpr const char* gnmt = "pipedream/gnmt_large.graph.txt";

bool has_graphs(benchmark::State& state) {
  const bool is_found = std::filesystem::exists(graphs);
  if (!is_found) state.SkipWithError("../shared is absent");
  return is_found;
}

class Matrix {
 public:
  Matrix(int devices, const PairRate& rate, const std::string& name = "matrix.csv")
      : path_(folder_.path() / name) {
    std::ofstream(path_) << matrix_of(devices, rate);
  }

  [[nodiscard]] PartitionInput request(const std::string& graph) const {
    return {.graph = graphs + graph,
            .overrides = {"cluster.scale_out.topology=custom", "cluster.scale_out.links=" + path_}};
  }

 private:
  TemporaryFolder folder_;
  std::string path_;
};

/// Under Parmesan's step: GPipe with recomputation, and the profiled batch on each pipeline.
partition::Partition plan(PartitionInput request, int stages, int replicas) {
  request.stages = stages;
  request.replicas = replicas;
  request.batches = replicas;
  request.overrides.insert(request.overrides.end(),
                           {"parallel.schedule=gpipe", "training.recompute=full"});
  return partition::partition_graph(read_partition_problem(request), {});
}

void partition_bert(benchmark::State& state, CutObjective objective) {
  if (!has_graphs(state)) return;
  const Matrix matrix(16, two_level());
  PartitionInput request = matrix.request(bert);
  request.objective = objective;
  for ([[maybe_unused]] const auto iteration : state) {
    const partition::Partition found =
        partition::partition_graph(read_partition_problem(request), {});
    state.counters["sizes"] = length(found.sizes);
    state.counters["exact_load"] = found.best.is_load_exact ? 1 : 0;
  }
}

/// Reading the matrix, cutting and simulating are timed too.
void map_512(benchmark::State& state, const PairRate& rate) {
  if (!has_graphs(state)) return;
  const Matrix matrix(512, rate);
  for ([[maybe_unused]] const auto iteration : state) {
    const partition::Partition found = plan(matrix.request(resnet), 16, 32);
    state.counters["gain"] = in_seconds(std::min(found.consecutive_time, found.p2p_time)) /
                             found.prediction.step_seconds;
  }
}

/// The range over two graphs with 4, 8 and 16 stages: against `consecutive`, against the better
/// baseline, and as a ceiling, the gain if every link were the quickest.
void mapping_gain(benchmark::State& state, int devices, const PairRate& rate) {
  if (!has_graphs(state)) return;
  double quickest = 0;
  for (int high = 1; high < devices; ++high) {
    for (int low = 0; low < high; ++low) quickest = std::max(quickest, rate(low, high));
  }
  const Matrix matrix(devices, rate);
  const Matrix ideal(devices, [&](int, int) { return quickest; }, "ideal.csv");
  std::map<std::string, std::vector<double>> gains;
  for ([[maybe_unused]] const auto iteration : state) {
    for (const char* graph : {resnet, gnmt}) {
      for (const int stages : {4, 8, 16}) {
        const partition::Partition found = plan(matrix.request(graph), stages, devices / stages);
        const double seconds = found.prediction.step_seconds;
        gains["consecutive"].push_back(in_seconds(found.consecutive_time) / seconds);
        gains["ceiling"].push_back(
            in_seconds(found.consecutive_time) /
            plan(ideal.request(graph), stages, devices / stages).prediction.step_seconds);
        gains["better"].push_back(in_seconds(std::min(found.consecutive_time, found.p2p_time)) /
                                  seconds);
      }
    }
  }
  for (const auto& [baseline, all] : gains) {
    state.counters[baseline + "_least"] = std::ranges::min(all);
    state.counters[baseline + "_most"] = std::ranges::max(all);
  }
}

void once(benchmark::internal::Benchmark* benchmark) {
  benchmark->Iterations(1)->MeasureProcessCPUTime()->UseRealTime()->Unit(benchmark::kSecond);
}

BENCHMARK_CAPTURE(partition_bert, step_time, CutObjective::step_time)->Apply(once);
BENCHMARK_CAPTURE(partition_bert, max_load, CutObjective::max_load)->Apply(once);
BENCHMARK_CAPTURE(map_512, torus_3d, lattice({8, 8, 8}, true))->Apply(once);
BENCHMARK_CAPTURE(map_512, uniform, uniform_links())->Apply(once);
BENCHMARK_CAPTURE(mapping_gain, two_level, 16, two_level())->Apply(once);
BENCHMARK_CAPTURE(mapping_gain, dgx_1, 32, dgx_1())->Apply(once);
BENCHMARK_CAPTURE(mapping_gain, mesh_2d, 64, lattice({8, 8}, false))->Apply(once);
BENCHMARK_CAPTURE(mapping_gain, torus_2d, 64, lattice({8, 8}, true))->Apply(once);
BENCHMARK_CAPTURE(mapping_gain, mesh_3d, 64, lattice({4, 4, 4}, false))->Apply(once);
BENCHMARK_CAPTURE(mapping_gain, torus_3d, 64, lattice({4, 4, 4}, true))->Apply(once);
BENCHMARK_CAPTURE(mapping_gain, blocks_1, 64, random_blocks_1())->Apply(once);
BENCHMARK_CAPTURE(mapping_gain, blocks_2, 64, random_blocks_2())->Apply(once);
BENCHMARK_CAPTURE(mapping_gain, uniform, 64, uniform_links())->Apply(once);

}  // namespace
}  // namespace stepcast
