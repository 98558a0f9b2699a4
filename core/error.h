#pragma once

#include <stdexcept>
#include <string>

namespace stepcast {

/// Where a value came from: a line of a file, a whole file (line 0), or a flag such as `--set`.
struct Location {
  std::string source;
  int line = 0;

  /// "job.yaml:14", or just the source.
  [[nodiscard]] std::string text() const;
};

/// Input that the user has to change. The program exits with status 2.
class InputError : public std::runtime_error {
 public:
  /// For code that doesn't know the place. A caller that does adds it with `placed_at`.
  explicit InputError(const std::string& message);
  InputError(const Location& where, const std::string& message);

  /// This error, placed at `where` unless it has a place already.
  [[nodiscard]] InputError placed_at(const Location& where) const;

 private:
  bool placed_ = false;
};

/// A program that cannot run to its end, such as one that deadlocks. Exit status 1.
class SimulationError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Runs `action`, and gives `where` to any InputError that leaves it without a place.
template <class Action>
auto at_location(const Location& where, Action action) {
  try {
    return action();
  } catch (const InputError& error) {
    throw error.placed_at(where);
  }
}

}  // namespace stepcast
