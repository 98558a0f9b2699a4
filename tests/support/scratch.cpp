#include "support/scratch.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "cli/cli.h"
#include "core/files.h"

namespace stepcast::test {
namespace fs = std::filesystem;

Scratch::Scratch() : previous_(fs::current_path()) {
  std::string pattern = fs::temp_directory_path() / "stepcast-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("no scratch folder");
  folder_ = pattern;
  fs::current_path(folder_);
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::current_path(previous_, ignored);
  fs::remove_all(folder_, ignored);
}

std::vector<std::string> Scratch::files() const {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder_)) {
    if (!entry.is_directory()) names.push_back(entry.path().lexically_relative(folder_));
  }
  std::ranges::sort(names);
  return names;
}

void write(const fs::path& path, const std::string& text) {
  if (path.has_parent_path()) fs::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << text;
}

std::string read(const fs::path& path) { return read_file(path, 256_MiB); }

Exit stepcast(const std::string& command_line, const std::vector<std::string>& more) {
  std::vector<std::string> arguments = split(command_line, " ");
  arguments.insert(arguments.end(), more.begin(), more.end());
  std::ostringstream out;
  std::ostringstream err;
  const int status = cli::run_cli(arguments, out, err);
  return {status, out.str(), err.str()};
}

Scenario scenario_of(const std::string& yaml, const std::vector<std::string>& overrides) {
  const Scratch scratch;
  write("job.yaml", yaml);
  return read_scenario(load_settings("job.yaml", overrides));
}

Prediction predict(const std::string& yaml, const std::vector<std::string>& overrides) {
  return simulate(scenario_of(yaml, overrides));
}

TrainingStep lower(const Job& job) {
  return build_training_step(job, {[](const Task&, const AxisList&) { return Duration(); }});
}

}  // namespace stepcast::test
