#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include <utility>

#include "core/lists.h"
#include "tools/frameworks/shell/assignment.h"
#include "tools/frameworks/shell/conditions.h"
#include "tools/frameworks/shell/interpreter.h"
#include "tools/frameworks/shell/parameters.h"

namespace stepcast::shell {

namespace fs = std::filesystem;
namespace {

/// Whether `eval` is given assignments, or a file's text. What else a command prints for it, as
/// conda's hook does, sets up tools and not the job.
bool only_assigns(std::span<const Text> arguments) {
  return !arguments.empty() && std::ranges::all_of(arguments, [](const Text& argument) {
    const Uncertainty uncertainty = uncertainty_of(argument);
    if (is_assignment(spelling(argument))) return fields(argument, true).size() == 1;
    return uncertainty != nullptr &&
           (uncertainty->starts_with("$(cat ") || uncertainty->starts_with("$(grep "));
  });
}

bool sets_allexport(std::span<const Text> arguments) {
  return !arguments.empty() && (spelling(arguments[0]).find('a') != std::string::npos ||
                                spelling(arguments.back()) == "allexport");
}

}  // namespace

std::vector<Text> Interpreter::expand_all(std::span<const Token> words) {
  std::vector<Text> all;
  std::size_t characters = 0;
  for (const Token& word : words) {
    const Text text = expand(word, state_.variables, true);
    spend(text.size() + 1);
    check_length(characters += text.size() + 1);
    // "" is an argument too, and takes its place among them.
    if (text.empty() && word.text.find_first_of("'\"") != std::string::npos &&
        word.text.find('@') == std::string::npos)
      all.emplace_back();
    std::ranges::move(fields(text, false), std::back_inserter(all));
  }
  return all;
}

void Interpreter::shadow(const std::string& name, Shadowed& shadowed) const {
  const auto old = state_.variables.find(name);
  shadowed.try_emplace(name,
                       old == state_.variables.end() ? std::nullopt : std::optional(old->second));
}

void Interpreter::swap_back(Shadowed& shadowed) {
  for (auto& [name, old] : shadowed) {
    auto entry = state_.variables.extract(name);
    if (old) state_.variables[name] = std::move(*old);
    old = entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
  }
}

void Interpreter::assign_expanded(std::span<const Text> words, bool exports, int line) {
  for (const Text& word : words) {
    const auto equals = std::ranges::find(word, '=', &Character::c);
    const std::optional<std::string> name = certain({word.begin(), equals});
    if (!name) {
      give(any_variable, unknown_text(fmt::format("line {} may set it", line), line));
      continue;
    }
    if (exports) state_.exported.insert(*name);
    if (equals != word.end()) state_.variables[*name] = {equals + 1, word.end()};
  }
}

Interpreter::Shadowed Interpreter::assign_all(std::span<const Token>& words) {
  const bool declares =
      contains(std::array{"export", "local", "declare", "readonly"}, words[0].text);
  const bool is_local = contains(std::array{"local", "declare"}, words[0].text) && !locals_.empty();
  const bool exports = words[0].text == "export" || state_.exported.contains("") ||
                       (declares && words.size() > 1 && words[1].text == "-x");
  Shadowed prefixes;
  while (!words.empty() && (declares || is_assignment(words[0].text))) {
    const std::string name = words[0].text.substr(0, name_length(words[0].text));
    shadow(name, is_local ? locals_.back() : prefixes);
    if (exports && !name.empty()) state_.exported.insert(name);
    if (is_assignment(words[0].text)) {
      spend(assign(words, state_.variables).size());
    } else {
      if (words[0].text.find_first_of("'\"$`") != std::string::npos)
        assign_expanded(expand_all(words.first(1)), exports, words[0].line);
      words = words.subspan(1);
    }
  }
  return prefixes;
}

Interpreter::Status Interpreter::command(std::span<const Token> words) {
  Shadowed prefixes = assign_all(words);
  if (words.empty()) return true;
  // In `A=1 run $A`, the assignment holds while the command runs, but not for its words.
  swap_back(prefixes);
  const Token& first = words[0];
  if (first.text.starts_with("((")) {
    return let({first.text.substr(2, first.text.size() - 4), first.line}, state_.variables);
  }
  if (first.text == "let" && words.size() == 2) return let(words[1], state_.variables);
  if (first.text == "test")
    return evaluate_test({words.begin() + 1, words.end()}, state_.variables);
  if (contains(std::array{"[", "[["}, first.text) && words.size() > 1) {
    return evaluate_test({words.begin() + 1, words.end() - 1}, state_.variables);
  }
  const std::vector<Text> arguments = expand_all(words);
  swap_back(prefixes);
  std::vector<std::string> lent;
  for (const auto& prefix : prefixes) {
    if (state_.exported.insert(prefix.first).second) lent.push_back(prefix.first);
  }
  const Status status = arguments.empty() ? true : call(arguments, first.line);
  for (const std::string& name : lent) state_.exported.erase(name);
  swap_back(prefixes);
  return status;
}

Interpreter::Status Interpreter::call(const std::vector<Text>& command, int line) {
  const std::string name = certain(command[0]).value_or("");
  const std::span<const Text> arguments = std::span(command).subspan(1);
  if (contains(std::array{"true", ":", "false"}, name)) return name != "false";
  if (name == "shift") return shift(arguments, state_.variables, line);
  if (name == "getopts") return next_option(arguments, state_.variables, line);
  if (functions_.contains(name)) {
    call_function(*functions_.at(name), arguments);
  } else if (!change_flow(name) && !change_variables(name, arguments, line)) {
    run(command, line);
  }
  return std::nullopt;
}

bool Interpreter::change_flow(const std::string& name) {
  static const std::map<std::string, Flow> flows{{"continue", Flow::continued},
                                                 {"break", Flow::broke},
                                                 {"return", Flow::returned},
                                                 {"exit", Flow::exited}};
  const auto flow = flows.find(name);
  if (flow == flows.end()) return false;
  if (flow->second > Flow::broke || followed_loops_ > 0) state_.flow = flow->second;
  return true;
}

bool Interpreter::change_variables(const std::string& name, std::span<const Text> arguments,
                                   int line) {
  Variables& variables = state_.variables;
  const std::string first = arguments.empty() ? "" : certain(arguments[0]).value_or("");
  if (name == "unset") {
    for (const Text& variable : arguments) variables.erase(spelling(variable));
  } else if (name == "read") {
    for (const Text& variable : arguments)
      variables[spelling(variable)] = unknown_text("read sets $" + spelling(variable), line);
  } else if (name == "eval" && only_assigns(arguments)) {
    assign_expanded(arguments, state_.exported.contains(""), line);
  } else if (name == "printf" && arguments.size() > 1 && first == "-v") {
    variables[spelling(arguments[1])] = unknown_text("printf sets it", line);
  } else if (contains(std::array{"source", "."}, name) && !arguments.empty()) {
    source(arguments[0], arguments.subspan(1), line);
  } else if (name == "cd" && !first.empty() && variables.contains("PWD")) {
    variables["PWD"] = known_text((fs::path(spelling(variables["PWD"])) / first).string(), line);
  } else if (name == "set" && first == "--") {
    set_arguments(arguments.subspan(1));
  } else if (name == "eval" && first == "set") {
    forget_parameters("eval sets the arguments", line, variables);
  } else if (name == "set" && sets_allexport(arguments)) {
    state_.exported.erase("");
    if (first.starts_with('-')) state_.exported.insert("");
  } else {
    return false;
  }
  return true;
}

void Interpreter::set_arguments(std::span<const Text> arguments) {
  set_parameters(arguments, state_.variables);
  const auto open = std::ranges::find_if(arguments, [](const Text& argument) {
    const Uncertainty uncertainty = uncertainty_of(argument);
    return uncertainty != nullptr &&
           (uncertainty->starts_with("$@") || uncertainty->starts_with("$*"));
  });
  if (open == arguments.end()) return;
  state_.variables.erase("#");
  for (auto place = open - arguments.begin(); place < std::ssize(arguments); ++place)
    state_.variables.erase(std::to_string(place + 1));
}

void Interpreter::interpret_body(const Node& body) {
  interpret(body);
  if (state_.flow == Flow::returned) state_.flow = Flow::running;
}

void Interpreter::call_function(const Node& body, std::span<const Text> arguments) {
  Variables outer = exchange_parameters({}, state_.variables);
  set_arguments(arguments);
  locals_.emplace_back();
  const int outer_loops = std::exchange(followed_loops_, 0);
  interpret_body(body);
  followed_loops_ = outer_loops;
  swap_back(locals_.back());
  locals_.pop_back();
  exchange_parameters(std::move(outer), state_.variables);
}

}  // namespace stepcast::shell
