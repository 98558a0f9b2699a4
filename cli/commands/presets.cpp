#include "scenario/config/presets.h"

#include <ostream>

#include "cli/command.h"
#include "results/summary.h"

namespace stepcast::cli {
namespace {

int presets(const Request& request) {
  if (request.operand) {
    request.out << preset_called(*request.operand).text;
  } else {
    write_preset_list(request.out);
    request.out << "\nShow one, with its sources: stepcast presets dgx-h100\n"
                   "Start your own config:       stepcast presets examples/llama3-70b > job.yaml\n";
  }
  return 0;
}

}  // namespace

Command presets_command() {
  return {"presets",
          "[NAME]",
          "List the presets, or show one with its sources.",
          "stepcast presets devices/h100",
          {},
          presets};
}

}  // namespace stepcast::cli
