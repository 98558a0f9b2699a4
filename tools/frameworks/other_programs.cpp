#include "tools/frameworks/other_programs.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/lists.h"
#include "core/plain_text.h"
#include "core/text.h"

namespace stepcast {
namespace {

struct OtherProgram {
  const char* name;
  /// Any of these in the command identifies the program. A space matches the edge of a word.
  std::vector<std::string_view> marks;
  const char* cause;
  /// Some of its commands have a reader of their own.
  bool has_reader = false;
};

constexpr const char* own_config =
    "It has a config of its own, and importing that is not built yet";
constexpr const char* learns_by_reward = "Reinforcement learning is not modelled";

const std::vector<OtherProgram>& other_programs() {
  static const std::vector<OtherProgram> programs{
      {"ms-swift",
       {"megatron sft ", "megatron pt ", "megatron rlhf ", "megatron export ", "swift sft ",
        "swift pt ", "swift rlhf ", "swift/cli/", "swift.cli."},
       "Its flags have Megatron's names but other defaults, its model comes from --model, and "
       "--max_length only bounds its sequences"},
      {"slime or Miles", {" --actor-num-nodes", " --rollout-batch-size"}, learns_by_reward},
      {"verl", {" verl.trainer.", "actor_rollout_ref."}, learns_by_reward},
      {"OpenRLHF", {" openrlhf.cli."}, own_config},
      {"LLaMA-Factory", {"llamafactory-cli "}, own_config},
      {"NeMo",
       {" model.tensor_model_parallel_size=", "megatron_gpt_pretraining.py", " nemo llm "},
       own_config},
      {"Megatron-Bridge",
       {"megatron.bridge", "run_recipe.py", "setup_experiment.py"},
       "Its recipes are Python, so import the run_config.yaml that a run saves with its "
       "checkpoints"},
      {"Primus", {"primus-cli ", "primus/cli/"}, own_config},
      {"MindSpeed-MM's FSDP trainer",
       {"pretrain_transformers.py", "mindspeed_mm/fsdp/"},
       own_config},
      {"GPT-NeoX", {"deepy.py "}, own_config},
      {"a trainer of Hugging Face's transformers",
       {" --per_device_train_batch_size", " --per-device-train-batch-size"},
       "Only a command that starts a Python file and names DeepSpeed's config or FSDP is read",
       true}};
  return programs;
}

InputError other_program_error(const Location& where, const std::string& name,
                               std::string_view cause) {
  return {where, fmt::format("this starts {}, which `import` doesn't read. {}. Import the model's "
                             "config.json instead, and give the layout with --set.",
                             name, cause)};
}

}  // namespace

void refuse_other_program(const shell::Words& command, const std::string& path, bool has_reader) {
  if (command.empty() || contains(std::array{"echo", "printf"}, command[0].text)) return;
  std::string line = " ";
  for (const shell::Word& word : command) line += word.text + " ";
  for (const OtherProgram& program : other_programs()) {
    const auto is_in_line = [&](std::string_view mark) {
      return line.find(mark) != std::string::npos;
    };
    if (!(has_reader && program.has_reader) && std::ranges::any_of(program.marks, is_in_line))
      throw other_program_error({path, command[0].line}, program.name, program.cause);
  }
}

void refuse_borrowed_flags(const shell::Words& command, const std::string& path) {
  const auto find_flag = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::find_if(command, [&](const shell::Word& word) {
      return contains(names, word.text.substr(0, word.text.find('=')));
    });
  };
  const auto program = std::ranges::find_if(
      command, [](const shell::Word& word) { return word.text.ends_with(".py"); });
  const bool is_list = command[0].text.starts_with("--");
  if (program != command.end() && program->text.find("pretrain_") != std::string::npos) return;

  const bool has_shape = find_flag({"--num-layers", "--hidden-size", "--num_layers",
                                    "--hidden_size"}) != command.end();
  auto sign = find_flag({"--model", "--model_name_or_path", "--model-name-or-path", "--model_id",
                         "--model-id", "--hf-checkpoint", "--hf-model-path"});
  const bool names_model = !has_shape && sign != command.end();
  // Megatron's parser takes only hyphens. A bare list may have been copied from its log.
  if (!names_model) {
    if (is_list && has_shape) return;
    sign = find_flag({"--micro_batch_size", "--global_batch_size", "--tensor_model_parallel_size"});
  }
  if (sign == command.end()) return;
  const std::string name = program == command.end() ? "a program" : excerpt(program->text);
  throw other_program_error({path, sign->line}, name + " with flags like Megatron's",
                            fmt::format("Megatron-LM has no {}, so the defaults may differ too",
                                        sign->text.substr(0, sign->text.find('='))));
}

}  // namespace stepcast
