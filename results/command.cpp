#include "results/command.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "results/plots/image.h"

namespace stepcast {

std::string with_unit(const std::string& text, const char* unit) {
  return std::isdigit(static_cast<unsigned char>(text.back())) != 0 ? text + " " + unit : text;
}

InputError missing_error(std::string_view what) {
  return InputError(fmt::format("{} is missing. See --help for an example.", what));
}

const std::string& Request::needed(const std::string& name) const {
  if (!has(name)) throw missing_error("--" + name);
  return given_.at(name).front();
}

Request::Strings Request::declare(Option option) {
  const Option& declared = options_.emplace_back(std::move(option));
  if (arguments_ == nullptr) return {};
  const bool is_flag = declared.position == Option::Position::flag;
  const std::string what = is_flag ? "--" + declared.name : std::string(declared.noun);
  const auto found = arguments_->values.find(declared.name);
  Strings values = found == arguments_->values.end() ? Strings() : found->second;
  if (values.empty() && declared.required) throw missing_error(what);
  if (found == arguments_->values.end()) return {};
  if (values.size() > 1 && !declared.repeatable) throw InputError(what + " is given twice.");
  const bool is_passed_on = declared.position == Option::Position::after_dashes;
  if (!is_passed_on && std::ranges::count(values, "") > 0)
    throw InputError((is_flag ? what : "the name of " + what) + " is empty.");
  const bool is_given =
      declared.type.kind == ValueType::Kind::flag
          ? values.empty() || parse_option<bool>(declared.name, values.front(), declared.type)
          : !values.empty() || is_passed_on;
  if (is_given) given_[declared.name] = values;
  return values;
}

bool Request::switch_option(const char* name, const char* help) {
  declare({{name, key_type::flag(), "", help}});
  return has(name);
}

Request::Strings Request::repeated_option(const char* name, const char* value_name,
                                          const char* help) {
  return declare({{name, key_type::text(), "", help}, value_name, false, true});
}

std::string Request::operand(const char* name, std::string_view value_name, const char* noun,
                             const char* help) {
  const bool has_text = arguments_ != nullptr && arguments_->config_text;
  const bool required = !value_name.starts_with('[') && !has_text;
  return value_of<std::string>({{name, key_type::path(), "", help},
                                value_name,
                                required,
                                false,
                                Option::Position::operand,
                                noun})
      .value_or(has_text ? name : "");
}

ConfigInput Request::config_options(const char* value_name, const char* noun, const char* help) {
  return {operand("config", value_name, noun, help),
          arguments_ != nullptr ? arguments_->config_text : std::nullopt, set_option()};
}

Request::Strings Request::set_option() {
  return repeated_option("set", "KEY=VALUE", "Override a key of the config.");
}

Request::Strings Request::machine_options(const char* cluster_help, const char* software_help,
                                          const Strings& overrides) {
  Strings all;
  for (const auto& [name, help] :
       {std::pair{"cluster", cluster_help}, {"software", software_help}}) {
    if (const auto base = option(name, "NAME|FILE", help, key_type::path()))
      all.push_back(fmt::format("{}.base={}", name, *base));
  }
  all.insert(all.end(), overrides.begin(), overrides.end());
  return all;
}

Format Request::format_option() {
  return option_or<Format>("format", "FORMAT", "text", "Give the results as text, json or csv.");
}

int Request::jobs_option() {
  return option<int>("jobs", "N", "Use this many threads. The default is one for each core.",
                     key_type::count("1", "4096"))
      .value_or(0);
}

std::optional<double> Request::time_limit_option(const char* help) {
  using Kind = ValueType::Kind;
  const std::optional<std::string> limit = option("time-limit", "SECONDS", help);
  if (!limit) return std::nullopt;
  return parse_option<double>("time-limit", with_unit(*limit, "s"),
                              limit->ends_with("ms") ? ValueType{Kind::duration, "0 s", "86400 s"}
                                                     : ValueType{Kind::period, "0 s", "30 days"});
}

std::optional<Request::Path> Request::trace_option() {
  return option<Path>("trace", "FILE", "Write a timeline for ui.perfetto.dev.");
}

std::optional<Request::Path> Request::plot_option(const char* name, const char* help) {
  std::optional<Path> path = option<Path>(name, "FILE", help);
  if (path) check_plot_path(*path);
  return path;
}

std::optional<Request::Path> Request::dot_option(const char* name, const char* help) {
  std::optional<Path> path = option<Path>(name, "FILE", help);
  if (!path || path->extension() == ".dot" || path->extension() == ".gv") return path;
  throw InputError(fmt::format(
      "--{} is '{}', but DOT goes to a .dot or .gv file. Graphviz's `dot -Tsvg` makes a picture of "
      "it.",
      name, path->string()));
}

}  // namespace stepcast
