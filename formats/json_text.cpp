#include "formats/json_text.h"

#include <algorithm>

#include "core/error.h"
#include "core/plain_text.h"
#include "formats/json_depth.h"

namespace stepcast {
namespace {

using Json = nlohmann::json;

/// `at` is the byte that the parser could not take.
std::string cause_of(const std::string& text, std::size_t at, const Json::parse_error& error) {
  const std::size_t before = text.find_last_not_of(" \t\n", at - 1);
  if (text.find_first_not_of(" \t\n") == std::string::npos) return "The file is empty.";
  if (at >= text.size()) return "It ends too early. Is it truncated?";
  if (text[at] == '`') return "Remove the ``` fences around it.";
  if ((text[at] == '}' || text[at] == ']') && before < at && text[before] == ',')
    return "Remove the comma before this bracket.";
  const std::string cause = json_cause(error);
  return "It has a " + cause.substr(cause.find(": ") + 2);
}

Json parse_strict_json(const std::string& text, const std::string& source,
                       const Json::parser_callback_t& watcher) {
  try {
    return at_location({source}, [&] {
      check_json_depth(text);
      return Json::parse(text, watcher, true, true);
    });
  } catch (const Json::parse_error& error) {
    throw InputError({source, line_at(text, error.byte - 1)},
                     "this is not valid JSON. " + cause_of(text, error.byte - 1, error));
  } catch (const Json::out_of_range&) {
    throw InputError(Location{source}, "it holds a number that is too large to read.");
  }
}

}  // namespace

Json parse_json(const std::string& text, const std::string& source,
                const Json::parser_callback_t& watcher) {
  // A trace may be too large to copy for nothing.
  if (text.find("Infinity") == std::string::npos && text.find("NaN") == std::string::npos)
    return parse_strict_json(text, source, watcher);
  return parse_strict_json(quote_non_finite(text), source, watcher);
}

int line_at(const std::string& text, std::size_t offset) {
  return 1 + static_cast<int>(std::ranges::count(std::string_view(text).substr(0, offset), '\n'));
}

std::string json_cause(const Json::exception& error) {
  const std::string message = error.what();
  return excerpt(message.substr(message.find("] ") + 2), 200) + ".";
}

}  // namespace stepcast
