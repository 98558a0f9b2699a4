#pragma once

// The grammar of a shell script, as far as launch scripts use it. Words keep their quotes.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stepcast::shell {

/// Bounds every recursion over a script.
inline constexpr int max_nesting = 64;

struct Token {
  std::string text;
  int line = 0;
  bool is_operator = false;
};

/// The offset just past the quotation, escape or `$` form that starts at `at`, or else `at` + 1.
/// Throws an InputError if it is never closed.
std::size_t skip_unit(std::string_view text, std::size_t at, bool in_quotes = false, int depth = 0);

/// Leaves out comments, redirections and here-documents. Without `operators`, only blanks end a
/// word.
std::vector<Token> tokenize(std::string_view text, const std::string& source, bool operators);

struct Node {
  enum class Kind : std::uint8_t {
    /// `words`, where an array's elements stand between the operators ( and ).
    command,
    /// `parts`, in turn.
    sequence,
    /// `parts[0]`, whose variables don't outlive it.
    subshell,
    /// `parts` joined by the operators in `words`: &&, || or |.
    chain,
    /// ! `parts[0]`.
    negation,
    /// if `parts[0]`, then `parts[1]`, else `parts[2]`. An elif's condition and body come before
    /// the last part.
    branch,
    /// case `words[0]`. Each part is a sequence, whose `words` are its patterns.
    selection,
    /// `parts[0]` is the body. A for loop's `words` are its variable, `in` and the items. A while
    /// or
    /// until loop goes on as long as `parts[1]` holds.
    loop,
    /// `words[0]` is the name, and `parts[0]` the body.
    function,
  };

  Kind kind = Kind::sequence;
  int line = 0;
  std::vector<Token> words;
  std::vector<Node> parts;
};

/// Throws an InputError, with the line, at the first mistake.
Node parse(std::string_view text, const std::string& source);

}  // namespace stepcast::shell
