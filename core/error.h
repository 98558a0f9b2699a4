#pragma once

#include <memory>
#include <stdexcept>
#include <string>

namespace stepcast {

/// Where a value came from: a line of a file, a whole file (line 0), or a flag such as `--set`.
struct Location {
  std::string source;
  int line = 0;

  /// "job.yaml:14", or just the source.
  [[nodiscard]] std::string text() const {
    return line > 0 ? source + ":" + std::to_string(line) : source;
  }
};

/// Input that the user has to change. The program exits with status 2.
class InputError : public std::runtime_error {
 public:
  /// For code that doesn't know the location. A caller that does adds it with `at_location`.
  explicit InputError(const std::string& message) : std::runtime_error(message) {}
  InputError(const Location& where, const std::string& message)
      : std::runtime_error(where.text() + ": " + message),
        where_(std::make_shared<const Location>(where)) {}

  /// This error, with `where` as its location unless it has one already.
  [[nodiscard]] InputError placed_at(const Location& where) const {
    return where_ ? *this : InputError(where, what());
  }
  /// Null if it has no location.
  [[nodiscard]] const Location* where() const { return where_.get(); }

 private:
  /// Shared, because copying an exception must not throw.
  std::shared_ptr<const Location> where_;
};

/// A program that cannot run to its end, such as one that deadlocks. Exit status 1.
class SimulationError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Runs `action`, and gives `where` to any InputError that leaves it without a location.
template <class Action>
auto at_location(const Location& where, Action action) {
  try {
    return action();
  } catch (const InputError& error) {
    throw error.placed_at(where);
  }
}

}  // namespace stepcast
