#include "tools/frameworks/megatron/launch.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/plain_text.h"
#include "core/text.h"
#include "tools/frameworks/other_programs.h"
#include "tools/frameworks/shell/arithmetic.h"
#include "tools/frameworks/shell/launchers.h"
#include "tools/frameworks/shell/script.h"

namespace stepcast::megatron {
namespace {

using shell::Words;

/// How many of the flags that every training job has are in the command.
int training_flag_count(const Words& command) {
  if (command.empty() || command[0].text == "echo" || command[0].text == "printf") return 0;
  Flags flags("");
  flags.add_words(command);
  int found = 0;
  for (const char* name : {"num-layers", "hidden-size", "num-attention-heads", "seq-length",
                           "micro-batch-size", "global-batch-size", "tensor-model-parallel-size"}) {
    found += flags.all().contains(name) ? 1 : 0;
  }
  return found;
}

std::vector<Words> best_matches(std::vector<Words> commands) {
  int best = 1;
  for (const Words& command : commands) best = std::max(best, training_flag_count(command));
  std::erase_if(commands,
                [&](const Words& command) { return training_flag_count(command) < best; });
  return commands;
}

void add_command(Launch& launch, const Words& command) {
  auto program = std::ranges::find_if(
      command, [](const shell::Word& word) { return word.text.ends_with(".py"); });
  if (program == command.end()) {
    const auto module =
        std::ranges::find(command.rbegin(), command.rend(), "-m", &shell::Word::text);
    if (module != command.rend()) program = module.base();
  }
  if (program == command.end() || training_flag_count({program, command.end()}) == 0) {
    launch.launcher.add_words(command);
    launch.flags.add_words(command);
    return;
  }
  launch.program = *program;
  launch.launcher.add_words({command.begin(), program});
  launch.flags.add_words({program + 1, command.end()});
  if (const shell::Word& first = *(program + 1); first.text == "?") {
    launch.extras.undetermined.push_back("any further flags: " + first.uncertainty);
  }
}

/// Whether the first line that is no comment starts with a flag.
bool is_flag_list(std::string_view text) {
  while (!text.empty()) {
    const std::string line = trimmed(take_line(text));
    if (!line.empty() && !line.starts_with('#'))
      return line.starts_with("--") || line.starts_with("\"--");
  }
  return false;
}

/// The commands that launch the job, or failing those the variables that hold its flags.
std::vector<Words> training_commands(const shell::Script& script, const std::string& path,
                                     Launch& launch) {
  std::vector<Words> commands = best_matches(script.commands);
  // A script that only passes its arguments on may do so in a way that wasn't followed.
  const std::vector<Words> starters = best_matches(script.starters);
  if (!starters.empty() &&
      (commands.empty() || training_flag_count(starters[0]) > training_flag_count(commands[0])))
    commands = starters;
  for (const Words& command : commands.empty() ? script.commands : commands)
    refuse_other_program(command, path);
  for (const Words& command : commands) refuse_borrowed_flags(command, path);
  if (!commands.empty()) return commands;

  launch.extras.undetermined.emplace_back(
      "the command: the script launches none, so the flags are those of one variable");
  commands = best_matches(script.variables);
  if (!commands.empty()) return commands;
  const Words& unread = script.unread_scripts.empty() ? script.unread_files : script.unread_scripts;
  if (unread.empty()) {
    throw InputError(Location{path},
                     "it is no config or log that `import` knows, and no command in it has "
                     "Megatron's flags, such as --num-layers, or starts torchtitan, MaxText or "
                     "DeepSpeed. Is it the right file?");
  }
  const shell::Word& file = unread.back();
  std::string cause = file.uncertainty.empty() ? "it was not found" : file.uncertainty;
  if (cause.ends_with('.')) cause.pop_back();
  throw InputError({path, file.line},
                   fmt::format("no command has Megatron's flags or starts another framework. The "
                               "launch may be in {}, which could not "
                               "be followed: {}.",
                               excerpt(file.text), cause));
}

/// The first value, as the words after a launcher's last flag are the command that it starts.
std::int64_t launcher_count(Flags& launcher, const std::string& name) {
  if (!launcher.has(name)) throw Undetermined("the launcher's --" + name + " is not given");
  const Flag& flag = launcher.all().at(name);
  const shell::Word value = flag.values.empty() ? shell::Word() : flag.values.front();
  // A kind may come first, as in --gres=gpu:a100:8. In --nnodes=1:4, it is a range.
  const bool has_kind = name.starts_with('g');
  const shell::Number count =
      shell::to_number(value.text.substr(has_kind ? value.text.rfind(':') + 1 : 0));
  if (value.uncertainty.empty() && count && *count >= 1 && *count <= 1 << 30) return *count;
  throw Undetermined(fmt::format("--{} (line {}): {}", name, flag.line,
                                 value.uncertainty.empty()
                                     ? "'" + excerpt(value.text) + "' is no fixed count"
                                     : value.uncertainty));
}

}  // namespace

Launch read_launch(const std::string& text, const std::string& path,
                   const shell::Invocation& invocation) {
  Launch launch{Flags(path), Flags(path)};
  launch.launcher.add_words(shell::slurm_directives(text));
  shell::Script script;
  for (const ImportedValue& value : commented_keys(text, path)) launch.extras.set(value);
  if (is_flag_list(text)) {
    script.commands = {shell::read_words(text, path, invocation)};
  } else {
    script = shell::read_script(text, path, invocation);
  }
  const std::vector<Words> commands = training_commands(script, path, launch);

  const Launch before = launch;
  add_command(launch, commands.front());
  for (const Words& command : std::span(commands).subspan(1)) {
    Launch other = before;
    add_command(other, command);
    const std::string uncertainty = "the script has several launches, which differ in it";
    launch.flags.mark_differences_uncertain(other.flags, uncertainty);
    launch.launcher.mark_differences_uncertain(other.launcher, uncertainty);
  }
  for (const shell::Word& file : script.unread_files) {
    launch.extras.undetermined.push_back(fmt::format(
        "whatever {} (line {}) sets: the file was not found", excerpt(file.text), file.line));
  }
  for (const shell::Word& file : script.unread_scripts) {
    if (std::ranges::count(commands.front(), file.text, &shell::Word::text) == 0) continue;
    launch.extras.undetermined.push_back(fmt::format(
        "whatever {} (line {}) adds: {}", excerpt(file.text), file.line, file.uncertainty));
  }
  return launch;
}

std::int64_t world_size(Flags& launcher) {
  const auto count = [&](const std::string& name) { return launcher_count(launcher, name); };
  if (launcher.has("world-size")) return count("world-size");
  if (launcher.has("nproc-per-node")) {
    // torchrun takes one node unless told, but other launchers take all that Slurm gives.
    if (launcher.has("nnodes")) return count("nproc-per-node") * count("nnodes");
    return count("nproc-per-node") * (launcher.has("nodes") ? count("nodes") : 1);
  }
  if (launcher.has("ntasks-per-node") && count("ntasks-per-node") > 1) {
    return launcher.has("ntasks") ? count("ntasks") : count("ntasks-per-node") * count("nodes");
  }
  if (launcher.has("ntasks") && (!launcher.has("nodes") || count("ntasks") > count("nodes"))) {
    return count("ntasks");
  }
  // A single task on each node is a launcher, which starts a rank for each GPU.
  for (const char* per_node : {"gpus-per-node", "gres"}) {
    if (launcher.has(per_node)) return count(per_node) * count("nodes");
  }
  if (launcher.has("gpus")) return count("gpus");
  throw Undetermined("no launcher's flag or #SBATCH line gives the number of ranks");
}

}  // namespace stepcast::megatron
