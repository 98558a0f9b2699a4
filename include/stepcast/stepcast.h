#pragma once

// Stepcast's public C++ API. What is here keeps working in every later release.

#include <map>
#include <string>
#include <vector>

namespace stepcast {

/// The scalar fields of `stepcast run --format json`, under the same names.
struct Result {
  /// Such as "step_time_s" and "peak_memory_gib". "fits" and other flags are 1 or 0.
  std::map<std::string, double> numbers;
  /// Such as "status" and "schedule".
  std::map<std::string, std::string> texts;
  std::vector<std::string> warnings;
};

/// Simulates one step, as `stepcast run CONFIG --set KEY=VALUE ...` does. `config` is a file's path
/// or a built-in example's name. Several threads may call it at once.
///
/// Throws std::invalid_argument for bad input, with its place and cause, and another
/// std::exception for any other failure. A job that doesn't fit is a result.
[[gnu::visibility("default")]] Result run(const std::string& config,
                                          const std::vector<std::string>& overrides = {});

}  // namespace stepcast
