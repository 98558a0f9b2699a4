// Writing and replaying traces, through the command line's own path. docs/reference/performance.md
// has the figures.

#include <benchmark/benchmark.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "cli/cli.h"
#include "core/text.h"
#include "peak_memory.h"
#include "temporary_folder.h"

namespace stepcast {
namespace {

namespace fs = std::filesystem;

/// A Llama of 32 layers with tp 8 and pp 8, in a temporary folder, and a network of 8-NPU nodes.
class Workload {
 public:
  explicit Workload(std::int64_t ranks) : ranks_(ranks) {
    std::ofstream(folder_.path() / "network.yml")
        << "topology: [Switch, Switch]\nnpus_count: [8, " << ranks / 8
        << "]\nbandwidth: [400, 50]\nlatency: [1000, 2000]\n";
    std::ofstream(folder_.path() / "system.json")
        << R"({"roofline-enabled": 1, "peak-perf": 989, "local-mem-bw": 3350})";
  }

  void generate() const {
    run("generate --output_name w.%d.et --model_type llama --mixed_precision true --num_stacks 32 "
        "--batch 512 --tp 8 --pp 8",
        {"--dp", std::to_string(ranks_ / 64), "--output_dir", folder_.path() / "traces"});
  }

  void remove_traces() const { fs::remove_all(folder_.path() / "traces"); }

  void replay() const {
    run("replay --compat astra-sim",
        {folder_.path() / "traces/w", "--network-configuration", folder_.path() / "network.yml",
         "--system-configuration", folder_.path() / "system.json"});
  }

 private:
  static void run(const std::string& words, const std::vector<std::string>& more) {
    std::vector<std::string> arguments = split(words, " ");
    arguments.insert(arguments.end(), more.begin(), more.end());
    std::ostringstream out;
    std::ostringstream err;
    if (cli::run_cli(arguments, out, err) != 0) throw std::runtime_error(err.str());
  }

  std::int64_t ranks_;
  TemporaryFolder folder_;
};

void generate_llama(benchmark::State& state) {
  const Workload workload(state.range(0));
  for ([[maybe_unused]] const auto iteration : state) {
    workload.generate();
    // Some file systems wait for the disk when a file replaces another.
    state.PauseTiming();
    workload.remove_traces();
    state.ResumeTiming();
  }
}

void replay_llama(benchmark::State& state) {
  const Workload workload(state.range(0));
  workload.generate();
  for ([[maybe_unused]] const auto iteration : state) workload.replay();
  state.counters["peak_MB"] = peak_megabytes();
}

BENCHMARK(generate_llama)->Arg(512)->Arg(4096)->Unit(benchmark::kMillisecond)->UseRealTime();
BENCHMARK(replay_llama)->Arg(512)->Arg(4096)->Unit(benchmark::kMillisecond)->UseRealTime();

}  // namespace
}  // namespace stepcast
