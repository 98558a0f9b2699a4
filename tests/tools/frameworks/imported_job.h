#pragma once

#include <gmock/gmock.h>

#include "core/text.h"
#include "scenario/config/document.h"
#include "support/json_results.h"

namespace stepcast::test {

/// What `import` prints for a file, with `open` for a key that has no value.
struct ImportedJob {
  std::map<std::string, std::string> keys;
  std::string config;
  std::string warnings;
};

inline ImportedJob imported_job(const std::string& name, const std::string& text,
                                const std::string& options = "") {
  write(name, text);
  const Exit exit = stepcast("import " + name + " " + options);
  if (exit.status != 0) throw std::runtime_error(exit.err);
  ImportedJob job{.config = exit.out, .warnings = exit.err};
  std::vector<std::string> path;
  for (const std::string& line : lines_of(exit.out)) {
    const std::size_t colon = line.find(':');
    if (line.starts_with('#') || colon == std::string::npos) continue;
    path.resize(line.find_first_not_of(' ') / 2);
    path.push_back((path.empty() ? "" : path.back() + ".") + trimmed(line.substr(0, colon)));
    const std::string value = without_spaces(line.substr(colon + 1));
    if (!value.empty()) job.keys[path.back()] = value == "#undetermined" ? "open" : value;
  }
  return job;
}

/// `expected` has KEY=VALUE with spaces between them. `KEY=-` says that the key is absent.
inline void expect_keys(const ImportedJob& job, const std::string& expected) {
  for (const std::string& pair : split(expected, " ")) {
    const std::string key = pair.substr(0, pair.find('='));
    EXPECT_EQ(key + "=" + (job.keys.contains(key) ? job.keys.at(key) : "-"), pair) << job.config;
  }
}

inline std::string import_refusal(const std::string& name, const std::string& text,
                                  const std::string& options = "") {
  write(name, text);
  return refusal_of("import " + name + " " + options);
}

inline nlohmann::json prediction_of(const ImportedJob& job) {
  write("imported.yaml", job.config);
  return answer_of("run imported.yaml");
}

}  // namespace stepcast::test
