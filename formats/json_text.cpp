#include "formats/json_text.h"

#include <algorithm>
#include <tuple>

#include "core/error.h"
#include "core/plain_text.h"

namespace stepcast {
namespace {

using Json = nlohmann::json;

/// `at` is the byte that the parser rejected.
std::string syntax_error_cause(const std::string& text, std::size_t at,
                               const Json::parse_error& error) {
  const std::size_t before = text.find_last_not_of(" \t\n", at - 1);
  if (text.find_first_not_of(" \t\n") == std::string::npos) return "The file is empty.";
  if (at >= text.size()) return "It ends too early. Is it truncated?";
  if (text[at] == '`') return "Remove the ``` fences around it.";
  if ((text[at] == '}' || text[at] == ']') && before < at && text[before] == ',')
    return "Remove the comma before this bracket.";
  const std::string cause = json_cause(error);
  return "It has a " + cause.substr(cause.find(": ") + 2);
}

/// Puts quotes around each `Infinity`, `-Infinity` and `NaN` outside strings and comments.
std::string quote_non_finite(std::string_view text) {
  std::string quoted;
  std::size_t copied = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      for (++at; at < text.size() && text[at] != '"';) at += text[at] == '\\' ? 2 : 1;
    } else if (text[at] == '/') {
      const std::string_view end = text.substr(at).starts_with("/*") ? "*/" : "\n";
      at = std::min(text.find(end, at + 2), text.size()) + end.size() - 1;
    }
    for (const std::string_view word : {"-Infinity", "Infinity", "NaN"}) {
      if (at < copied || at >= text.size() || !text.substr(at).starts_with(word)) continue;
      quoted.append(text.substr(copied, at - copied)).append("\"").append(word).append("\"");
      copied = at + word.size();
    }
  }
  return quoted.append(text.substr(copied));
}

Json parse_strict_json(const std::string& text, const std::string& source,
                       const Json::parser_callback_t& callback) {
  try {
    return at_location({source}, [&] {
      check_json_depth(text);
      return Json::parse(text, callback, true, true);
    });
  } catch (const Json::parse_error& error) {
    throw InputError({source, line_at(text, error.byte - 1)},
                     "this is not valid JSON. " + syntax_error_cause(text, error.byte - 1, error));
  } catch (const Json::out_of_range&) {
    throw InputError(Location{source}, "it holds a number that is too large to read.");
  }
}

}  // namespace

Json parse_json(const std::string& text, const std::string& source,
                const Json::parser_callback_t& callback) {
  // A trace may be huge, so it is copied only if necessary.
  if (text.find("Infinity") == std::string::npos && text.find("NaN") == std::string::npos)
    return parse_strict_json(text, source, callback);
  return parse_strict_json(quote_non_finite(text), source, callback);
}

void check_json_depth(std::string_view text) {
  // The callback discards every value, which keeps the pass linear in time and small in memory.
  const auto check = [](int depth, Json::parse_event_t event, const Json& /*value*/) {
    using enum Json::parse_event_t;
    if (depth >= 64 && (event == object_start || event == array_start))
      throw InputError("its brackets are nested too deeply. The limit is 64 levels.");
    return false;
  };
  std::ignore = Json::parse(text, check, false, true);
}

std::string json_cause(const Json::exception& error) {
  const std::string message = error.what();
  return excerpt(message.substr(message.find("] ") + 2), 200) + ".";
}

}  // namespace stepcast
