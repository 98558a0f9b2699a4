#include "workload/verify/verify.h"

#include <fmt/format.h>

#include <limits>

#include "results/command.h"
#include "results/fields.h"
#include "results/summary.h"
#include "scenario/config/read_sheets.h"
#include "scenario/graphs.h"

namespace stepcast {
namespace {

struct VerifyRequest : Request {
  using Request::Request;
  ConfigInput config = config_options();
  Format format = format_option();
};

Report verify_config(const VerifyRequest& request) {
  const Settings given = request.config.settings();
  refuse_sheets(given, "`verify`");
  const Scenario scenario = read_scenario(given);
  // Lowering the whole job checks that its stages hold the model, and decides its stage split.
  Job job = scenario.job;
  job.layout.chunk_layers =
      at_location({given.source()}, [&] { return lowered_step(scenario); }).chunk_layers;
  const Job small = shrunken(job);
  const Verification result = verify(small, scenario.seed);

  constexpr double largest = std::numeric_limits<double>::max();  // JSON has no infinity.
  return {
      .fields = join_records(
          {{{"passed", result.passed()},
            {"max_error", std::min(result.max_error, largest)},
            {"worst", result.worst},
            {"tensors_compared", result.tensors_compared},
            {"finite_difference_error", std::min(result.finite_difference_error, largest)}},
           degree_fields(small.layout),
           {{"layers", small.model.layers}, {"micro_batches", small.micro_batches()}}}),
      .text = {fmt::format(
          "Shrunk to {} and {} on {}:\n{}\n\n"
          "Sharded against unsharded ({} tensors)\n  max_error {:.1e} (limit {:.0e}), at {}\n"
          "Unsharded gradients against finite differences\n  error {:.1e} (limit {:.0e})\n\n{}.\n",
          counted(small.model.layers, "layer", "layers"),
          counted(small.micro_batches(), "micro-batch", "micro-batches"),
          counted(small.layout.mesh().ranks(), "rank", "ranks"), describe_layout(small),
          with_commas(result.tensors_compared), result.max_error, Verification::tolerance,
          result.worst, result.finite_difference_error, Verification::finite_difference_tolerance,
          result.passed() ? "Passed" : "FAILED")},
      .status = result.passed() ? Report::Status::ok : Report::Status::failed};
}

}  // namespace

Command verify_command() {
  return make_command(
      verify_config,
      {"verify", 100, "Run a shrunken copy of the job on numbers, and compare it with one device.",
       "stepcast verify llama3-70b --set parallel.sp=2 --set parallel.zero=3"});
}

}  // namespace stepcast
