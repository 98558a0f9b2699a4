#include "tools/frameworks/shell/arithmetic.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "core/integers.h"
#include "tools/frameworks/shell/syntax.h"

namespace stepcast::shell {
namespace {

struct Operator {
  std::string_view sign;
  int precedence = 0;
};

/// A sign comes before any that it starts with.
constexpr std::array<Operator, 14> arithmetic_operators{{{"**", 6},
                                                         {"<<", 3},
                                                         {">>", 3},
                                                         {"<=", 2},
                                                         {">=", 2},
                                                         {"==", 1},
                                                         {"!=", 1},
                                                         {"*", 5},
                                                         {"/", 5},
                                                         {"%", 5},
                                                         {"+", 4},
                                                         {"-", 4},
                                                         {"<", 2},
                                                         {">", 2}}};
constexpr int unary_precedence = 7;

Number narrow(Int128 value) {
  const auto narrowed = static_cast<std::int64_t>(value);
  return narrowed == value ? Number(narrowed) : std::nullopt;
}

bool compare(std::string_view sign, Int128 a, Int128 b) {
  if (sign == "!=") return a != b;
  if (a == b) return sign.ends_with('=');
  return sign.starts_with(a < b ? '<' : '>');
}

Number apply(const Operator& op, Int128 a, Int128 b) {
  if (op.precedence <= 2) return compare(op.sign, a, b) ? 1 : 0;
  if (op.sign == "+") return narrow(a + b);
  if (op.sign == "-") return narrow(a - b);
  if (op.sign == "*") return narrow(a * b);
  if (op.precedence == 5) return b == 0 ? std::nullopt : narrow(op.sign == "/" ? a / b : a % b);
  if (b < 0 || b > 62) return std::nullopt;
  if (op.sign != "**") return narrow(op.sign == "<<" ? a << b : a >> b);
  Number power = 1;
  for (int i = 0; i < b && power; ++i) power = narrow(*power * a);
  return power;
}

struct Calculator {
  std::string rest;
  const std::function<Number(const std::string&)>& variable;
  std::size_t at = 0;

  bool accept(std::string_view sign) {
    if (rest.compare(at, sign.size(), sign) != 0) return false;
    at += sign.size();
    return true;
  }

  Number operand(int depth) {
    if (depth > max_nesting) return std::nullopt;
    if (accept("(")) {
      const Number inner = expression(0, depth + 1);
      return accept(")") ? inner : std::nullopt;
    }
    if (accept("-")) {
      const Number inner = expression(unary_precedence, depth + 1);
      return inner ? narrow(-Int128{*inner}) : std::nullopt;
    }
    const std::size_t name = name_length(std::string_view(rest).substr(at));
    const std::string word =
        rest.substr(at, name > 0 ? name : rest.find_first_not_of("0123456789", at) - at);
    at += word.size();
    if (name > 0) return variable(word);
    // A leading zero makes it octal.
    return word.size() > 1 && word[0] == '0' ? std::nullopt : to_number(word);
  }

  Number expression(int min_precedence, int depth) {
    Number left = operand(depth);
    while (left) {
      const auto* op = std::ranges::find_if(arithmetic_operators, [&](const Operator& each) {
        return rest.compare(at, each.sign.size(), each.sign) == 0;
      });
      if (op == arithmetic_operators.end() || op->precedence < min_precedence) break;
      at += op->sign.size();
      const Number right = expression(op->precedence + (op->sign == "**" ? 0 : 1), depth + 1);
      left = right ? apply(*op, *left, *right) : std::nullopt;
    }
    return left;
  }
};

}  // namespace

Number calculate(std::string_view expression,
                 const std::function<Number(const std::string&)>& variable) {
  Calculator calculator{std::string(expression), variable};
  std::erase_if(calculator.rest, [](unsigned char c) { return std::isspace(c) != 0; });
  const Number result = calculator.expression(0, 0);
  return calculator.at == calculator.rest.size() ? result : std::nullopt;
}

Number to_number(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? Number(value) : std::nullopt;
}

std::size_t name_length(std::string_view text) {
  if (text.empty() || std::isdigit(static_cast<unsigned char>(text[0])) != 0) return 0;
  return std::ranges::find_if(text,
                              [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; }) -
         text.begin();
}

}  // namespace stepcast::shell
