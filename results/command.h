#pragma once

// A command is a function from a typed request to a Report. The request is a struct that derives
// from Request. Each member's initialiser declares one option, as a key, and reads its value:
//
//   struct SearchRequest : Request {
//     using Request::Request;
//     ConfigInput config = config_options();
//     int top = option_or<int>("top", "N", "5", "List N layouts.", key_type::count("1", "1000"));
//   };

#include <map>

#include "core/key.h"
#include "results/report.h"
#include "scenario/config/study.h"

namespace stepcast {

/// A key of a command, with what a command line needs to know about it.
struct Option : Key {
  /// Where a command line has the value: after `--name`, on its own, or after a bare `--`.
  enum class Position : std::uint8_t { flag, operand, after_dashes };

  /// What the help calls its value, such as "DIR". Empty for a switch.
  std::string_view value_name;
  bool required = false;
  bool repeatable = false;
  Position position = Position::flag;
  /// What messages call an operand, such as "the config file".
  std::string_view noun;
};

/// What an adapter gives to a command.
struct Arguments {
  /// By the options' names, written as a user would write them. A switch needs no value.
  std::map<std::string, std::vector<std::string>> values;
  /// A config, or a file to import. The operand is then only its name in messages, and may be left
  /// out.
  std::optional<std::string> config_text;
  /// Receives the occasional line that can't wait for the report, such as that a sweep resumes.
  std::function<void(const std::string&)> notify = [](const std::string&) {};
  /// Whether a figure is of use without a file for it.
  bool shows_figures = false;
};

struct ConfigInput {
  /// A file's path, an example's name, or the name of `text`. Empty if no config was given.
  std::string name;
  std::optional<std::string> text;
  /// From `--set`.
  std::vector<std::string> overrides;

  [[nodiscard]] Settings settings() const { return load_settings(name, overrides, text); }
  [[nodiscard]] Study study() const { return {name, overrides, text}; }
};

/// Throws an InputError that names the option unless `type` accepts `text`.
template <class Value>
Value parse_option(const std::string& name, const std::string& text, const ValueType& type) {
  check_value({"--" + name, type}, text);
  Value value{};
  parse_into(value, type.kind, text);
  return value;
}
/// `text`, with `unit` after it if it is a bare number.
std::string with_unit(const std::string& text, const char* unit);
InputError missing_error(std::string_view what);

/// The functions that declare an option throw an InputError if its value is bad.
class Request {
 public:
  using Path = std::filesystem::path;
  using Strings = std::vector<std::string>;

  /// Without arguments, it only collects the declarations.
  explicit Request(const Arguments* arguments = nullptr) : arguments_(arguments) {}

  [[nodiscard]] const std::vector<Option>& options() const { return options_; }
  /// The options that were given, with their values.
  [[nodiscard]] const std::map<std::string, Strings>& given() const { return given_; }
  [[nodiscard]] bool has(const std::string& name) const { return given_.contains(name); }
  /// For an option that only some uses of the command need. Throws an InputError if it is missing.
  [[nodiscard]] const std::string& needed(const std::string& name) const;
  void notify(const std::string& line) const { arguments_->notify(line); }

  [[nodiscard]] bool caller_shows_figures() const { return arguments_->shows_figures; }
  /// The text that stands for the operand's file, if the caller gave one.
  [[nodiscard]] const std::optional<std::string>& operand_text() const {
    return arguments_->config_text;
  }

  /// Declares any option, and returns the values that were given. The functions below call it.
  Strings declare(Option option);

  /// Absent if it is neither given nor has a default, or if it is `auto` and that is the default.
  template <class Value = std::string>
  std::optional<Value> option(const char* name, const char* value_name, const char* help,
                              ValueType type = type_of<Value>(), const char* fallback = "") {
    return value_of<Value>({{name, std::move(type), fallback, help}, value_name});
  }
  template <class Value>
  Value option_or(const char* name, const char* value_name, const char* fallback, const char* help,
                  ValueType type = type_of<Value>()) {
    return *option<Value>(name, value_name, help, std::move(type), fallback);
  }
  template <class Value = std::string>
  Value required_option(const char* name, const char* value_name, const char* help) {
    return value_of<Value>({{name, type_of<Value>(), "", help}, value_name, true})
        .value_or(Value());
  }
  bool switch_option(const char* name, const char* help);
  Strings repeated_option(const char* name, const char* value_name, const char* help);
  /// An operand whose `value_name` is in square brackets is optional, and empty if it is absent.
  std::string operand(const char* name, std::string_view value_name, const char* noun,
                      const char* help);

  // Options that many commands share.
  ConfigInput config_options(
      const char* value_name = "CONFIG", const char* noun = "the config file",
      const char* help = "A config file, or the name of a built-in example.");
  Strings set_option();
  /// `--cluster` and `--software` as overrides, followed by `overrides`.
  Strings machine_options(const char* cluster_help, const char* software_help,
                          const Strings& overrides);
  Format format_option();
  /// 0 stands for one thread on each core.
  int jobs_option();
  /// In seconds.
  std::optional<double> time_limit_option(const char* help);
  std::optional<Path> trace_option();
  /// These two refuse a bad path at once, rather than after the work.
  std::optional<Path> plot_option(const char* name = "plot",
                                  const char* help = "Also draw the results, as `plot` does.");
  std::optional<Path> dot_option(const char* name, const char* help);

 private:
  /// The default type of an option. Numbers have none, because they must be given a range.
  template <class Value>
  static ValueType type_of() {
    static_assert(!std::is_arithmetic_v<Value>);
    if constexpr (std::is_enum_v<Value>) return key_type::choice<Value>();
    return std::is_same_v<Value, Path> ? key_type::path() : key_type::text();
  }

  template <class Value>
  std::optional<Value> value_of(const Option& declared) {
    const Strings values = declare(declared);
    const std::string text = values.empty() ? std::string(declared.fallback) : values.front();
    if (text.empty() || (declared.fallback == "auto" && same_name(text, "auto"))) return {};
    return parse_option<Value>(declared.name, text, declared.type);
  }

  const Arguments* arguments_;
  std::vector<Option> options_;
  std::map<std::string, Strings> given_;
};

struct Command {
  std::string_view name;
  /// Commands are listed in ascending order of this.
  int order = 0;
  std::string_view summary;
  std::string_view example;
  /// If true, an adapter must add no progress of its own, as every rank under MPI would show it.
  bool hides_progress = false;
  /// Returns a message for an unknown flag that belongs to another program, and otherwise nothing.
  std::optional<std::string> (*explain_foreign_flag)(const std::string& flag) = nullptr;

  // `make_command` fills in these two.
  std::vector<Option> options;
  std::function<Report(const Arguments&)> run;
};

template <class TypedRequest>
Command make_command(Report (*action)(const TypedRequest&), Command command) {
  command.options = TypedRequest().options();
  command.run = [action](const Arguments& given) { return action(TypedRequest(&given)); };
  return command;
}

}  // namespace stepcast
