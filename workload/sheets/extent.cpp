#include "workload/sheets/extent.h"

#include <fmt/format.h>

#include <cctype>
#include <charconv>
#include <numeric>

#include "core/error.h"
#include "core/integers.h"
#include "core/plain_text.h"
#include "core/suggestion.h"

namespace stepcast {
namespace {

constexpr int max_depth = 64;
constexpr std::size_t max_length = 4096;

Extent reduced(Extent extent) {
  if (extent.numerator == INT64_MIN || extent.denominator == INT64_MIN) throw_overflow();
  const std::int64_t common =
      std::gcd(extent.numerator, extent.denominator) * (extent.denominator < 0 ? -1 : 1);
  extent.numerator /= common;
  extent.denominator /= common;
  return extent;
}

std::string or_one(const std::string& name) { return name.empty() ? "1" : name; }

/// In parentheses, if it holds one of the `operators`.
std::string grouped(const std::string& name, const char* operators) {
  return name.find_first_of(operators) == std::string::npos ? name : "(" + name + ")";
}

Extent operator/(const Extent& a, Extent b) {
  if (b.numerator == 0) throw InputError("which divides by 0.");
  std::swap(b.numerator, b.denominator);
  for (int& power : b.powers) power = -power;
  Extent quotient = a * b;
  quotient.name =
      b.name.empty() ? a.name : grouped(or_one(a.name), "+-") + "/" + grouped(b.name, "+-*/");
  return quotient;
}

Extent operator-(const Extent& a, Extent b) {
  b.numerator = -b.numerator;
  Extent difference = a + b;
  difference.name = or_one(a.name) + "-" + grouped(or_one(b.name), "+-");
  return difference;
}

bool is_digit(char character) { return std::isdigit(static_cast<unsigned char>(character)) != 0; }
bool is_word(char character) {
  return std::isalnum(static_cast<unsigned char>(character)) != 0 || character == '_';
}

class Parser {
 public:
  Parser(std::string_view text, const Symbols& symbols) : rest_(text), symbols_(symbols) {}

  std::vector<Extent> list() {
    std::vector<Extent> all{sum(0)};
    while (take(',')) all.push_back(sum(0));
    if (!rest_.empty()) throw unexpected("an operator or a comma");
    return all;
  }

 private:
  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
  }
  bool take(char sign) {
    skip_spaces();
    if (!rest_.starts_with(sign)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  [[nodiscard]] InputError unexpected(std::string_view wanted) const {
    if (rest_.empty()) return InputError(fmt::format("which lacks {} at its end.", wanted));
    return InputError(
        fmt::format("which lacks {} before '{}'.", wanted, excerpt(std::string(rest_))));
  }

  Extent sum(int depth) {
    Extent total = product(depth);
    while (true) {
      if (take('+')) {
        total = total + product(depth);
      } else if (take('-')) {
        total = total - product(depth);
      } else {
        return total;
      }
    }
  }

  Extent product(int depth) {
    Extent total = factor(depth);
    while (true) {
      if (take('*')) {
        total = total * factor(depth);
      } else if (take('/')) {
        total = total / factor(depth);
      } else {
        return total;
      }
    }
  }

  Extent factor(int depth) {
    if (depth > max_depth) throw InputError("which nests too deeply.");
    if (take('-')) return Extent{"-1", -1} * factor(depth + 1);
    if (take('(')) {
      Extent inner = sum(depth + 1);
      if (!take(')')) throw unexpected("a closing parenthesis");
      return inner;
    }
    if (rest_.empty() || !is_word(rest_.front())) throw unexpected("a number or a symbol");
    return is_digit(rest_.front()) ? number() : symbol();
  }

  Extent number() {
    Extent value{.numerator = 0};
    for (bool fraction = false; !rest_.empty(); rest_.remove_prefix(1)) {
      const char character = rest_.front();
      if (is_digit(character)) {
        value.numerator = checked_add(checked_multiply(value.numerator, 10), character - '0');
        if (fraction) value.denominator = checked_multiply(value.denominator, 10);
      } else if (character == '.' && !fraction) {
        fraction = true;
      } else {
        break;
      }
      value.name += character;
    }
    value = with_exponent(reduced(value));
    if (value.numerator == value.denominator) value.name.clear();
    return value;
  }

  /// Spreadsheets may save 1 as 1E+00.
  Extent with_exponent(Extent value) {
    if (rest_.size() < 3 || (rest_[0] != 'E' && rest_[0] != 'e')) return value;
    const bool is_negative = rest_[1] == '-';
    const char* first = rest_.data() + (is_negative || rest_[1] == '+' ? 2 : 1);
    unsigned exponent = 0;
    const auto [end, failure] = std::from_chars(first, rest_.data() + rest_.size(), exponent);
    if (failure != std::errc()) return value;
    value.name.append(rest_.substr(0, end - rest_.data()));
    rest_.remove_prefix(end - rest_.data());
    std::int64_t& scaled = is_negative ? value.denominator : value.numerator;
    for (; exponent > 0 && scaled != 0; --exponent) scaled = checked_multiply(scaled, 10);
    return reduced(value);
  }

  Extent symbol() {
    std::string name;
    for (; !rest_.empty() && is_word(rest_.front()); rest_.remove_prefix(1)) name += rest_.front();
    if (const auto known = symbols_.find(name); known != symbols_.end()) return known->second;
    std::vector<std::string> names;
    for (const auto& entry : symbols_) names.push_back(entry.first);
    throw InputError(
        fmt::format("but the symbol {} has no value.{} Correct it, or give it "
                    "one in the config, as under model.symbols.",
                    excerpt(name), did_you_mean(name, names)));
  }

  std::string_view rest_;
  const Symbols& symbols_;
};

}  // namespace

std::string Extent::text() const {
  std::string whole = powers == Extent().powers ? or_one(name) : grouped(or_one(name), "+-");
  for (int axis = 0; axis < length(powers); ++axis) {
    for (int count = 0; count < std::abs(powers.at(axis)); ++count)
      whole.append(powers.at(axis) < 0 ? "/" : "*").append(sheet_axes.at(axis));
  }
  return whole;
}

std::string Extent::size_text() const {
  const std::string size =
      denominator == 1 ? std::to_string(numerator) : fmt::format("{}/{}", numerator, denominator);
  return or_one(name) == size ? size : fmt::format("{} ({})", or_one(name), size);
}

Extent operator*(const Extent& a, const Extent& b) {
  Extent product{a.name + b.name, checked_multiply(a.numerator, b.numerator),
                 checked_multiply(a.denominator, b.denominator)};
  if (!a.name.empty() && !b.name.empty())
    product.name = grouped(a.name, "+-") + "*" + grouped(b.name, "+-");
  for (int axis = 0; axis < length(a.powers); ++axis)
    product.powers.at(axis) = a.powers.at(axis) + b.powers.at(axis);
  return reduced(product);
}

Extent operator+(const Extent& a, const Extent& b) {
  if (a.powers != b.powers) {
    throw InputError(
        fmt::format("which adds {} and {}, although other axes split them.", a.text(), b.text()));
  }
  return reduced({or_one(a.name) + "+" + or_one(b.name),
                  checked_add(checked_multiply(a.numerator, b.denominator),
                              checked_multiply(b.numerator, a.denominator)),
                  checked_multiply(a.denominator, b.denominator), a.powers});
}

std::vector<Extent> evaluate_list(std::string_view text, const Symbols& symbols) {
  if (text.size() > max_length)
    throw InputError(fmt::format("which is longer than {} characters.", max_length));
  return Parser(text, symbols).list();
}

Extent evaluate(std::string_view text, const Symbols& symbols) {
  const std::vector<Extent> all = evaluate_list(text, symbols);
  if (all.size() > 1) throw InputError("which is a list, where one expression belongs.");
  return all.front();
}

}  // namespace stepcast
