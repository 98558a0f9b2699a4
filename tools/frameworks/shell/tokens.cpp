#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "tools/frameworks/shell/syntax.h"

namespace stepcast::shell {
namespace {

bool is_among(char c, std::string_view characters) {
  return characters.find(c) != std::string_view::npos;
}

std::size_t skip_to(char closing, std::string_view text, std::size_t open, int depth) {
  if (depth > max_nesting) throw InputError("quotes and brackets are nested too deeply.");
  std::size_t at = open + 1;
  while (at < text.size() && text[at] != closing) {
    if (closing == '\'' || (closing == '`' && text[at] != '\\')) {
      ++at;
    } else if (closing == ')' && text[at] == '(') {
      at = skip_to(')', text, at, depth + 1);
    } else {
      at = skip_unit(text, at, closing == '"', depth + 1);
    }
  }
  if (at < text.size()) return at + 1;
  throw InputError(std::string("a ") + text[open] +
                   " in the word that starts here is never closed.");
}

class Tokenizer {
 public:
  Tokenizer(std::string_view text, bool operators) : text_(text), operators_(operators) {}

  [[nodiscard]] int line() const { return line_; }

  std::vector<Token> read() {
    while (at_ < text_.size()) read_next();
    return std::move(tokens_);
  }

 private:
  [[nodiscard]] bool sees(std::string_view start) const {
    return text_.substr(at_).starts_with(start);
  }

  std::string take_until(std::size_t end) {
    const std::string_view taken = text_.substr(at_, end - at_);
    line_ += static_cast<int>(std::ranges::count(taken, '\n'));
    at_ += taken.size();
    return std::string(taken);
  }

  void add(std::size_t end, bool is_operator) {
    const int line = line_;
    tokens_.push_back({take_until(end), line, is_operator});
  }

  [[nodiscard]] std::size_t word_end() const {
    std::size_t end = at_;
    while (end < text_.size() && !is_among(text_[end], operators_ ? " \t\n;&|()<>" : " \t\n")) {
      end = skip_unit(text_, end);
    }
    return end;
  }

  void read_next() {
    if (sees(" ") || sees("\t") || (sees("\n") && !operators_)) {
      take_until(at_ + 1);
    } else if (sees("\\\n")) {
      take_until(at_ + 2);
    } else if (sees("#")) {
      take_until(text_.find('\n', at_));
    } else if (!operators_ || !is_among(text_[at_], "\n;&|()<>")) {
      read_word();
    } else {
      read_operator();
    }
  }

  void read_word() {
    add(word_end(), false);
    const std::string& word = tokens_.back().text;
    if (word == "[[" || word == "]]") in_test_ = word == "[[";
    // The number in 2>&1 belongs to the redirection.
    const bool is_stream = word.size() == 1 && is_digits(word);
    if (is_stream && !in_test_ && (sees(">") || sees("<"))) tokens_.pop_back();
  }

  void read_operator() {
    if (sees("((") && !in_test_) return add(skip_to(')', text_, at_, 0), false);
    if (sees("<(") || sees(">(")) return add(skip_to(')', text_, at_ + 1, 0), false);
    if (!in_test_ && (sees("<") || sees(">") || sees("&>"))) return skip_redirection();
    if (sees("|&")) {
      add(at_ + 1, true);
      ++at_;
      return;
    }
    add(at_ + (sees("&&") || sees("||") || sees(";;") ? 2 : 1), true);
    if (tokens_.back().text != "\n") return;
    for (const std::string& last_line : documents_) skip_document(last_line);
    documents_.clear();
  }

  void skip_redirection() {
    const std::string arrow = take_until(text_.find_first_not_of("<>&|-", at_));
    take_until(text_.find_first_not_of(" \t", at_));
    if (sees("(")) {
      take_until(skip_to(')', text_, at_, 0));
    } else if (!arrow.ends_with("&-")) {
      std::string target = take_until(word_end());
      std::erase_if(target, [](char c) { return is_among(c, "'\"\\"); });
      if (arrow == "<<" || arrow == "<<-") documents_.push_back(target);
    }
  }

  void skip_document(const std::string& last_line) {
    while (at_ < text_.size()) {
      const std::size_t end = std::min(text_.find('\n', at_), text_.size());
      if (trimmed(take_until(end + 1)) == last_line) return;
    }
  }

  std::string_view text_;
  bool operators_;
  std::size_t at_ = 0;
  int line_ = 1;
  bool in_test_ = false;
  /// The last lines of the here-documents that start after this line.
  std::vector<std::string> documents_;
  std::vector<Token> tokens_;
};

}  // namespace

std::size_t skip_unit(std::string_view text, std::size_t at, bool in_quotes, int depth) {
  const char first = text[at];
  if (first == '\\') return std::min(at + 2, text.size());
  if (first == '`' || (!in_quotes && is_among(first, "'\"")))
    return skip_to(first, text, at, depth);
  if (text.substr(at, 2) == "$(") return skip_to(')', text, at + 1, depth);
  if (text.substr(at, 2) == "${") return skip_to('}', text, at + 1, depth);
  return at + 1;
}

std::vector<Token> tokenize(std::string_view text, const std::string& source, bool operators) {
  Tokenizer tokenizer(text, operators);
  try {
    return tokenizer.read();
  } catch (const InputError& error) {
    throw error.placed_at({source, tokenizer.line()});
  }
}

}  // namespace stepcast::shell
