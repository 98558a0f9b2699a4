#pragma once

// The page's questions, each answered by calling commands.

#include <chrono>

#include "web/keys.h"

namespace stepcast::web {

/// Calls the command of that name.
using Caller = std::function<Report(const std::string& command, const Arguments&)>;

struct Question {
  std::string_view name;
  Json (*answer)(const Caller& call, const Json& request);
  std::chrono::seconds time_limit;
};

/// Null if there is none of that name.
const Question* find_question(std::string_view name);
/// Uses no file. Bad input gives an object with the field `error`.
Json answer(const Question& question, const Caller& call, const std::string& body);
/// What the page needs to build its form: the schema, and the job that it starts with.
Json start_of_page(const Caller& call, const PageJob& job);

}  // namespace stepcast::web
