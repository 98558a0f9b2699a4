#pragma once

#include <deque>
#include <filesystem>
#include <set>
#include <span>

#include "tools/frameworks/shell/expansion.h"
#include "tools/frameworks/shell/launchers.h"
#include "tools/frameworks/shell/script.h"

namespace stepcast::shell {

/// An abstract interpreter of shell scripts, for `read_script`.
class Interpreter {
 public:
  explicit Interpreter(const std::string& path) : path_(path) {}

  Script read(const std::string& text, const Invocation& invocation) &&;

 private:
  using Status = std::optional<bool>;
  enum class Flow : std::uint8_t { running, continued, broke, returned, exited };
  struct State {
    Variables variables;
    Flow flow = Flow::running;
    /// The variables that a script which this one starts will see. Under `set -a`, also "".
    std::set<std::string> exported;
  };

  /// What some variables were before they were shadowed. No value: unset.
  using Shadowed = std::map<std::string, std::optional<Text>>;

  // script.cpp: sequences, conditions and loops

  [[nodiscard]] bool is_over_budget() const;
  void spend(std::size_t work);
  Status interpret(const Node& node);
  Status interpret_kind(const Node& node);
  State snapshot();
  template <class Yes, class No>
  void fork(Status condition, int line, Yes yes, No no);
  void merge(State other, int line);
  Status chain(const Node& node);
  void branch(const Node& node, std::size_t at);
  void select(const Node& node, const Text& subject, std::size_t at);
  /// Returns whether the loop goes on.
  bool iterate(const Node& body);
  /// Unrolls a loop over known arguments. Returns whether it was followed to its end.
  bool follow_argument_loop(const Node& node);
  void loop(const Node& node);

  // commands.cpp: assignments, built-in commands and functions

  std::vector<Text> expand_all(std::span<const Token> words);
  void shadow(const std::string& name, Shadowed& shadowed) const;
  /// Restores the shadowed variables, and leaves their latest values in `shadowed`.
  void swap_back(Shadowed& shadowed);
  /// Words that are assignments only once they are expanded, as in `export "$1"`.
  void assign_expanded(std::span<const Text> words, bool exports, int line);
  /// Carries out the assignments that start a command, and takes them off it.
  Shadowed assign_all(std::span<const Token>& words);
  Status command(std::span<const Token> words);
  Status call(const std::vector<Text>& command, int line);
  /// Handles `break`, `continue`, `return` and `exit`. Returns whether the command was one of them.
  bool change_flow(const std::string& name);
  /// Handles the built-in commands that change variables. Returns whether the command was one of
  /// them.
  bool change_variables(const std::string& name, std::span<const Text> arguments, int line);
  /// Those that stand for the caller's own unknown ones may be any number of words.
  void set_arguments(std::span<const Text> arguments);
  void interpret_body(const Node& body);
  void call_function(const Node& body, std::span<const Text> arguments);

  // other_scripts.cpp: the files that it sources or starts

  void give(const std::string& name, const Text& value);
  void name_script(const std::filesystem::path& path);
  void run(const std::vector<Text>& command, int line);
  [[nodiscard]] Words launched(const std::vector<Text>& command) const;
  /// A script may well start others that have nothing to do with the job, so none is an error.
  bool follow(const ScriptStart& start, int line);
  void pass_into_container(const ScriptStart& start, int line);
  /// Interprets a script in a shell of its own, which sees only exported variables.
  void run_script(const std::filesystem::path& path, const ScriptStart& start, int line);
  void source(const Text& file, std::span<const Text> arguments, int line);
  void interpret_file(const std::string& text, const std::filesystem::path& path, int line);
  /// Messages name only the main script, so another file stands at the line that names it.
  static void move_to_line(Node& node, int line);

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

}  // namespace stepcast::shell
