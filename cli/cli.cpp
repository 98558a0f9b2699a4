#include "cli/cli.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ostream>

#include "cli/command.h"
#include "core/lists.h"

namespace stepcast::cli {
namespace {

constexpr int bad_input = 2;
constexpr int failure = 1;

std::vector<Command> commands() {
  return {run_command(),       sweep_command(),  search_command(),     compare_command(),
          plot_command(),      report_command(), collective_command(), validate_command(),
          calibrate_command(), verify_command(), import_command(),     generate_command(),
          replay_command(),    graph_command(),  topology_command(),   shard_command(),
          partition_command(), presets_command()};
}

void write_usage(std::ostream& out) {
  out << "Stepcast predicts a distributed training step: its time, bubble and memory.\n\n"
         "Usage: stepcast COMMAND [ARGUMENT] [options]\n\n";
  for (const Command& command : commands()) {
    out << fmt::format("  {:<12}{}\n", command.name, command.summary);
  }
  out << "\nEach command has --help, and `stepcast --version` gives the version. Example:\n  "
         "stepcast run llama3-70b\n";
}

int dispatch(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& err) {
  if (arguments.empty()) {
    write_usage(err);
    return bad_input;
  }
  const std::string& name = arguments.front();
  if (name == "help" && arguments.size() > 1 && arguments[1] != "help")
    return dispatch({arguments[1], "--help"}, out, err);
  if (name == "--help" || name == "-h" || name == "help") {
    write_usage(out);
    return 0;
  }
  if (name == "--version") {
    out << "stepcast " STEPCAST_VERSION "\n";
    return 0;
  }
  std::vector<std::string> names;
  for (const Command& command : commands()) {
    if (command.name == name)
      return execute(command, {arguments.begin() + 1, arguments.end()}, out, err);
    names.push_back(command.name);
  }
  const bool is_planned = contains(std::array{"diagnose", "explore", "schema"}, name);
  throw InputError(fmt::format("the command '{}' is {}. Use {}.", name,
                               is_planned ? "not built yet" : "unknown", one_of(names)));
}

}  // namespace

int run_cli(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& err) {
  try {
    const int status = dispatch(arguments, out, err);
    if (!out.flush()) throw std::runtime_error("cannot write to standard output");
    return status;
  } catch (const InputError& error) {
    err << error.what() << '\n';
    return bad_input;
  } catch (const std::bad_alloc&) {
    err << "stepcast failed: it ran out of memory.\n";
    return failure;
  } catch (const std::exception& error) {
    err << "stepcast failed: " << error.what() << '\n';
    return failure;
  }
}

}  // namespace stepcast::cli
