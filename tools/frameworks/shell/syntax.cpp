#include "tools/frameworks/shell/syntax.h"

#include <algorithm>

#include "core/error.h"
#include "core/lists.h"
#include "core/plain_text.h"

namespace stepcast::shell {
namespace {

using Kind = Node::Kind;

class Parser {
 public:
  Parser(std::vector<Token> tokens, const std::string& source)
      : tokens_(std::move(tokens)), source_(source) {
    tokens_.push_back({"", tokens_.empty() ? 1 : tokens_.back().line, true});
  }

  Node script() {
    Node node = sequence();
    if (!sees({""})) throw mistake("a command");
    return node;
  }

 private:
  [[nodiscard]] const Token& next() const { return tokens_[at_]; }
  [[nodiscard]] bool sees(std::initializer_list<std::string_view> texts) const {
    return contains(texts, next().text);
  }

  [[nodiscard]] InputError mistake(const std::string& wanted) const {
    std::string found = "'" + excerpt(next().text) + "'";
    if (sees({"", "\n"})) found = sees({""}) ? "the end of the file" : "the end of the line";
    return {{source_, next().line},
            "read as a shell script, this needs " + wanted + ", but has " + found + "."};
  }

  Token take() { return sees({""}) ? next() : tokens_[at_++]; }

  bool accept(std::string_view text) {
    if (next().text != text) return false;
    take();
    return true;
  }

  void expect(const std::string& text) {
    if (!accept(text)) throw mistake("'" + text + "'");
  }

  Token word() {
    if (next().is_operator) throw mistake("a word");
    return take();
  }

  void skip_separators() {
    while (sees({"\n", ";", "&"})) take();
  }

  Node sequence() {
    Node node{Kind::sequence, next().line};
    skip_separators();
    while (!sees({"", "then", "elif", "else", "fi", "do", "done", "esac", ";;", "}", ")"})) {
      node.parts.push_back(chain());
      skip_separators();
    }
    return node;
  }

  Node chain() {
    Node node{Kind::chain, next().line, {}, {command()}};
    while (sees({"&&", "||", "|"})) {
      node.words.push_back(take());
      skip_separators();
      node.parts.push_back(command());
    }
    return node;
  }

  Node command() {
    if (++depth_ > max_nesting) throw mistake("fewer nested blocks");
    Node node = block_or_command();
    --depth_;
    return node;
  }

  Node block_or_command() {
    const int line = next().line;
    if (accept("!")) return {Kind::negation, line, {}, {command()}};
    if (accept("if")) return branch(line);
    if (accept("case")) return selection(line);
    if (sees({"for", "while", "until"})) return loop(line);
    if (sees({"{", "("})) {
      const std::string closing = take().text == "{" ? "}" : ")";
      Node body = sequence();
      expect(closing);
      return closing == "}" ? body : Node{Kind::subshell, line, {}, {body}};
    }
    const bool is_function = accept("function");
    const Token first = word();
    if (is_function || (sees({"("}) && !first.text.ends_with('='))) {
      if (accept("(")) expect(")");
      skip_separators();
      return {Kind::function, line, {first}, {command()}};
    }
    return simple_command(first);
  }

  Node simple_command(const Token& first) {
    Node node{Kind::command, first.line, {first}};
    if (first.text == "[[") take_through("]]", node);
    while (!next().is_operator || (sees({"("}) && node.words.back().text.ends_with('='))) {
      if (sees({"("})) {
        take_through(")", node);
      } else {
        node.words.push_back(take());
      }
    }
    return node;
  }

  void take_through(const std::string& closing, Node& node) {
    while (!sees({closing, ""})) {
      if (!accept("\n")) node.words.push_back(take());
    }
    node.words.push_back(next());
    expect(closing);
  }

  Node branch(int line) {
    Node node{Kind::branch, line};
    do {
      node.parts.push_back(sequence());
      expect("then");
      node.parts.push_back(sequence());
    } while (accept("elif"));
    node.parts.push_back(accept("else") ? sequence() : Node());
    expect("fi");
    return node;
  }

  Node selection(int line) {
    Node node{Kind::selection, line, {word()}};
    skip_separators();
    expect("in");
    for (skip_separators(); !accept("esac"); skip_separators()) {
      accept("(");
      std::vector<Token> patterns{word()};
      while (accept("|")) patterns.push_back(word());
      expect(")");
      node.parts.push_back(sequence());
      node.parts.back().words = std::move(patterns);
      if (!sees({"esac"})) expect(";;");
    }
    return node;
  }

  Node loop(int line) {
    Node node{Kind::loop, line};
    const std::string keyword = take().text;
    Node condition;
    if (keyword == "for") {
      while (!next().is_operator && !sees({"do"})) node.words.push_back(take());
      skip_separators();
    } else {
      condition = sequence();
    }
    expect("do");
    node.parts.push_back(sequence());
    if (keyword == "while") node.parts.push_back(condition);
    if (keyword == "until") node.parts.push_back({Kind::negation, line, {}, {condition}});
    expect("done");
    return node;
  }

  std::vector<Token> tokens_;
  const std::string& source_;
  std::size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace

Node parse(std::string_view text, const std::string& source) {
  return Parser(tokenize(text, source, true), source).script();
}

}  // namespace stepcast::shell
