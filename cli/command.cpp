#include "cli/command.h"

#include <fmt/format.h>

#include <boost/program_options.hpp>
#include <cctype>
#include <iostream>
#include "cli/misplaced_input.h"
#include "cli/progress_report.h"
#include "core/quantity.h"

namespace stepcast::cli {
namespace po = boost::program_options;
namespace {

po::options_description describe(const Command& command) {
  constexpr unsigned line_length = 100;
  po::options_description options("Options", line_length);
  for (const Flag& flag : command.flags) {
    if (flag.value_name == nullptr) {
      options.add_options()(flag.name, flag.help);
    } else {
      options.add_options()(flag.name, po::value<std::string>()->value_name(flag.value_name),
                            flag.help);
    }
  }
  options.add_options()("help,h", "show this help");
  return options;
}

void take_passed_on(std::vector<std::string>& arguments, Request& request) {
  const auto dashes = std::ranges::find(arguments, "--");
  if (dashes == arguments.end()) return;
  request.passed_on.emplace(dashes + 1, arguments.end());
  arguments.erase(dashes, arguments.end());
}

void parse(const Command& command, std::vector<std::string> arguments, Request& request) {
  if (command.operand.ends_with("[-- ARGS]")) take_passed_on(arguments, request);
  const po::options_description options = describe(command);
  // Without guessing: an abbreviation that works today could clash with tomorrow's flag.
  const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
  for (const po::option& given :
       po::command_line_parser(arguments).options(options).style(style).run().options) {
    if (given.string_key.empty()) {
      if (!request.operand) {
        request.operand = given.value.front();
      } else if (command.operand.ends_with("...")) {
        request.further_operands.push_back(given.value.front());
      } else {
        throw po::error("'" + given.value.front() + "' is one argument too many" +
                        (command.operand.ends_with("ARGS]") ? ". A script's own go after --" : ""));
      }
      continue;
    }
    const auto flag = std::ranges::find(command.flags, given.string_key, &Flag::name);
    std::vector<std::string>& values = request.flags[given.string_key];
    if (!values.empty() && !flag->repeatable)
      throw po::error("--" + given.string_key + " is given twice");
    if (!given.value.empty() && given.value.front().empty()) {
      throw po::error("--" + given.string_key + " is empty");
    }
    values.insert(values.end(), given.value.begin(), given.value.end());
  }
  // Before the operand, `--` only ends the options, as for any command.
  if (request.operand || !request.passed_on || request.passed_on->empty()) return;
  request.operand = request.passed_on->front();
  request.passed_on->erase(request.passed_on->begin());
  if (request.passed_on->empty()) request.passed_on.reset();
}

int run_with_progress(const Command& command, const Request& request) {
  // Progress depends on the clock, so a caller that collects the output gets none.
  if (&request.err != &std::cerr) return command.action(request);
  ProgressReport progress(request.out, request.err, ProgressReport::of_standard_error());
  std::optional<Activity> activity;
  if (!command.runs_under_mpi) activity.emplace("working");
  return command.action({request.operand, request.further_operands, request.flags, progress.out(),
                         progress.err(), request.passed_on});
}

}  // namespace

const std::string& Request::required_operand(const std::string& what) const {
  if (!operand) throw InputError(what + " is missing. See --help for an example.");
  return *operand;
}

const std::string& Request::value(const std::string& flag) const {
  if (!has(flag))
    throw InputError(fmt::format("--{} is missing. See --help for an example.", flag));
  return flags.at(flag).front();
}

std::vector<std::string> Request::values(const std::string& flag) const {
  return has(flag) ? flags.at(flag) : std::vector<std::string>();
}

Format Request::format() const { return choice("format", Format::text); }

bool Request::has_mode(const std::string& flag, const std::string& mode) const {
  if (!has(flag)) return false;
  check_value({"--" + flag, {.kind = ValueType::Kind::choice, .choices = {mode}}}, value(flag));
  return true;
}

std::string Request::value_with_unit(const std::string& flag, const std::string& unit) const {
  const std::string& text = value(flag);
  return std::isdigit(static_cast<unsigned char>(text.back())) != 0 ? text + " " + unit : text;
}

std::optional<int> Request::count(const std::string& flag, std::int64_t least,
                                  std::int64_t most) const {
  return parsed(flag, {ValueType::Kind::count, std::to_string(least), std::to_string(most)},
                parse_count);
}

std::vector<std::string> Request::overrides() const {
  std::vector<std::string> all;
  for (const std::string section : {"cluster", "software"}) {
    if (has(section)) all.push_back(section + ".base=" + value(section));
  }
  for (const std::string& assignment : values("set")) all.push_back(assignment);
  return all;
}

Settings Request::settings() const {
  return load_settings(required_operand("the config file"), values("set"));
}

void Request::warn(const std::vector<std::string>& warnings) const {
  for (const std::string& warning : warnings) err << "warning: " << warning << '\n';
}

void Request::print(const Record& record, const std::vector<Table>& tables) const {
  if (format() == Format::json) {
    write_json(out, record, tables);
  } else {
    write_csv(out, record);
  }
}

int execute(const Command& command, const std::vector<std::string>& arguments, std::ostream& out,
            std::ostream& err) {
  Request request{.out = out, .err = err};
  try {
    parse(command, arguments, request);
  } catch (const po::unknown_option& error) {
    throw unknown_flag_error(command, error.get_option_name());
  } catch (const po::error& error) {
    throw InputError(fmt::format("{}. See `stepcast {} --help`.", error.what(), command.name));
  }
  try {
    if (!request.has("help")) return run_with_progress(command, request);
  } catch (const InputError& error) {
    refuse_misplaced_file(command, request, error.what());
    throw;
  }
  out << fmt::format("Usage: stepcast {} {} [options]\n\n{}\n\n", command.name, command.operand,
                     command.summary)
      << describe(command) << "\nExample:\n  " << command.example << '\n';
  return 0;
}

std::filesystem::path dot_path(const std::string& output, const std::string& flag) {
  std::filesystem::path path = output;
  if (path.extension() == ".dot" || path.extension() == ".gv") return path;
  throw InputError(
      flag + " is '" + output +
      "', but DOT goes to a .dot or .gv file. Graphviz's `dot -Tsvg` makes a picture of it.");
}

}  // namespace stepcast::cli
