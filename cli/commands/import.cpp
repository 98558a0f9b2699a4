#include "scenario/exchange/import.h"

#include <ostream>

#include "cli/command.h"

namespace stepcast::cli {
namespace {

int import_job(const Request& request) {
  std::vector<std::string> warnings;
  const std::string config = import_config(request.required_operand("the file to import"),
                                           request.values("set"), warnings);
  request.warn(warnings);
  request.out << config;
  return 0;
}

}  // namespace

Command import_command() {
  return {"import",
          "FILE",
          "Print a config for a Hugging Face config.json, or a Megatron script or log.",
          "stepcast import pretrain.sh --set cluster=dgx-h100 > job.yaml",
          {set_flag},
          import_job};
}

}  // namespace stepcast::cli
