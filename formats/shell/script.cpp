#include "formats/shell/script.h"

#include <algorithm>
#include <array>
#include <deque>
#include <set>
#include <span>
#include <tuple>
#include <utility>

#include "core/error.h"
#include "core/files.h"
#include "core/lists.h"
#include "core/plain_text.h"
#include "core/text.h"
#include "formats/shell/assignment.h"
#include "formats/shell/conditions.h"
#include "formats/shell/launchers.h"
#include "formats/shell/parameters.h"
#include "formats/shell/script_files.h"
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

  Script read(const std::string& text, const Invocation& invocation) && {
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
      for (const std::string& each : *invocation.arguments)
        arguments.push_back(known_text(each, 0));
      set_parameters(arguments, state_.variables);
    }
    walk(files_.emplace_back(parse(text, path_)));
    for (const auto& variable : state_.variables) {
      script_.variables.push_back(to_words(fields(variable.second, true)));
    }
    return std::move(script_);
  }

 private:
  enum class Flow : std::uint8_t { goes_on, continued, broke, returned, exited };
  struct State {
    Variables variables;
    Flow flow = Flow::goes_on;
    /// The variables that a script which this one starts will see. Under `set -a`, also "".
    std::set<std::string> exported;
  };

  void give(const std::string& name, const Text& value) {
    state_.variables[name] = value;
    state_.exported.insert(name);
  }

  void name_script(const fs::path& path) {
    state_.variables["0"] = state_.variables["BASH_SOURCE"] =
        known_text(fs::absolute(path).string(), 0);
  }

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
    state_.exported.merge(other.exported);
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

  /// Whether the node's words name the arguments, or read them as `getopts` does.
  static bool reads_arguments(const Node& node) {
    const auto names_them = [](const Token& word) {
      return std::ranges::any_of(
          std::array{"$#", "$1", "$@", "$*", "${#}", "${1", "${@}", "getopts"},
          [&](const char* name) { return word.text.find(name) != std::string::npos; });
    };
    return std::ranges::any_of(node.words, names_them) ||
           std::ranges::any_of(node.parts, reads_arguments);
  }

  /// Returns whether the loop goes on.
  bool turn(const Node& body) {
    ++followed_loops_;
    walk(body);
    --followed_loops_;
    const Flow flow = state_.flow;
    if (flow <= Flow::broke) state_.flow = Flow::goes_on;
    return flow <= Flow::continued;
  }

  /// A loop over known arguments runs turn by turn. Returns whether it was followed to its end.
  bool follow_argument_loop(const Node& node) {
    const std::optional<std::vector<Text>> arguments = parameters_of(state_.variables);
    if (!arguments) return false;
    if (node.parts.size() > 1) {
      if (!reads_arguments(node.parts[1])) return false;
      for (std::size_t turns = 0; turns <= arguments->size(); ++turns) {
        const Status goes_on = walk(node.parts[1]);
        if (!goes_on) return false;
        if (!*goes_on || !turn(node.parts[0])) return true;
      }
      return false;
    }
    if (node.words.empty() || node.words[0].text.starts_with('(')) return false;
    const bool has_items = node.words.size() > 1;
    if (has_items && !reads_arguments({.words = node.words})) return false;
    for (const Text& item : has_items ? expand_all(std::span(node.words).subspan(2)) : *arguments) {
      state_.variables[node.words[0].text] = item;
      if (!turn(node.parts[0])) break;
    }
    return true;
  }

  void loop(const Node& node) {
    if (follow_argument_loop(node)) return;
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
    // How often it runs is left open, and so is where `break` leaves it.
    const int outer = std::exchange(followed_loops_, 0);
    fork(runs_once ? Status(true) : std::nullopt, node.line, [&] { walk(node.parts[0]); }, [] {});
    followed_loops_ = outer;
  }

  std::vector<Text> expand_all(std::span<const Token> words) {
    std::vector<Text> all;
    std::size_t letters = 0;
    for (const Token& word : words) {
      const Text text = expand(word, state_.variables, true);
      spend(text.size() + 1);
      check_length(letters += text.size() + 1);
      // "" is an argument too, and takes its place among them.
      if (text.empty() && word.text.find_first_of("'\"") != std::string::npos &&
          word.text.find('@') == std::string::npos)
        all.emplace_back();
      std::ranges::move(fields(text, false), std::back_inserter(all));
    }
    return all;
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

  /// Carries out the assignments that start a command, and takes them off it.
  Shadowed assign_all(std::span<const Token>& words) {
    const bool declares =
        contains(std::array{"export", "local", "declare", "readonly"}, words[0].text);
    const bool is_local =
        contains(std::array{"local", "declare"}, words[0].text) && !locals_.empty();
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
        words = words.subspan(1);
      }
    }
    return prefixes;
  }

  Status command(std::span<const Token> words) {
    Shadowed prefixes = assign_all(words);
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
    std::vector<std::string> lent;
    for (const auto& prefix : prefixes) {
      if (state_.exported.insert(prefix.first).second) lent.push_back(prefix.first);
    }
    const Status status = arguments.empty() ? true : call(arguments, first.line);
    for (const std::string& name : lent) state_.exported.erase(name);
    swap_back(prefixes);
    return status;
  }

  Status call(const std::vector<Text>& command, int line) {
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

  /// Returns whether the command is one that does.
  bool change_flow(const std::string& name) {
    static const std::map<std::string, Flow> flows{{"continue", Flow::continued},
                                                   {"break", Flow::broke},
                                                   {"return", Flow::returned},
                                                   {"exit", Flow::exited}};
    const auto flow = flows.find(name);
    if (flow == flows.end()) return false;
    if (flow->second > Flow::broke || followed_loops_ > 0) state_.flow = flow->second;
    return true;
  }

  /// Likewise.
  bool change_variables(const std::string& name, std::span<const Text> arguments, int line) {
    Variables& variables = state_.variables;
    const std::string first = arguments.empty() ? "" : certain(arguments[0]).value_or("");
    if (contains(std::array{"unset", "read"}, name)) {
      for (const Text& variable : arguments) variables.erase(spelling(variable));
    } else if (name == "printf" && arguments.size() > 1 && first == "-v") {
      variables[spelling(arguments[1])] = unknown_text("printf sets it", line);
    } else if (contains(std::array{"source", "."}, name) && !arguments.empty()) {
      source(arguments[0], arguments.subspan(1), line);
    } else if (name == "cd" && !first.empty() && variables.contains("PWD")) {
      variables["PWD"] = known_text((fs::path(spelling(variables["PWD"])) / first).string(), line);
    } else if (name == "set" && first == "--") {
      set_parameters(arguments.subspan(1), variables);
      // What isn't known may be any number of words.
      if (doubt_of(variables["@"]) != nullptr) variables["#"] = variables["@"];
    } else if (name == "set" && first.find('a') != std::string::npos) {
      state_.exported.erase("");
      if (first.starts_with('-')) state_.exported.insert("");
    } else {
      return false;
    }
    return true;
  }

  void run(const std::vector<Text>& command, int line) {
    const std::optional<ScriptStart> start = script_start(command);
    const bool is_followed = start && follow(*start, line);
    (is_followed ? script_.starters : script_.commands).push_back(launched(command));
  }

  [[nodiscard]] Words launched(const std::vector<Text>& command) const {
    Words words = to_words(command);
    if (!words.empty() && !contains(std::array{"echo", "printf"}, words[0].text))
      words.insert(words.begin(), launcher_.begin(), launcher_.end());
    return words;
  }

  /// A script may well start others that have nothing to do with the job, so none is an error.
  bool follow(const ScriptStart& start, int line) {
    const std::optional<fs::path> path = find_script(start.file, state_.variables, path_);
    const Doubt doubt = doubt_of(start.file);
    std::string cause;
    if (!path) cause = doubt != nullptr ? *doubt : "it was not found";
    const auto outer =
        std::tuple(snapshot(), functions_, locals_, launcher_, followed_loops_, depth_);
    try {
      if (path) run_script(*path, start, line);
    } catch (const InputError& error) {
      if (work_ > most_work || depth_ > 8 * deepest_nesting) throw;
      cause = error.what();
    }
    std::tie(state_, functions_, locals_, launcher_, followed_loops_, depth_) = outer;
    if (cause.empty()) return true;
    script_.unread_scripts.push_back({spelling(start.file), line, cause});
    return false;
  }

  /// In a shell of its own, which sees only what is exported.
  void run_script(const fs::path& path, const ScriptStart& start, int line) {
    const std::string text = plain_text(read_file(path, 1_MiB));
    state_.exported.erase("");
    std::erase_if(state_.variables,
                  [&](const auto& entry) { return !state_.exported.contains(entry.first); });
    for (auto& [name, value] : state_.variables) {
      if (!start.passes_environment && name != "PWD")
        value = unknown_text("$" + name + " may not reach " + path.filename().string(), line);
    }
    functions_.clear();
    locals_.clear();
    followed_loops_ = 0;

    Words launcher = to_words(start.launcher);
    if (!launcher.empty() && launcher[0].text == "sbatch") {
      Words directives = slurm_directives(text);
      for (Word& word : directives) word.line = line;
      launcher.insert(launcher.begin() + 1, directives.begin(), directives.end());
    }
    if (!launcher.empty() && contains(std::array{"sbatch", "srun", "salloc"}, launcher[0].text)) {
      for (const auto& [name, value] : slurm_variables(launcher))
        give(name, known_text(value, line));
    }
    launcher_.insert(launcher_.end(), launcher.begin(), launcher.end());
    for (const auto& [name, value] : start.environment) give(name, value);
    name_script(path);
    set_arguments(start.arguments);
    walk_file(text, path, line);
  }

  /// Those that stand for the caller's own unknown ones may be any number of words.
  void set_arguments(std::span<const Text> arguments) {
    set_parameters(arguments, state_.variables);
    const auto open = std::ranges::find_if(arguments, [](const Text& argument) {
      const Doubt doubt = doubt_of(argument);
      return doubt != nullptr && (doubt->starts_with("$@") || doubt->starts_with("$*"));
    });
    if (open == arguments.end()) return;
    state_.variables.erase("#");
    for (auto place = open - arguments.begin(); place < std::ssize(arguments); ++place)
      state_.variables.erase(std::to_string(place + 1));
  }

  void walk_body(const Node& body) {
    walk(body);
    if (state_.flow == Flow::returned) state_.flow = Flow::goes_on;
  }

  void call_function(const Node& body, std::span<const Text> arguments) {
    Variables outer = exchange_parameters({}, state_.variables);
    set_arguments(arguments);
    locals_.emplace_back();
    const int outer_loops = std::exchange(followed_loops_, 0);
    walk_body(body);
    followed_loops_ = outer_loops;
    swap_back(locals_.back());
    locals_.pop_back();
    exchange_parameters(std::move(outer), state_.variables);
  }

  void source(const Text& file, std::span<const Text> arguments, int line) {
    const std::optional<fs::path> path = find_script(file, state_.variables, path_);
    if (!path) {
      script_.unread_files.push_back({spelling(file), line});
      return;
    }
    Shadowed outer_name;
    shadow("BASH_SOURCE", outer_name);
    state_.variables["BASH_SOURCE"] = known_text(fs::absolute(*path).string(), line);
    Variables outer;
    if (!arguments.empty()) {
      outer = exchange_parameters({}, state_.variables);
      set_arguments(arguments);
    }
    walk_file(plain_text(read_file(*path, 1_MiB)), *path, line);
    if (!arguments.empty()) exchange_parameters(std::move(outer), state_.variables);
    swap_back(outer_name);
  }

  void walk_file(const std::string& text, const fs::path& path, int line) {
    spend(10 * text.size());
    Node& body = files_.emplace_back(parse(text, fs::proximate(path).string()));
    move_to_line(body, line);
    walk_body(body);
  }

  /// Messages name only the main script, so another file stands at the line that names it.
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
  /// The words of the launchers that started the script at hand.
  Words launcher_;
  int followed_loops_ = 0;
  State state_;
  Script script_;
  std::int64_t work_ = 0;
  int depth_ = 0;
};

}  // namespace

Script read_script(const std::string& text, const std::string& path, const Invocation& invocation) {
  return Walker(path).read(text, invocation);
}

}  // namespace stepcast::shell
