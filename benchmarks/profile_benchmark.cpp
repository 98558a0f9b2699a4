// `diagnose` and `replay` of a large trace of PyTorch's profiler.

#include <benchmark/benchmark.h>

#include <fstream>
#include <sstream>

#include "cli/cli.h"
#include "peak_memory.h"
#include "support/kineto.h"
#include "temporary_folder.h"

namespace stepcast {
namespace {

/// Like a real trace, it has a kernel for every 2 kB, and mostly the host's operators.
void write_profile(const std::filesystem::path& path, std::int64_t bytes) {
  std::ofstream out(path);
  out << R"({"deviceProperties": [{"name": "NVIDIA H100"}], "traceEvents": [{})";
  for (double start = 0; out.tellp() < bytes; start += 100'000) {
    test::KinetoTrace step(0, 8, static_cast<int>(start / 50));
    step.step(start, 100'000);
    for (int layer = 0; layer < 300; ++layer) {
      const double at = start + 300 * layer;
      step.matmul(1024 + 128 * (layer % 8), at, at + 10, 100);
      step.kernel(
          "void at::native::vectorized_elementwise_kernel<4, at::native::FillFunctor<float>>",
          at + 20, at + 110, 100);
      step.all_reduce(1 << 20, at + 30, at + 210, 80);
      for (int view = 0; view < 16; ++view) {
        step.add("cpu_op", "aten::view", at + 40 + view, 1,
                 {{"External id", 0},
                  {"Input Dims", {{16384, 768}, {3}}},
                  {"Input Strides", {{768, 1}, {1}}},
                  {"Input type", {"c10::BFloat16", "ScalarList"}},
                  {"Concrete Inputs", {"", "[1, 16384, 768]"}}});
      }
    }
    const std::string text = step.text();
    const std::size_t first = text.find('[', text.find("traceEvents")) + 1;
    out << ',' << text.substr(first, text.size() - first - 2);
  }
  out << "]}";
}

void on_profile(benchmark::State& state, const std::string& command) {
  const TemporaryFolder folder;
  const std::string path = folder.path() / "trace.json";
  write_profile(path, state.range(0) << 20);
  for ([[maybe_unused]] const auto iteration : state) {
    std::ostringstream out;
    if (cli::run_cli({command, path}, out, out) != 0) state.SkipWithError(out.str().c_str());
  }
  state.counters["peak_MB"] = peak_megabytes();
}

BENCHMARK_CAPTURE(on_profile, diagnose, "diagnose")
    ->Arg(256)
    ->Arg(1024)
    ->Unit(benchmark::kSecond)
    ->UseRealTime();
BENCHMARK_CAPTURE(on_profile, replay, "replay")->Arg(1024)->Unit(benchmark::kSecond)->UseRealTime();

}  // namespace
}  // namespace stepcast
