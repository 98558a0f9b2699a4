#include "tools/frameworks/shell/expansion.h"

#include <fnmatch.h>
#include <algorithm>
#include <cctype>

#include "core/error.h"
#include "core/plain_text.h"
#include "core/text.h"
#include "tools/frameworks/shell/parameters.h"
#include "tools/frameworks/shell/script_files.h"

namespace stepcast::shell {
namespace {

/// The length of a name, or of a parameter such as the 1 of `$1` or the @ of `$@`.
std::size_t parameter_length(std::string_view text) {
  if (text.find_first_of("0123456789@*#?$!") == 0) return 1;
  return name_length(text);
}

class Expander {
 public:
  Expander(Variables& variables, int line) : variables_(variables), line_(line) {}

  Text word(std::string_view raw, bool in_quotes, bool split) {
    Text text;
    for (std::size_t at = 0; at < raw.size();) {
      std::size_t end = skip_unit(raw, at, in_quotes);
      if (raw[at] == '$' && end == at + 1) end += parameter_length(raw.substr(end));
      const std::string_view part = raw.substr(at, end - at);
      const int line = line_;
      Text value = unit(part, in_quotes);
      if (split && !in_quotes && part[0] == '$') {
        for (Character& character : value) {
          if (std::isspace(static_cast<unsigned char>(character.c)) != 0) character.c = word_break;
        }
      }
      append(text, value);
      line_ = line + static_cast<int>(std::ranges::count(part, '\n'));
      at = end;
    }
    return text;
  }

  Text arithmetic(std::string_view raw) {
    const Text text = word(raw, false, false);
    Uncertainty uncertainty = uncertainty_of(text);
    const Number result = calculate(spelling(text), [&](const std::string& name) {
      const Text value = variable(name);
      if (uncertainty == nullptr) uncertainty = uncertainty_of(value);
      return to_number(trimmed(spelling(value)));
    });
    if (uncertainty != nullptr) return unknown_text(*uncertainty, line_);
    return result ? known_text(std::to_string(*result), line_) : unreadable(raw);
  }

 private:
  [[nodiscard]] Text unreadable(std::string_view raw) const {
    return unknown_text(excerpt(std::string(raw), 40) + " is known only by running the script",
                        line_);
  }

  [[nodiscard]] Text variable(const std::string& name) const {
    const auto found = variables_.find(name);
    if (found != variables_.end()) return found->second;
    if (is_parameter(name) && parameters_of(variables_)) return {};
    return unknown_text("$" + name + " is not set in the script", line_);
  }

  /// Of `$( )`, only what finds a folder is worked out.
  Text substitution(std::string_view raw) {
    const std::string_view inside = raw.substr(raw[0] == '`' ? 1 : 2);
    std::vector<Token> tokens;
    try {
      tokens = tokenize(inside.substr(0, inside.size() - 1), "", true);
    } catch (const InputError&) {
      return unreadable(raw);
    }
    if (tokens.empty() || !is_path_command(tokens[0].text)) return unreadable(raw);
    std::vector<std::string> words;
    for (const Token& token : tokens) {
      const auto text = certain(word(token.text, false, false));
      if (!text) return unreadable(raw);
      words.push_back(*text);
    }
    const std::optional<std::string> folder = certain(variable("PWD"));
    const auto path = folder ? path_command(words, *folder) : std::nullopt;
    return path ? known_text(*path, line_) : unreadable(raw);
  }

  /// `${NAME#pattern}` and `${NAME%pattern}`. A doubled sign removes the longest match.
  Text without_affix(const std::string& name, std::string_view edit, std::string_view raw) {
    const bool is_longest = edit.size() > 1 && edit[1] == edit[0];
    const auto pattern = certain(word(edit.substr(is_longest ? 2 : 1), false, false));
    const Text value = variable(name);
    constexpr std::size_t longest_value = 1024;
    if (uncertainty_of(value) != nullptr) return unknown_text(*uncertainty_of(value), line_);
    if (!pattern || value.size() > longest_value || name == "@" || name == "*")
      return unreadable(raw);
    const std::string text = spelling(value);
    for (std::size_t step = 0; step <= text.size(); ++step) {
      const std::size_t size = is_longest ? text.size() - step : step;
      const std::size_t cut = edit[0] == '#' ? size : text.size() - size;
      const std::string head = text.substr(0, cut);
      const std::string tail = text.substr(cut);
      if (fnmatch(pattern->c_str(), (edit[0] == '#' ? head : tail).c_str(), 0) == 0)
        return known_text(edit[0] == '#' ? tail : head, line_);
    }
    return known_text(text, line_);
  }

  /// `${@:N}`.
  Text parameters_from(std::string_view place, std::string_view raw) {
    const Number first = to_number(place);
    const std::optional<std::vector<Text>> all = parameters_of(variables_);
    if (!all || !first || *first < 1) return unreadable(raw);
    Text text;
    for (std::int64_t each = *first; each <= std::ssize(*all); ++each) {
      if (each > *first) text.push_back({word_break});
      append(text, (*all)[each - 1]);
    }
    return text;
  }

  Text unit(std::string_view raw, bool in_quotes) {
    if (raw.size() == 1) return known_text(raw, line_);
    if (raw == "\\\n") return {};
    if (raw[0] == '\\') {
      const bool stays = in_quotes && raw.find_first_of("$`\"\\", 1) == std::string_view::npos;
      return known_text(raw.substr(stays ? 0 : 1), line_);
    }
    if (raw[0] == '\'') return known_text(raw.substr(1, raw.size() - 2), line_);
    if (raw[0] == '"') return word(raw.substr(1, raw.size() - 2), true, false);
    if (raw.starts_with("$((") && raw.ends_with("))"))
      return arithmetic(raw.substr(3, raw.size() - 5));
    if (raw[0] == '`' || raw[1] == '(') return substitution(raw);
    if (raw[1] == '{') return braces(raw, in_quotes);
    return variable(std::string(raw.substr(1)));
  }

  Text braces(std::string_view raw, bool in_quotes) {
    std::string_view rest = raw.substr(2, raw.size() - 3);
    const std::size_t digits = std::min(rest.find_first_not_of("0123456789"), rest.size());
    const std::string name(rest.substr(0, std::max(digits, parameter_length(rest))));
    rest.remove_prefix(name.size());
    if (rest.starts_with("[@]") || rest.starts_with("[*]")) rest.remove_prefix(3);
    if (rest.empty()) return variable(name);
    if (rest.starts_with('[') && rest.ends_with(']')) return element(name, rest, raw);
    if (name != "#" && rest.find_first_of("#%") == 0) return without_affix(name, rest, raw);
    if (name == "@" && rest.starts_with(':') && rest.find_first_of("0123456789") == 1)
      return parameters_from(rest.substr(1), raw);
    return with_default(name, rest, raw, in_quotes);
  }

  Text with_default(const std::string& name, std::string_view rest, std::string_view raw,
                    bool in_quotes) {
    const bool empty_counts_as_unset = rest.starts_with(':');
    if (empty_counts_as_unset) rest.remove_prefix(1);
    if (rest.find_first_of("-=+?") != 0) return unreadable(raw);
    Text value = variable(name);
    const bool is_set = variables_.contains(name) && !(empty_counts_as_unset && value.empty());
    if (!variables_.contains(name) && !is_parameter(name) && variables_.contains(any_variable))
      return variables_.at(any_variable);
    if (rest[0] == '?' || (is_set && rest[0] != '+')) return value;
    // Inside double quotes, a default's own double quotes are still removed.
    Text other = word(rest.substr(1), in_quotes && !rest.substr(1).starts_with('"'), false);
    if (rest[0] == '=') variables_[name] = other;
    if (rest[0] != '+') return other;
    if (const Uncertainty uncertainty = uncertainty_of(value); uncertainty != nullptr)
      return join_branches(other, {}, uncertainty);
    return is_set ? other : Text();
  }

  Text element(const std::string& name, std::string_view subscript, std::string_view raw) {
    const Text array = variable(name);
    const Number index = to_number(spelling(arithmetic(subscript.substr(1, subscript.size() - 2))));
    const std::vector<Text> elements = fields(array, false);
    if (!certain(array) || !index || *index < 0 || *index >= std::ssize(elements))
      return unreadable(raw);
    return elements[*index];
  }

  Variables& variables_;
  int line_;
};

}  // namespace

Text expand(const Token& word, Variables& variables, bool split) {
  return Expander(variables, word.line).word(word.text, false, split);
}

Text expand_words(std::span<const Token> words, Variables& variables) {
  Text text;
  for (const Token& word : words) {
    append(text, expand(word, variables, true));
    text.push_back({word_break});
  }
  return text;
}

Text expand_arithmetic(const Token& expression, Variables& variables) {
  return Expander(variables, expression.line).arithmetic(expression.text);
}

}  // namespace stepcast::shell
