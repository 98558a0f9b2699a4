#include "api/commands.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/suggestion.h"
#include "formats/file_kind.h"

namespace stepcast {
namespace {

/// If the file is of a kind that the command doesn't read, throws an InputError that says what it
/// is. That helps more than the syntax error that reading it gave.
void refuse_foreign_file(const Command& command, const std::string& path) {
  const std::optional<FileKind> kind = recognise_file(path);
  if (!kind || contains(split(kind->readers, " "), command.name)) return;
  throw InputError(Location{path}, fmt::format("it is {}, which `stepcast {}` doesn't read. {}",
                                               kind->name, command.name, kind->advice));
}

}  // namespace

std::vector<const Command*> listed_commands() {
  std::vector<const Command*> listed;
  for (const Command& command : all_commands()) listed.push_back(&command);
  std::ranges::stable_sort(listed, {}, &Command::order);
  return listed;
}

const Command& find_command(const std::string& name) {
  std::vector<std::string> names;
  for (const Command* command : listed_commands()) {
    if (command->name == name) return *command;
    names.emplace_back(command->name);
  }
  throw InputError(fmt::format("the command '{}' is unknown. Use {}.", name, one_of(names)));
}

Report call_command(const Command& command, const Arguments& arguments) {
  std::vector<std::string> operands;
  for (const auto& [name, values] : arguments.values) {
    const auto option = std::ranges::find(command.options, name, &Option::name);
    if (option == command.options.end()) throw unknown_flag_error(command, "--" + name);
    if (option->position == Option::Position::operand) operands = values;
  }
  if (arguments.config_text) {
    if (std::ranges::count(command.options, "config", &Option::name) == 0 &&
        command.name != "import")
      throw InputError(fmt::format("`{}` takes no config.", command.name));
    return command.run(arguments);
  }
  try {
    return command.run(arguments);
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    std::erase_if(operands,
                  [&](const auto& path) { return message.find(path) == std::string_view::npos; });
    if (error.where() != nullptr) operands.push_back(error.where()->source);
    for (const std::string& path : operands) refuse_foreign_file(command, path);
    throw;
  }
}

InputError unknown_flag_error(const Command& command, const std::string& flag) {
  const std::string typed = excerpt(flag.substr(0, flag.find('=')));
  if (command.explain_foreign_flag != nullptr) {
    if (const auto message = command.explain_foreign_flag(typed)) return InputError(*message);
  }
  std::vector<std::string> names;
  std::string advice;
  for (const Option& option : command.options) {
    if (option.position == Option::Position::flag) names.push_back(option.name);
    if (option.position == Option::Position::after_dashes)
      advice = " Put a script's arguments after --.";
  }
  if (const auto match =
          close_match(typed.substr(std::min(typed.find_first_not_of('-'), typed.size())), names))
    advice = " Did you mean --" + *match + "?";
  return InputError(fmt::format("unrecognised option '{}'.{} See `stepcast {} --help`.", typed,
                                advice, command.name));
}

}  // namespace stepcast
