#include "tools/frameworks/shell/parameters.h"

#include "core/text.h"

namespace stepcast::shell {
namespace {

Number number_in(const Variables& variables, const std::string& name) {
  const auto found = variables.find(name);
  return found == variables.end() ? std::nullopt : to_number(certain(found->second).value_or(""));
}

}  // namespace

bool is_parameter(const std::string& name) {
  return name == "@" || name == "*" || name == "#" || (is_digits(name) && name != "0");
}

std::optional<std::vector<Text>> parameters_of(const Variables& variables) {
  const Number count = number_in(variables, "#");
  if (!count) return std::nullopt;
  std::vector<Text> all;
  for (std::int64_t place = 1; place <= *count; ++place) {
    const auto found = variables.find(std::to_string(place));
    if (found == variables.end()) return std::nullopt;
    all.push_back(found->second);
  }
  return all;
}

void set_parameters(std::span<const Text> arguments, Variables& variables) {
  Variables parameters{{"#", known_text(std::to_string(arguments.size()), 0)}};
  Text all;
  for (std::size_t place = 0; place < arguments.size(); ++place) {
    parameters[std::to_string(place + 1)] = arguments[place];
    if (place > 0) all.push_back({word_break});
    append(all, arguments[place]);
  }
  parameters["@"] = parameters["*"] = all;
  exchange_parameters(std::move(parameters), variables);
}

void forget_parameters(const std::string& cause, int line, Variables& variables) {
  const Text open = unknown_text(cause, line);
  for (auto& [name, value] : variables) {
    if (is_parameter(name)) value = open;
  }
}

Variables exchange_parameters(Variables others, Variables& variables) {
  Variables taken;
  for (auto entry = variables.begin(); entry != variables.end();) {
    const auto here = entry++;
    if (is_parameter(here->first)) taken.insert(variables.extract(here));
  }
  variables.merge(others);
  return taken;
}

std::optional<bool> shift(std::span<const Text> arguments, Variables& variables, int line) {
  const std::optional<std::vector<Text>> all = parameters_of(variables);
  const Number count = arguments.empty() ? 1 : to_number(certain(arguments[0]).value_or(""));
  if (!all || !count) {
    forget_parameters("it depends on the shift at line " + std::to_string(line), line, variables);
    return std::nullopt;
  }
  if (*count < 0 || *count > std::ssize(*all)) return false;
  set_parameters(std::span(*all).subspan(*count), variables);
  return true;
}

std::optional<bool> next_option(std::span<const Text> arguments, Variables& variables, int line) {
  if (arguments.size() != 2) return std::nullopt;
  const std::string characters = spelling(arguments[0]);
  Text& option = variables[spelling(arguments[1])];
  Text& value = variables["OPTARG"];
  option = value = unknown_text("getopts sets it", line);
  const std::optional<std::vector<Text>> all = parameters_of(variables);
  Number place = variables.contains("OPTIND") ? number_in(variables, "OPTIND") : 1;
  variables["OPTIND"] = option;
  if (!all || !place || *place < 1) return std::nullopt;

  const std::optional<std::string> word =
      *place > std::ssize(*all) ? "" : certain((*all)[*place - 1]);
  if (!word) return std::nullopt;
  const bool is_option = word->size() > 1 && word->starts_with('-') && *word != "--";
  if (is_option) {
    const std::size_t known = characters.find((*word)[1]);
    const bool takes_value = known != std::string::npos && characters.substr(known + 1, 1) == ":";
    // Switches that share a dash, as in -ab, are not followed.
    if (known == std::string::npos ||
        (word->size() > 2 ? !takes_value : takes_value && *place == std::ssize(*all)))
      return std::nullopt;
    option = known_text(word->substr(1, 1), line);
    value =
        takes_value && word->size() == 2 ? (*all)[(*place)++] : known_text(word->substr(2), line);
  }
  if (is_option || *word == "--") ++*place;
  variables["OPTIND"] = known_text(std::to_string(*place), line);
  return is_option;
}

}  // namespace stepcast::shell
