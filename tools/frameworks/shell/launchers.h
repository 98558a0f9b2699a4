#pragma once

// How srun, mpirun and their like start another script, and what they tell it.

#include <map>

#include "tools/frameworks/shell/words.h"

namespace stepcast::shell {

/// A command such as `srun -N 2 bash train.sh big`.
struct ScriptStart {
  /// All before the shell, or before the file if no shell is named.
  std::vector<Text> launcher;
  Text file;
  std::vector<Text> arguments;
  /// What the launcher sets, as with `env A=1` or `mpirun -x A=1`.
  std::map<std::string, Text> environment;
  /// ssh and containers start with another environment than the caller's.
  bool passes_environment = true;
  /// What `env -u NAME` removes, and with `env -i` all.
  std::vector<std::string> removed;
  bool removes_all = false;
  /// A container's `--env-file` may set any variable.
  bool has_environment_file = false;
};

/// Nothing if the command starts no shell script.
std::optional<ScriptStart> script_start(const std::vector<Text>& command);

/// The flags of a script's `#SBATCH` lines.
Words slurm_directives(std::string_view script);
/// `SLURM_NNODES` and its like, as these flags set them. A later flag replaces an earlier one.
std::map<std::string, std::string> slurm_variables(const Words& flags);

}  // namespace stepcast::shell
