#pragma once

// The expressions of a sheet's shapes. Sizes are numbers from the start, and only the axes stay
// symbols: with Seq = 256, `(Seq/cp)/tp` is 256 x sp^-1 x tp^-1, a dimension of 256 split twice.

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace stepcast {

/// Where several split one dimension, the first is the most significant.
inline constexpr std::array sheet_axes{"dp", "sp", "tp", "ep"};

struct Extent {
  /// The expression without its axes. Empty for 1.
  std::string name;
  /// In lowest terms, with a positive denominator.
  std::int64_t numerator = 1;
  std::int64_t denominator = 1;
  /// Of each of the `sheet_axes`.
  std::array<int, sheet_axes.size()> powers{};

  [[nodiscard]] bool same_size(const Extent& other) const {
    return numerator == other.numerator && denominator == other.denominator;
  }
  /// "Seq/sp/tp".
  [[nodiscard]] std::string text() const;
  /// "Seq (256)".
  [[nodiscard]] std::string size_text() const;
};

Extent operator*(const Extent& a, const Extent& b);
/// Throws an InputError unless the same axes split both.
Extent operator+(const Extent& a, const Extent& b);

using Symbols = std::map<std::string, Extent, std::less<>>;

/// Comma-separated expressions of numbers, symbols, + - * / and parentheses. Throws an InputError,
/// without a place, whose text goes on from "CELL is '...', ".
std::vector<Extent> evaluate_list(std::string_view text, const Symbols& symbols);
/// The same for exactly one.
Extent evaluate(std::string_view text, const Symbols& symbols);

}  // namespace stepcast
