#include "tools/frameworks/shell/launchers.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/text.h"
#include "tools/frameworks/shell/assignment.h"

namespace stepcast::shell {
namespace {

constexpr std::array shell_names{"bash", "sh", "zsh", "dash", "ksh"};
constexpr std::array script_endings{".sh", ".bash", ".sbatch", ".slurm"};
/// They run a command in their caller's environment.
constexpr std::array local_launchers{
    "srun",        "sbatch",    "salloc",  "mpirun",     "mpiexec",  "mpiexec.hydra",
    "jsrun",       "aprun",     "flux",    "horovodrun", "torchrun", "deepspeed",
    "singularity", "apptainer", "shifter", "env",        "exec",     "eval",
    "nohup",       "setsid",    "time",    "timeout",    "stdbuf",   "nice",
    "numactl",     "taskset",   "nsys",    "conda",      "uv",       "?"};
constexpr std::array distant_launchers{"ssh",    "pdsh",    "docker", "podman",
                                       "enroot", "kubectl", "sudo"};

std::string program_name(const Text& word) {
  return std::filesystem::path(spelling(word)).filename().string();
}

/// The command's words. A quoted command line, as after `sh -c`, is split.
std::vector<Text> unquoted_command(const std::vector<Text>& command) {
  const bool joins_words = contains(std::array{"eval", "ssh", "pdsh"}, program_name(command[0]));
  std::vector<Text> words;
  for (const Text& argument : command) {
    const std::string before = words.empty() ? "" : spelling(words.back());
    const bool is_line = joins_words || before == "--wrap" ||
                         (before.starts_with('-') && before.ends_with('c') && before[1] != '-');
    if (!is_line) {
      words.push_back(argument);
      continue;
    }
    for (Text piece : fields(argument, true)) {
      std::erase_if(piece, [](const Character& character) {
        return character.c == '"' || character.c == '\'';
      });
      const bool ends_command = piece.size() > 1 && piece.back().c == ';';
      words.emplace_back(piece.begin(), piece.end() - (ends_command ? 1 : 0));
      if (ends_command) words.push_back({piece.back()});
    }
  }
  return words;
}

bool is_joint(const Text& word) {
  return contains(std::array{"&&", "||", ";", "|", "&"}, spelling(word));
}

/// The index of the script after the shell's own options, or the end if the shell is given a
/// command line.
std::size_t file_after_shell(const std::vector<Text>& words, std::size_t shell) {
  std::size_t at = shell + 1;
  for (; at < words.size() && spelling(words[at]).starts_with('-'); ++at) {
    const std::string option = spelling(words[at]);
    if (option.starts_with("--")) continue;
    if (option.find('c') != std::string::npos) return words.size();
    if (option.ends_with('o')) ++at;  // As in -o pipefail.
  }
  return at;
}

bool names_a_script(const std::vector<Text>& words, std::size_t at) {
  const std::string word = spelling(words[at]);
  const std::string before = at == 0 ? "" : spelling(words[at - 1]);
  // Slurm's --prolog and --epilog are not the job, and nor is a container's mount.
  const bool is_a_value = before.ends_with("log") || word.find(':') != std::string::npos ||
                          contains(std::array{"-J", "--job-name", "source", "."}, before);
  if (word.starts_with('-') || is_assignment(word) || is_a_value) return false;
  const std::string ending = std::filesystem::path(word).extension().string();
  return contains(script_endings, ending) ||
         (ending.empty() && word.starts_with("./") && !before.starts_with('-'));
}

void add_assignments(const Text& word, std::map<std::string, Text>& environment) {
  // Slurm lists them, as in --export=ALL,A=1,B=2.
  const std::string_view flag = spelling(word).starts_with("--env=") ? "--env=" : "--export=";
  const bool has_flag = spelling(word).starts_with(flag);
  const bool is_list = (has_flag && flag == "--export=") || spelling(word).starts_with("ALL,");
  for (auto start = word.begin() + (has_flag ? std::ssize(flag) : 0); start != word.end();) {
    const auto end =
        is_list ? std::ranges::find(start, word.end(), ',', &Character::c) : word.end();
    const auto equals = std::ranges::find(start, end, '=', &Character::c);
    const std::string name = spelling({start, equals});
    if (equals != end && !name.empty() && name_length(name) == name.size())
      environment[name] = {equals + 1, end};
    start = end == word.end() ? end : end + 1;
  }
}

ScriptStart start_at(const std::vector<Text>& words, std::size_t launcher_end, std::size_t file) {
  const auto first = words.begin() + static_cast<std::ptrdiff_t>(file) + 1;
  const auto end = std::find_if(first, words.end(), [](const Text& word) {
    const std::string text = spelling(word);
    return is_joint(word) || text.starts_with('>') || text.starts_with("2>") ||
           text.starts_with("&>");
  });
  ScriptStart start{{words.begin(), words.begin() + static_cast<std::ptrdiff_t>(launcher_end)},
                    words[file],
                    {first, end}};
  std::string before;
  bool is_in_env = false;
  for (const Text& word : start.launcher) {
    const std::string text = spelling(word);
    add_assignments(word, start.environment);
    if (contains(distant_launchers, program_name(word))) start.passes_environment = false;
    if (text.starts_with("--env-file")) start.has_environment_file = true;
    if (is_in_env && before == "-u") start.removed.push_back(text);
    if (is_in_env && text == "-i") start.removes_all = true;
    is_in_env =
        program_name(word) == "env" || (is_in_env && (text.starts_with('-') || before == "-u"));
    before = text;
  }
  return start;
}

}  // namespace

std::optional<ScriptStart> script_start(const std::vector<Text>& command) {
  const std::vector<Text> words = unquoted_command(command);
  // Whether the word may be a program, and not what `cp` or `echo` is given.
  bool may_run = true;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string name = program_name(words[at]);
    if (may_run && contains(shell_names, name)) {
      const std::size_t file = file_after_shell(words, at);
      if (file < words.size()) return start_at(words, at, file);
    } else if (may_run && names_a_script(words, at)) {
      return start_at(words, at, at);
    } else if (is_joint(words[at])) {
      may_run = true;
    } else if (name.ends_with(".py") || name == "echo") {
      may_run = false;
    } else if (at == 0 || is_joint(words[at - 1])) {
      may_run = contains(local_launchers, name) || contains(distant_launchers, name) ||
                is_assignment(spelling(words[at]));
    }
  }
  return std::nullopt;
}

Words slurm_directives(std::string_view script) {
  Words words;
  for (int number = 1; !script.empty(); ++number) {
    const std::string line = trimmed(take_line(script));
    if (!line.starts_with("#SBATCH")) continue;
    for (const std::string& word : split(line.substr(1, line.find('#', 1) - 1), " \t\"'")) {
      // As in -N2.
      const bool is_joined = word.size() > 2 && (word.starts_with("-N") || word.starts_with("-n"));
      if (is_joined) words.push_back({word.substr(0, 2), number});
      words.push_back({word.substr(is_joined ? 2 : 0), number});
    }
  }
  return words;
}

std::map<std::string, std::string> slurm_variables(const Words& flags) {
  static const std::multimap<std::string, std::string> variables{
      {"--nodes", "SLURM_NNODES"},
      {"--nodes", "SLURM_JOB_NUM_NODES"},
      {"-N", "SLURM_NNODES"},
      {"-N", "SLURM_JOB_NUM_NODES"},
      {"--ntasks", "SLURM_NTASKS"},
      {"-n", "SLURM_NTASKS"},
      {"--ntasks-per-node", "SLURM_NTASKS_PER_NODE"},
      {"--gpus-per-node", "SLURM_GPUS_PER_NODE"}};
  std::map<std::string, std::string> environment;
  for (auto word = flags.begin(); word != flags.end(); ++word) {
    const std::size_t equals = word->text.find('=');
    const auto value = equals == std::string::npos ? word + 1 : word;
    if (value == flags.end() || !value->uncertainty.empty()) continue;
    const auto [first, last] = variables.equal_range(word->text.substr(0, equals));
    for (auto entry = first; entry != last; ++entry)
      environment[entry->second] = value->text.substr(value == word ? equals + 1 : 0);
  }
  return environment;
}

}  // namespace stepcast::shell
