#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "scenario/simulate.h"

namespace stepcast::test {

/// An empty folder that is the working directory while this lives.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  /// The files in it and below it, sorted.
  [[nodiscard]] std::vector<std::string> files() const;

 private:
  std::filesystem::path previous_;
  std::filesystem::path folder_;
};

void write(const std::filesystem::path& path, const std::string& text);
std::string read(const std::filesystem::path& path);

struct Exit {
  int status = 0;
  std::string out;
  std::string err;
};

/// Runs the program on the words of `command_line`, followed by `more` as they are.
Exit stepcast(const std::string& command_line, const std::vector<std::string>& more = {});

Scenario scenario_of(const std::string& yaml, const std::vector<std::string>& overrides = {});
Prediction predict(const std::string& yaml, const std::vector<std::string>& overrides = {});

/// Balances nothing: for jobs whose stage split is given.
TrainingStep lower(const Job& job);

}  // namespace stepcast::test
