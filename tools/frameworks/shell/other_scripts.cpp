#include <array>
#include <tuple>

#include "core/error.h"
#include "core/files.h"
#include "core/lists.h"
#include "core/plain_text.h"
#include "tools/frameworks/shell/interpreter.h"
#include "tools/frameworks/shell/parameters.h"
#include "tools/frameworks/shell/script_files.h"

namespace stepcast::shell {

namespace fs = std::filesystem;

void Interpreter::give(const std::string& name, const Text& value) {
  state_.variables[name] = value;
  state_.exported.insert(name);
}

void Interpreter::name_script(const fs::path& path) {
  state_.variables["0"] = state_.variables["BASH_SOURCE"] =
      known_text(fs::absolute(path).string(), 0);
}

void Interpreter::run(const std::vector<Text>& command, int line) {
  const std::optional<ScriptStart> start = script_start(command);
  const bool is_followed = start && follow(*start, line);
  (is_followed ? script_.starters : script_.commands).push_back(launched(command));
}

Words Interpreter::launched(const std::vector<Text>& command) const {
  Words words = to_words(command);
  if (!words.empty() && !contains(std::array{"echo", "printf"}, words[0].text))
    words.insert(words.begin(), launcher_.begin(), launcher_.end());
  return words;
}

bool Interpreter::follow(const ScriptStart& start, int line) {
  const std::optional<fs::path> path = find_script(start.file, state_.variables, path_);
  const Uncertainty uncertainty = uncertainty_of(start.file);
  std::string cause;
  if (!path) cause = uncertainty != nullptr ? *uncertainty : "it was not found";
  const auto outer =
      std::tuple(snapshot(), functions_, locals_, launcher_, followed_loops_, depth_);
  try {
    if (path) run_script(*path, start, line);
  } catch (const InputError& error) {
    if (is_over_budget()) throw;
    cause = error.what();
  }
  std::tie(state_, functions_, locals_, launcher_, followed_loops_, depth_) = outer;
  if (cause.empty()) return true;
  script_.unread_scripts.push_back({spelling(start.file), line, cause});
  return false;
}

void Interpreter::pass_into_container(const ScriptStart& start, int line) {
  if (start.has_environment_file) give(any_variable, unknown_text("--env-file may set it", line));
  if (std::ranges::none_of(start.launcher, [](const Text& word) {
        return spelling(word).ends_with("singularity") || spelling(word).ends_with("apptainer");
      }))
    return;
  for (const auto& [name, value] : Variables(state_.variables)) {
    for (const std::string_view prefix : {"SINGULARITYENV_", "APPTAINERENV_"}) {
      if (name.starts_with(prefix)) give(name.substr(prefix.size()), value);
    }
  }
}

void Interpreter::run_script(const fs::path& path, const ScriptStart& start, int line) {
  const std::string text = read_text(path, 1_MiB);
  state_.exported.erase("");
  std::erase_if(state_.variables, [&](const auto& entry) {
    return !state_.exported.contains(entry.first) || contains(start.removed, entry.first) ||
           (start.removes_all && entry.first != "PWD");
  });
  pass_into_container(start, line);
  for (auto& [name, value] : state_.variables) {
    if (!start.passes_environment && name != "PWD")
      value = unknown_text("$" + name + " may not reach " + path.filename().string(), line);
  }
  functions_.clear();
  locals_.clear();
  followed_loops_ = 0;

  Words launcher = to_words(start.launcher);
  if (!launcher.empty() && launcher[0].text == "sbatch") {
    Words directives = slurm_directives(text);
    for (Word& word : directives) word.line = line;
    launcher.insert(launcher.begin() + 1, directives.begin(), directives.end());
  }
  if (!launcher.empty() && contains(std::array{"sbatch", "srun", "salloc"}, launcher[0].text)) {
    for (const auto& [name, value] : slurm_variables(launcher)) give(name, known_text(value, line));
  }
  launcher_.insert(launcher_.end(), launcher.begin(), launcher.end());
  for (const auto& [name, value] : start.environment) give(name, value);
  name_script(path);
  set_arguments(start.arguments);
  interpret_file(text, path, line);
}

void Interpreter::source(const Text& file, std::span<const Text> arguments, int line) {
  const std::optional<fs::path> path = find_script(file, state_.variables, path_);
  if (!path) {
    script_.unread_files.push_back({spelling(file), line});
    return;
  }
  Shadowed outer_name;
  shadow("BASH_SOURCE", outer_name);
  state_.variables["BASH_SOURCE"] = known_text(fs::absolute(*path).string(), line);
  Variables outer;
  if (!arguments.empty()) {
    outer = exchange_parameters({}, state_.variables);
    set_arguments(arguments);
  }
  interpret_file(read_text(*path, 1_MiB), *path, line);
  if (!arguments.empty()) exchange_parameters(std::move(outer), state_.variables);
  swap_back(outer_name);
}

void Interpreter::interpret_file(const std::string& text, const fs::path& path, int line) {
  spend(10 * text.size());
  Node& body = files_.emplace_back(parse(text, fs::proximate(path).string()));
  move_to_line(body, line);
  interpret_body(body);
}

void Interpreter::move_to_line(Node& node, int line) {
  node.line = line;
  for (Token& word : node.words) word.line = line;
  for (Node& part : node.parts) move_to_line(part, line);
}

}  // namespace stepcast::shell
