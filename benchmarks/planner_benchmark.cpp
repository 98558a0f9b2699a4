// Searches and sweeps, on all cores. docs/reference/performance.md has the figures.

#include <benchmark/benchmark.h>

#include <algorithm>

#include "api/commands.h"
#include "tools/search/search.h"
#include "tools/sweep/sweep.h"

namespace stepcast {
namespace {

/// The example's model, cluster and batch, with all of its layout left open.
void search_layouts(benchmark::State& state, const std::string& example,
                    const Changes& changes = {}) {
  const Study study(example, {});
  const Settings full = changed(study.settings(), changes);
  const std::string& cluster =
      full.text(changes.contains("cluster.base") ? "cluster.base" : "cluster.name");
  Settings open =
      resolve_settings(example, {{"model.base", {example}},
                                 {"cluster.base", {cluster}},
                                 {"training.precision", {full.text("training.precision")}}});
  for (const char* key : {"cluster.devices", "training.seq_len", "training.global_batch"})
    open.set(key, full.text(key));
  SearchResult result;
  for ([[maybe_unused]] const auto iteration : state) result = search(study, open, {});
  state.counters["layouts"] = result.layouts;
  state.counters["simulations"] = result.simulations;
}

void compare_clusters(benchmark::State& state) {
  for ([[maybe_unused]] const auto iteration : state)
    call_command(find_command("compare"), {{{"config", {"llama3-70b-clusters"}}}});
}

void sweep_rows(benchmark::State& state) {
  const auto read_study = [] {
    return Study("llama3-70b-mixes",
                 {"sweep.parallel.zero=[0, 1]", "sweep.training.micro_batch=[1, 2]",
                  "sweep.training.recompute=[none, full]",
                  "sweep.cluster.scale_out.bandwidth=[200 Gb/s, 400 Gb/s, 800 Gb/s]"});
  };
  for ([[maybe_unused]] const auto iteration : state)
    state.counters["rows"] = length(run_sweep(read_study, {})->rows);
}

/// GPT-3 175B on 1,024 A100s: the space on which docs/reference/performance.md compares us with
/// Calculon. `command` is "sweep" or "search".
Study gpt3_space(const std::string& command) {
  std::vector<std::string> overrides{"parallel.sp=1", "parallel.zero=1",
                                     "parallel.sequence_parallel=true"};
  for (const char* values :
       {"parallel.tp=[1, 2, 4, 8]", "parallel.pp=[1, 2, 4, 8, 16, 32]",
        "training.micro_batch=[1, 2, 4]", "training.recompute=[none, selective, full]",
        "parallel.virtual_stages=[1, 2, 3, 4, 6, 8, 12, 16, 24, 48]"})
    overrides.push_back(command + "." + values);
  return {"gpt3-175b", overrides};
}

void gpt3_sweep(benchmark::State& state) {
  const auto is_invalid = [](const Record& row) {
    return std::get<std::string>(std::ranges::find(row, "status", &Field::name)->value) ==
           "invalid";
  };
  for ([[maybe_unused]] const auto iteration : state) {
    std::vector<Record> rows =
        run_sweep([] { return gpt3_space("sweep"); }, {.jobs = static_cast<int>(state.range(0))})
            ->rows;
    std::erase_if(rows, is_invalid);
    state.counters["valid_layouts"] = length(rows);
  }
}

void gpt3_search(benchmark::State& state) {
  const Study study = gpt3_space("search");
  const SearchOptions options{.top = static_cast<int>(state.range(0)), .jobs = 1};
  for ([[maybe_unused]] const auto iteration : state)
    state.counters["simulations"] = search(study, study.settings(), options).simulations;
}

void on_all_threads(benchmark::internal::Benchmark* benchmark) {
  benchmark->MeasureProcessCPUTime()->UseRealTime()->Unit(benchmark::kSecond);
}

BENCHMARK_CAPTURE(search_layouts, llama3_70b, "llama3-70b")->Apply(on_all_threads);
BENCHMARK_CAPTURE(search_layouts, llama3_405b, "llama3-405b")->Apply(on_all_threads);
BENCHMARK_CAPTURE(search_layouts, mixtral_8x7b, "mixtral-8x7b")->Apply(on_all_threads);
BENCHMARK_CAPTURE(search_layouts, deepseek_v3, "deepseek-v3",
                  Changes({{"cluster.base", "gb200-nvl72"}, {"training.global_batch", "16384"}}))
    ->Apply(on_all_threads);
BENCHMARK(compare_clusters)->Apply(on_all_threads);
BENCHMARK(sweep_rows)->Apply(on_all_threads);
BENCHMARK(gpt3_sweep)->ArgName("threads")->Arg(1)->Arg(2)->Apply(on_all_threads);
BENCHMARK(gpt3_search)->ArgName("top")->Arg(1)->Arg(5)->Apply(on_all_threads);

}  // namespace
}  // namespace stepcast
