#include "formats/shell/script.h"

#include <algorithm>
#include <array>
#include <deque>
#include <span>

#include "core/error.h"
#include "core/files.h"
#include "core/lists.h"
#include "core/plain_text.h"
#include "core/text.h"
#include "formats/shell/assignment.h"
#include "formats/shell/conditions.h"
#include "formats/shell/words.h"

namespace stepcast::shell {
namespace {

namespace fs = std::filesystem;
using Kind = Node::Kind;
using Status = std::optional<bool>;

/// In letters handled. It stops functions that call themselves twice, long before they are slow.
constexpr std::int64_t most_work = 20'000'000;

class Walker {
 public:
  explicit Walker(const std::string& path) : path_(path) {}

  Script read(const std::string& text, const std::map<std::string, std::string>& environment) && {
    for (const auto& [name, value] : environment) state_.variables[name] = known_text(value, 0);
    walk(files_.emplace_back(parse(text, path_)));
    for (const auto& variable : state_.variables) {
      script_.variables.push_back(to_words(fields(variable.second, true)));
    }
    return std::move(script_);
  }

 private:
  enum class Flow : std::uint8_t { goes_on, returned, exited };
  struct State {
    Variables variables;
    Flow flow = Flow::goes_on;
  };

  void spend(std::size_t work) {
    work_ += static_cast<std::int64_t>(work);
    if (work_ > most_work || depth_ > 8 * deepest_nesting) {
      throw InputError("the script is too involved to follow. Import the job's log instead.");
    }
  }

  Status walk(const Node& node) {
    if (state_.flow != Flow::goes_on) return std::nullopt;
    ++depth_;
    const Status status = at_location({path_, node.line}, [&] {
      spend(50);
      return walk_kind(node);
    });
    --depth_;
    return status;
  }

  Status walk_kind(const Node& node) {
    Status status;
    switch (node.kind) {
      case Kind::command:
        return command(node.words);
      case Kind::sequence:
        for (const Node& part : node.parts) status = walk(part);
        return status;
      case Kind::subshell: {
        State outer = snapshot();
        status = walk(node.parts[0]);
        state_ = std::move(outer);
        return status;
      }
      case Kind::chain:
        return chain(node);
      case Kind::negation:
        status = walk(node.parts[0]);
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

  State snapshot() {
    for (const auto& variable : state_.variables) spend(10 + variable.second.size() / 8);
    return state_;
  }

  template <class Yes, class No>
  void fork(Status condition, int line, Yes yes, No no) {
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

  void merge(State other, int line) {
    // A way that ends the script, as after a failed check, launches nothing further on.
    if (other.flow == Flow::exited) return;
    if (state_.flow == Flow::exited) {
      state_ = std::move(other);
      return;
    }
    state_.flow = std::min(state_.flow, other.flow);
    const Text open =
        unknown_text("it depends on the condition at line " + std::to_string(line), line);
    for (const auto& variable : other.variables) state_.variables.try_emplace(variable.first, open);
    for (auto& [name, value] : state_.variables) {
      value = either(other.variables.try_emplace(name, open).first->second, value, open[0].doubt);
    }
  }

  Status chain(const Node& node) {
    Status status = walk(node.parts[0]);
    for (std::size_t i = 1; i < node.parts.size(); ++i) {
      const std::string& joint = node.words[i - 1].text;
      if (joint == "|") {
        status = walk(node.parts[i]);
        continue;
      }
      const bool needs = joint == "&&";
      if (status == !needs) continue;
      Status next;
      fork(status ? Status(true) : status, node.line, [&] { next = walk(node.parts[i]); }, [] {});
      status = status || next == !needs ? next : std::nullopt;
    }
    return status;
  }

  void branch(const Node& node, std::size_t at) {
    if (at + 1 == node.parts.size()) {
      walk(node.parts[at]);
      return;
    }
    fork(
        walk(node.parts[at]), node.parts[at].line, [&] { walk(node.parts[at + 1]); },
        [&] { branch(node, at + 2); });
  }

  void select(const Node& node, const Text& subject, std::size_t at) {
    if (at == node.parts.size()) return;
    Status fits = false;
    for (const Token& pattern : node.parts[at].words) {
      const Status answer = matches(subject, pattern, state_.variables);
      if (fits != true && answer != false) fits = answer;
    }
    fork(fits, node.line, [&] { walk(node.parts[at]); }, [&] { select(node, subject, at + 1); });
  }

  void loop(const Node& node) {
    const std::span<const Token> words = node.words;
    const std::vector<Text> items =
        expand_all(words.subspan(std::min<std::size_t>(2, words.size())));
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
    fork(runs_once ? Status(true) : std::nullopt, node.line, [&] { walk(node.parts[0]); }, [] {});
  }

  std::vector<Text> expand_all(std::span<const Token> words) {
    const Text text = expand_words(words, state_.variables);
    spend(text.size());
    return fields(text, false);
  }

  /// What some variables were before they were shadowed. No value: unset.
  using Shadowed = std::map<std::string, std::optional<Text>>;

  void shadow(const std::string& name, Shadowed& shadowed) const {
    const auto old = state_.variables.find(name);
    shadowed.try_emplace(name,
                         old == state_.variables.end() ? std::nullopt : std::optional(old->second));
  }

  /// Puts them back, and leaves the values that they had in their place.
  void swap_back(Shadowed& shadowed) {
    for (auto& [name, old] : shadowed) {
      auto entry = state_.variables.extract(name);
      if (old) state_.variables[name] = std::move(*old);
      old = entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
    }
  }

  Status command(std::span<const Token> words) {
    const bool declares =
        contains(std::array{"export", "local", "declare", "readonly"}, words[0].text);
    const bool is_local =
        contains(std::array{"local", "declare"}, words[0].text) && !locals_.empty();
    Shadowed prefixes;
    while (!words.empty() && (declares || is_assignment(words[0].text))) {
      shadow(words[0].text.substr(0, name_length(words[0].text)),
             is_local ? locals_.back() : prefixes);
      if (is_assignment(words[0].text)) {
        spend(assign(words, state_.variables).size());
      } else {
        words = words.subspan(1);
      }
    }
    if (words.empty()) return true;
    // In `A=1 run $A`, the assignment holds while the command runs, but not for its words.
    swap_back(prefixes);
    const Token& first = words[0];
    if (first.text.starts_with("((")) {
      return let({first.text.substr(2, first.text.size() - 4), first.line}, state_.variables);
    }
    if (first.text == "let" && words.size() == 2) return let(words[1], state_.variables);
    if (first.text == "test") return decide({words.begin() + 1, words.end()}, state_.variables);
    if (contains(std::array{"[", "[["}, first.text) && words.size() > 1) {
      return decide({words.begin() + 1, words.end() - 1}, state_.variables);
    }
    const std::vector<Text> arguments = expand_all(words);
    swap_back(prefixes);
    const Status status = arguments.empty() ? true : call(arguments, first.line);
    swap_back(prefixes);
    return status;
  }

  Status call(const std::vector<Text>& arguments, int line) {
    const std::string name = certain(arguments[0]).value_or("");
    if (contains(std::array{"true", ":", "false"}, name)) return name != "false";
    if (contains(std::array{"exit", "return"}, name)) {
      state_.flow = name == "exit" ? Flow::exited : Flow::returned;
    } else if (contains(std::array{"unset", "read"}, name)) {
      for (const Text& variable : arguments) state_.variables.erase(spelling(variable));
    } else if (name == "printf" && arguments.size() > 2 && certain(arguments[1]) == "-v") {
      state_.variables[spelling(arguments[2])] = unknown_text("printf sets it", line);
    } else if (contains(std::array{"source", "."}, name) && arguments.size() > 1) {
      source(arguments[1], line);
    } else if (functions_.contains(name)) {
      call_function(*functions_.at(name), arguments);
    } else {
      script_.commands.push_back(to_words(arguments));
    }
    return std::nullopt;
  }

  void walk_body(const Node& body) {
    walk(body);
    if (state_.flow == Flow::returned) state_.flow = Flow::goes_on;
  }

  void call_function(const Node& body, const std::vector<Text>& arguments) {
    Variables parameters{{"@", {}}};
    for (std::size_t i = 1; i < std::max<std::size_t>(arguments.size(), 10); ++i) {
      const Text argument = i < arguments.size() ? arguments[i] : Text();
      parameters[std::to_string(i)] = argument;
      parameters["@"].push_back({word_break});
      append(parameters["@"], argument);
    }
    locals_.emplace_back();
    for (const auto& [name, value] : parameters) {
      shadow(name, locals_.back());
      state_.variables[name] = value;
    }
    walk_body(body);
    swap_back(locals_.back());
    locals_.pop_back();
  }

  void source(const Text& file, int line) {
    const fs::path path = fs::path(path_).parent_path() / spelling(file);
    std::error_code unreadable;
    if (!certain(file) || !fs::is_regular_file(path, unreadable)) {
      script_.unread_files.push_back({spelling(file), line});
      return;
    }
    const std::string text = plain_text(read_file(path, 1_MiB));
    spend(10 * text.size());
    Node& body = files_.emplace_back(parse(text, path.string()));
    move_to_line(body, line);
    walk_body(body);
  }

  /// Messages name only the main script, so a sourced file stands at the line that sources it.
  static void move_to_line(Node& node, int line) {
    node.line = line;
    for (Token& word : node.words) word.line = line;
    for (Node& part : node.parts) move_to_line(part, line);
  }

  const std::string& path_;
  std::deque<Node> files_;
  std::map<std::string, const Node*> functions_;
  /// One for each function that is running.
  std::vector<Shadowed> locals_;
  State state_;
  Script script_;
  std::int64_t work_ = 0;
  int depth_ = 0;
};

}  // namespace

Script read_script(const std::string& text, const std::string& path,
                   const std::map<std::string, std::string>& environment) {
  return Walker(path).read(text, environment);
}

}  // namespace stepcast::shell
