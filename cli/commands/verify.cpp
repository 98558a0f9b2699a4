#include "cli/command.h"
#include "results/verification.h"
#include "scenario/config/read_sheets.h"
#include "scenario/graphs.h"

namespace stepcast::cli {
namespace {

int verify_config(const Request& request) {
  const Format format = request.format();
  const Settings given = request.settings();
  refuse_sheets(given, "`verify`");
  const Scenario scenario = read_scenario(given);
  // Lowering the whole job checks that its stages hold the model, and settles its split.
  Job job = scenario.job;
  job.layout.chunk_layers =
      at_location({given.source()}, [&] { return lowered_step(scenario); }).chunk_layers;
  const Job small = shrunken(job);
  const Verification verification = verify(small, scenario.seed);
  if (format == Format::text) {
    write_verify_summary(request.out, small, verification);
  } else {
    request.print(verify_record(small, verification));
  }
  return verification.passed() ? 0 : 1;
}

}  // namespace

Command verify_command() {
  return {"verify",
          "CONFIG",
          "Run a shrunken copy of the job on numbers, and compare it with one device.",
          "stepcast verify llama3-70b --set parallel.sp=2 --set parallel.zero=3",
          {set_flag, format_flag},
          verify_config};
}

}  // namespace stepcast::cli
