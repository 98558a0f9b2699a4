#include "tools/frameworks/import.h"

#include "core/plain_text.h"
#include "results/command.h"
#include "results/fields.h"
#include "tools/frameworks/shell/arithmetic.h"

namespace stepcast {
namespace {

struct ImportRequest : Request {
  using Request::Request;
  std::string file = operand("file", "FILE", "the file to import",
                             "A Hugging Face config.json, or a config, launch script or log of "
                             "Megatron-LM, Megatron-Bridge, torchtitan, DeepSpeed or MaxText.");
  Strings args = declare({{"args", key_type::text(), "",
                           "The arguments of the script, or the framework's own over its config."},
                          "[-- ARGS]",
                          false,
                          true,
                          Option::Position::after_dashes});
  Strings overrides = set_option();
  Strings env = repeated_option("env", "NAME=VALUE", "Set a variable of the script's environment.");
};

Report import_job(const ImportRequest& request) {
  shell::Invocation invocation;
  if (request.has("args")) invocation.arguments = request.args;
  for (const std::string& assignment : request.env) {
    const std::size_t name = shell::name_length(assignment);
    if (name == 0 || assignment.find('=') != name) {
      throw InputError("--env is '" + excerpt(assignment) +
                       "'. Write NAME=VALUE, as in --env TP=8.");
    }
    invocation.environment[assignment.substr(0, name)] = assignment.substr(name + 1);
  }
  const bool is_piped = request.file == "-";
  const std::string text = request.operand_text()
                               ? plain_text(*request.operand_text())
                               : read_text(is_piped ? "/dev/stdin" : request.file, 1024_MiB);
  const ImportedConfig config = import_config(
      {text, is_piped ? "standard input" : request.file, invocation}, request.overrides);
  Report report{
      .fields = {{"config", config.yaml}}, .text = {config.yaml}, .warnings = config.warnings};
  report.extras["keys"] = [keys = config.keys] { return keys_table("keys", keys); };
  return report;
}

}  // namespace

Command import_command() {
  return make_command(
      import_job,
      {"import", 110, "Print a config for a Hugging Face model, or for a framework's job or log.",
       "stepcast import pretrain.sh --set cluster=dgx-h100 > job.yaml\n"
       "  stepcast import pretrain.sh --env TP=4 -- 70B bf16\n"
       "  stepcast import llama3_8b.toml --set cluster=dgx-h100 --set cluster.devices=64 | "
       "stepcast run -"});
}

}  // namespace stepcast
