#pragma once

// Streams the events of a file in Chrome's trace format, one at a time.

#include <functional>
#include <istream>
#include <nlohmann/json.hpp>

namespace stepcast::kineto {

using Json = nlohmann::json;

struct Event {
  std::string phase;
  std::string category;
  std::string name;
  /// In microseconds.
  double start = 0;
  double duration = 0;
  /// One that is given as text is hashed.
  std::int64_t process = 0;
  std::int64_t thread = 0;
  /// Only those that were asked for.
  Json args = Json::object();

  /// `absent` unless the argument is a whole number.
  [[nodiscard]] std::int64_t whole(const char* key, std::int64_t absent = -1) const;
  /// Empty unless it is a text.
  [[nodiscard]] std::string text(const char* key) const;
};

/// Calls `take` for each event, and returns the file's `deviceProperties` and `distributedInfo` in
/// an object. Throws an InputError without a place if the file is cut short, is no JSON, or has no
/// `traceEvents`.
Json read_events(std::istream& in, const std::vector<std::string_view>& wanted_args,
                 const std::function<void(const Event&)>& take);

}  // namespace stepcast::kineto
