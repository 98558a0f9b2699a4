#pragma once

#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "results/record.h"
#include "scenario/config/schema.h"
#include "scenario/config/settings.h"

namespace stepcast::cli {

struct Flag {
  const char* name = "";
  /// What its value is called in the help. Null for a switch.
  const char* value_name = nullptr;
  const char* help = "";
  bool repeatable = false;
};

inline constexpr Flag set_flag{"set", "KEY=VALUE", "override a config key; may be repeated", true};
inline constexpr Flag format_flag{"format", "FORMAT", "text (the default), json or csv"};

enum class Format : std::uint8_t { text, json, csv };

/// `text` stands for the flag's value. Throws an InputError that names the flag unless `type`
/// accepts it.
template <class Value>
Value parse_checked(const std::string& flag, const std::string& text, const ValueType& type,
                    Value (*parse)(std::string_view)) {
  check_value({"--" + flag, type}, text);
  return parse(text);
}

/// One use of a command: its parsed arguments, and where to write.
struct Request {
  std::optional<std::string> operand;
  /// Only for a command whose operand ends in "...".
  std::vector<std::string> further_operands;
  /// By flag. A switch that is given has no values.
  std::map<std::string, std::vector<std::string>> flags;
  std::ostream& out;
  std::ostream& err;
  /// What follows `--`. Only for a command whose operand ends in "[-- ARGS]".
  std::optional<std::vector<std::string>> passed_on;

  [[nodiscard]] bool has(const std::string& flag) const { return flags.contains(flag); }
  /// Throws an InputError that calls it `what` if it is missing.
  [[nodiscard]] const std::string& required_operand(const std::string& what) const;
  /// Throws an InputError if the flag is missing.
  [[nodiscard]] const std::string& value(const std::string& flag) const;
  /// Of a repeatable flag. Empty if it is missing.
  [[nodiscard]] std::vector<std::string> values(const std::string& flag) const;
  [[nodiscard]] Format format() const;
  /// Those of `--set`, after the bases that `--cluster` and `--software` name.
  [[nodiscard]] std::vector<std::string> overrides() const;
  /// The config that the operand names, with the overrides of `--set`.
  [[nodiscard]] Settings settings() const;

  template <class Enum>
  [[nodiscard]] Enum choice(const std::string& flag) const {
    if (const auto found = from_name<Enum>(value(flag))) return *found;
    throw InputError("--" + flag + " is '" + value(flag) + "', which is unknown. Use " +
                     one_of(all_names<Enum>()) + ".");
  }
  template <class Enum>
  [[nodiscard]] Enum choice(const std::string& flag, Enum fallback) const {
    return has(flag) ? choice<Enum>(flag) : fallback;
  }
  /// For a flag that has one legal value so far: whether it is given.
  [[nodiscard]] bool has_mode(const std::string& flag, const std::string& mode) const;

  /// A bare number gets `unit`.
  [[nodiscard]] std::string value_with_unit(const std::string& flag, const std::string& unit) const;
  /// Absent if the flag is.
  template <class Value>
  [[nodiscard]] std::optional<Value> parsed(const std::string& flag, const ValueType& type,
                                            Value (*parse)(std::string_view)) const {
    if (!has(flag)) return std::nullopt;
    return parse_checked(flag, value(flag), type, parse);
  }
  [[nodiscard]] std::optional<int> count(const std::string& flag, std::int64_t least,
                                         std::int64_t most) const;

  void warn(const std::vector<std::string>& warnings) const;
  /// For the formats other than text.
  void print(const Record& record, const std::vector<Table>& tables = {}) const;
};

/// Throws an InputError unless the flag's value names a file for DOT.
std::filesystem::path dot_path(const std::string& output, const std::string& flag = "--output");

struct Command {
  std::string name;
  std::string operand;
  std::string summary;
  std::string example;
  std::vector<Flag> flags;
  /// Returns the exit status.
  int (*action)(const Request&) = nullptr;
  /// Then its progress is left to its own activities, or every rank would report it.
  bool runs_under_mpi = false;
};

Command run_command();
Command sweep_command();
Command search_command();
Command compare_command();
Command plot_command();
Command report_command();
Command shard_command();
Command collective_command();
Command verify_command();
Command partition_command();
Command graph_command();
Command topology_command();
Command validate_command();
Command calibrate_command();
Command generate_command();
Command replay_command();
Command import_command();
Command presets_command();

/// Parses the arguments after the command's name, and prints its help or runs it.
int execute(const Command& command, const std::vector<std::string>& arguments, std::ostream& out,
            std::ostream& err);

}  // namespace stepcast::cli

template <>
inline constexpr auto stepcast::enum_names<stepcast::cli::Format> =
    std::array{"text", "json", "csv"};
