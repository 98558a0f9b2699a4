#include "cli/cli.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/program_options.hpp>
#include <csignal>
#include <iostream>

#include "api/commands.h"
#include "cli/progress.h"

namespace stepcast::cli {
namespace {

namespace po = boost::program_options;
using Position = Option::Position;

constexpr int exit_failure = 1;
constexpr int exit_bad_input = 2;

std::string usage() {
  std::string text =
      "Stepcast predicts a distributed training step: its time, bubble and memory.\n\n"
      "Usage: stepcast COMMAND [ARGUMENT] [options]\n\n";
  for (const Command* command : listed_commands())
    text += fmt::format("  {:<12}{}\n", command->name, command->summary);
  return text +
         "\nEach command has --help, and `stepcast --version` gives the version. Example:\n  "
         "stepcast run llama3-70b\n";
}

po::options_description flags_of(const Command& command) {
  constexpr unsigned line_length = 100;
  po::options_description flags("Options", line_length);
  for (const Option& option : command.options) {
    if (option.position != Position::flag) continue;
    std::string help =
        fmt::format("{}{}", option.help, option.repeatable ? " It may be repeated." : "");
    if (!option.fallback.empty()) help += fmt::format(" The default is {}.", option.fallback);
    if (option.value_name.empty()) {
      flags.add_options()(option.name.c_str(), help.c_str());
    } else {
      flags.add_options()(option.name.c_str(),
                          po::value<std::string>()->value_name(std::string(option.value_name)),
                          help.c_str());
    }
  }
  flags.add_options()("help,h", "Show this help.");
  return flags;
}

void write_help(std::ostream& out, const Command& command) {
  std::string synopsis;
  for (const Option& option : command.options) {
    if (option.position != Position::flag) synopsis += fmt::format(" {}", option.value_name);
  }
  out << fmt::format("Usage: stepcast {}{} [options]\n\n{}\n\n", command.name, synopsis,
                     command.summary)
      << flags_of(command) << "\nExample:\n  " << command.example << '\n';
}

/// Null if the command has no option there.
const Option* option_at(const Command& command, Position position) {
  const auto found = std::ranges::find(command.options, position, &Option::position);
  return found == command.options.end() ? nullptr : &*found;
}

Arguments parse_words(const Command& command, const std::vector<std::string>& words) {
  const Option* operand = option_at(command, Position::operand);
  const Option* passed_on = option_at(command, Position::after_dashes);
  auto dashes = passed_on != nullptr ? std::ranges::find(words, "--") : words.end();
  const po::options_description flags = flags_of(command);
  // No abbreviations, since one that works today could clash with a later flag.
  const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
  po::command_line_parser parser({words.begin(), dashes});
  Arguments arguments;
  for (const po::option& given : parser.options(flags).style(style).run().options) {
    const bool is_operand = given.string_key.empty();
    if (is_operand && (operand == nullptr ||
                       (arguments.values.contains(operand->name) && !operand->repeatable))) {
      throw po::error(
          fmt::format("'{}' is one argument too many{}", given.value.front(),
                      passed_on != nullptr ? ". Put a script's arguments after --" : ""));
    }
    std::vector<std::string>& values =
        arguments.values[is_operand ? operand->name : given.string_key];
    values.insert(values.end(), given.value.begin(), given.value.end());
  }
  if (dashes == words.end() || operand == nullptr || passed_on == nullptr) return arguments;
  // Before the operand, `--` only ends the options, as for any command.
  if (!arguments.values.contains(operand->name) && dashes + 1 != words.end()) {
    arguments.values[operand->name] = {*++dashes};
    if (dashes + 1 == words.end()) return arguments;
  }
  arguments.values[passed_on->name] = {dashes + 1, words.end()};
  return arguments;
}

int call_and_print(const Command& command, Arguments arguments, std::ostream& out,
                   std::ostream& err) {
  // Progress depends on the clock, so a caller that captures the output gets none.
  Console console(err, &err == &std::cerr ? std::optional(Console::stderr_style()) : std::nullopt);
  std::optional<Activity> activity;
  if (!command.hides_progress) activity.emplace("working");
  const auto warn = [&](const std::vector<std::string>& warnings) {
    for (const std::string& warning : warnings) console.print(err, "warning: " + warning + '\n');
  };
  // A closed pipe must not end the program before its files are written.
  arguments.notify = [&](const std::string& line) {
    const auto handler = std::signal(SIGPIPE, SIG_IGN);
    console.print(err, line + '\n');
    std::signal(SIGPIPE, handler);
  };
  const Report report = call_command(command, arguments);
  // Plots are drawn after the results are printed, and a closed pipe must not lose them either.
  if (std::ranges::any_of(report.plots, [](const auto& plot) { return plot.file.has_value(); }))
    std::signal(SIGPIPE, SIG_IGN);

  const std::vector<std::string>& given = arguments.values["format"];
  const Format format = given.empty() ? Format::text : from_name<Format>(given.front()).value();
  warn(report.warnings);
  if (format != Format::text) warn(report.warnings_in_text);
  write_report(report, format, [&](const std::string& part) { console.print(out, part); });
  warn(write_plots(report));
  if (report.wait) report.wait();
  return report.status == Report::Status::failed ? exit_failure : 0;
}

int dispatch(const std::vector<std::string>& words, std::ostream& out, std::ostream& err) {
  if (words.empty()) {
    err << usage();
    return exit_bad_input;
  }
  const std::string& name = words.front();
  if (name == "help" && words.size() > 1 && words[1] != "help")
    return dispatch({words[1], "--help"}, out, err);
  if (name == "--help" || name == "-h" || name == "help" || name == "--version") {
    out << (name == "--version" ? "stepcast " STEPCAST_VERSION "\n" : usage());
    return 0;
  }
  const Command& command = find_command(name);
  Arguments arguments;
  try {
    arguments = parse_words(command, {words.begin() + 1, words.end()});
  } catch (const po::unknown_option& error) {
    throw unknown_flag_error(command, error.get_option_name());
  } catch (const po::error& error) {
    throw InputError(fmt::format("{}. See `stepcast {} --help`.", error.what(), name));
  }
  if (!arguments.values.contains("help")) return call_and_print(command, arguments, out, err);
  write_help(out, command);
  return 0;
}

}  // namespace

int run_cli(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& err) {
  try {
    const int status = dispatch(arguments, out, err);
    if (!out.flush()) throw std::runtime_error("cannot write to standard output");
    return status;
  } catch (const InputError& error) {
    err << error.what() << '\n';
    return exit_bad_input;
  } catch (const std::bad_alloc&) {
    err << "stepcast failed: it ran out of memory.\n";
  } catch (const std::exception& error) {
    err << "stepcast failed: " << error.what() << '\n';
  }
  return exit_failure;
}

}  // namespace stepcast::cli
