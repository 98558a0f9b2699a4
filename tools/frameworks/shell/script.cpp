#include "tools/frameworks/shell/script.h"

#include <algorithm>
#include <utility>

#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "tools/frameworks/shell/conditions.h"
#include "tools/frameworks/shell/interpreter.h"
#include "tools/frameworks/shell/parameters.h"

namespace stepcast::shell {
namespace {

namespace fs = std::filesystem;
using Kind = Node::Kind;

/// A budget of characters handled, which stops doubly recursive functions long before they are
/// slow.
constexpr std::int64_t max_work = 20'000'000;

bool mentions(const Node& node, std::initializer_list<std::string_view> texts) {
  const auto is_in_a_word = [&](std::string_view text) {
    return std::ranges::any_of(
        node.words, [&](const Token& word) { return word.text.find(text) != std::string::npos; });
  };
  return std::ranges::any_of(texts, is_in_a_word) ||
         std::ranges::any_of(node.parts, [&](const Node& part) { return mentions(part, texts); });
}

bool reads_arguments(const Node& node) {
  return mentions(node, {"$#", "$1", "$@", "$*", "${#}", "${1", "${@}", "getopts"});
}

}  // namespace

bool Interpreter::is_over_budget() const { return work_ > max_work || depth_ > 8 * max_nesting; }

Script Interpreter::read(const std::string& text, const Invocation& invocation) && {
  // A command that Stepcast made has no file.
  const fs::path file = fs::current_path() / path_;
  name_script(file);
  const Text folder = known_text(file.parent_path().string(), 0);
  give("PWD", folder);
  give("SLURM_SUBMIT_DIR", folder);
  for (const auto& [name, value] : slurm_variables(slurm_directives(text)))
    give(name, known_text(value, 0));
  for (const auto& [name, value] : invocation.environment) give(name, known_text(value, 0));
  if (invocation.arguments) {
    std::vector<Text> arguments;
    for (const std::string& each : *invocation.arguments) arguments.push_back(known_text(each, 0));
    set_parameters(arguments, state_.variables);
  }
  interpret(files_.emplace_back(parse(text, path_)));
  for (const auto& variable : state_.variables) {
    script_.variables.push_back(to_words(fields(variable.second, true)));
  }
  return std::move(script_);
}

void Interpreter::spend(std::size_t work) {
  work_ += static_cast<std::int64_t>(work);
  if (is_over_budget()) {
    throw InputError("the script is too involved to follow. Import the job's log instead.");
  }
}

Interpreter::Status Interpreter::interpret(const Node& node) {
  if (state_.flow != Flow::running) return std::nullopt;
  ++depth_;
  const Status status = at_location({path_, node.line}, [&] {
    spend(50);
    return interpret_kind(node);
  });
  --depth_;
  return status;
}

Interpreter::Status Interpreter::interpret_kind(const Node& node) {
  Status status;
  switch (node.kind) {
    case Kind::command:
      return command(node.words);
    case Kind::sequence:
      for (const Node& part : node.parts) status = interpret(part);
      return status;
    case Kind::subshell: {
      State outer = snapshot();
      status = interpret(node.parts[0]);
      state_ = std::move(outer);
      return status;
    }
    case Kind::chain:
      return chain(node);
    case Kind::negation:
      status = interpret(node.parts[0]);
      return status ? Status(!*status) : status;
    case Kind::branch:
      branch(node, 0);
      break;
    case Kind::selection:
      select(node, expand(node.words[0], state_.variables, false), 0);
      break;
    case Kind::loop:
      loop(node);
      break;
    case Kind::function:
      functions_[node.words[0].text] = node.parts.data();
      break;
  }
  return std::nullopt;
}

Interpreter::State Interpreter::snapshot() {
  for (const auto& variable : state_.variables) spend(10 + variable.second.size() / 8);
  return state_;
}

template <class Yes, class No>
void Interpreter::fork(Status condition, int line, Yes yes, No no) {
  ++depth_;
  spend(1);
  if (condition) {
    *condition ? yes() : no();
  } else {
    State other = snapshot();
    yes();
    std::swap(other, state_);
    no();
    merge(std::move(other), line);
  }
  --depth_;
}

void Interpreter::merge(State other, int line) {
  // A branch that exits, as after a failed check, launches nothing further on.
  if (other.flow == Flow::exited) return;
  if (state_.flow == Flow::exited) {
    state_ = std::move(other);
    return;
  }
  state_.flow = std::min(state_.flow, other.flow);
  state_.exported.merge(other.exported);
  const Text open =
      unknown_text("it depends on the condition at line " + std::to_string(line), line);
  for (const auto& variable : other.variables) state_.variables.try_emplace(variable.first, open);
  for (auto& [name, value] : state_.variables) {
    value = join_branches(other.variables.try_emplace(name, open).first->second, value,
                          open[0].uncertainty);
  }
}

Interpreter::Status Interpreter::chain(const Node& node) {
  Status status = interpret(node.parts[0]);
  for (std::size_t i = 1; i < node.parts.size(); ++i) {
    const std::string& joint = node.words[i - 1].text;
    if (joint == "|") {
      status = interpret(node.parts[i]);
      continue;
    }
    const bool needs = joint == "&&";
    if (status == !needs) continue;
    Status next;
    fork(
        status ? Status(true) : status, node.line, [&] { next = interpret(node.parts[i]); }, [] {});
    status = status || next == !needs ? next : std::nullopt;
  }
  return status;
}

void Interpreter::branch(const Node& node, std::size_t at) {
  if (at + 1 == node.parts.size()) {
    interpret(node.parts[at]);
    return;
  }
  fork(
      interpret(node.parts[at]), node.parts[at].line, [&] { interpret(node.parts[at + 1]); },
      [&] { branch(node, at + 2); });
}

void Interpreter::select(const Node& node, const Text& subject, std::size_t at) {
  if (at == node.parts.size()) return;
  Status fits = false;
  for (const Token& pattern : node.parts[at].words) {
    const Status answer = matches(subject, pattern, state_.variables);
    if (fits != true && answer != false) fits = answer;
  }
  fork(fits, node.line, [&] { interpret(node.parts[at]); }, [&] { select(node, subject, at + 1); });
}

bool Interpreter::iterate(const Node& body) {
  ++followed_loops_;
  interpret(body);
  --followed_loops_;
  const Flow flow = state_.flow;
  if (flow <= Flow::broke) state_.flow = Flow::running;
  return flow <= Flow::continued;
}

bool Interpreter::follow_argument_loop(const Node& node) {
  const std::optional<std::vector<Text>> arguments = parameters_of(state_.variables);
  if (!arguments) return false;
  if (node.parts.size() > 1) {
    if (!reads_arguments(node.parts[1]) && !mentions(node.parts[0], {"shift"})) return false;
    for (std::size_t turns = 0; turns <= arguments->size(); ++turns) {
      const Status running = interpret(node.parts[1]);
      if (!running) return false;
      if (!*running || !iterate(node.parts[0])) return true;
    }
    return false;
  }
  if (node.words.empty() || node.words[0].text.starts_with('(')) return false;
  const bool has_items = node.words.size() > 1;
  if (has_items && !reads_arguments({.words = node.words})) return false;
  for (const Text& item : has_items ? expand_all(std::span(node.words).subspan(2)) : *arguments) {
    state_.variables[node.words[0].text] = item;
    if (!iterate(node.parts[0])) break;
  }
  return true;
}

void Interpreter::loop(const Node& node) {
  if (follow_argument_loop(node)) return;
  // One iteration stands for all of them.
  if (mentions(node, {"shift"}))
    forget_parameters("it changes in the loop at line " + std::to_string(node.line), node.line,
                      state_.variables);
  const std::span<const Token> words = node.words;
  const std::vector<Text> items = expand_all(words.subspan(std::min<std::size_t>(2, words.size())));
  const bool runs_once = items.size() == 1 && certain(items[0]) &&
                         spelling(items[0]).find_first_of("{*?") == std::string::npos;
  if (!words.empty()) {
    const std::string& head = words[0].text;
    const std::string name =
        trimmed(head.substr(std::min(head.find_first_not_of('('), head.size())));
    state_.variables[name.substr(0, name_length(name))] =
        runs_once ? items[0]
                  : unknown_text("it changes in the loop at line " + std::to_string(node.line),
                                 node.line);
  }
  // How often it runs is left open, and so is where `break` leaves it.
  const int outer = std::exchange(followed_loops_, 0);
  fork(
      runs_once ? Status(true) : std::nullopt, node.line, [&] { interpret(node.parts[0]); }, [] {});
  followed_loops_ = outer;
}

Script read_script(const std::string& text, const std::string& path, const Invocation& invocation) {
  return Interpreter(path).read(text, invocation);
}

}  // namespace stepcast::shell
