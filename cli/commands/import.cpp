#include "tools/frameworks/import.h"

#include <ostream>

#include "cli/command.h"
#include "core/plain_text.h"
#include "tools/frameworks/shell/arithmetic.h"

namespace stepcast::cli {
namespace {

shell::Invocation invocation_of(const Request& request) {
  shell::Invocation invocation{.arguments = request.passed_on};
  for (const std::string& assignment : request.values("env")) {
    const std::size_t name = shell::name_length(assignment);
    if (name == 0 || assignment.find('=') != name) {
      throw InputError("--env is '" + excerpt(assignment) +
                       "'. Write NAME=VALUE, as in --env TP=8.");
    }
    invocation.environment[assignment.substr(0, name)] = assignment.substr(name + 1);
  }
  return invocation;
}

int import_job(const Request& request) {
  std::vector<std::string> warnings;
  const std::string config = import_config(request.required_operand("the file to import"),
                                           invocation_of(request), request.values("set"), warnings);
  request.warn(warnings);
  request.out << config;
  return 0;
}

}  // namespace

Command import_command() {
  return {
      "import",
      "FILE [-- ARGS]",
      "Print a config for a Hugging Face config.json, or a Megatron script or log.",
      "stepcast import pretrain.sh --set cluster=dgx-h100 > job.yaml\n"
      "  stepcast import pretrain.sh --env TP=4 -- 70B bf16",
      {set_flag,
       {"env", "NAME=VALUE", "a variable that the script is started with; may be repeated", true}},
      import_job};
}

}  // namespace stepcast::cli
