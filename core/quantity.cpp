#include "core/quantity.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <optional>

#include "core/error.h"
#include "core/plain_text.h"
#include "core/text.h"

namespace stepcast {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

struct NumberWithUnit {
  double number;
  std::string unit;
};

/// Spells out each thing that the commas may mean.
InputError comma_error(std::string_view text) {
  const std::size_t comma = text.find(',');
  const std::string_view after = text.substr(comma + 1);
  std::string whole = excerpt(trimmed(text));
  std::string decimal = whole;
  std::erase(whole, ',');
  std::ranges::replace(decimal, ',', '.');
  if (std::min(after.find_first_not_of("0123456789"), after.size()) != 3)
    return InputError(fmt::format("which has a comma. If that marks decimals, write {}.", decimal));
  if (after.starts_with("000") || after.find_first_of(",.") != std::string_view::npos)
    return InputError(fmt::format("which has a comma. If that marks thousands, write {}.", whole));
  return InputError(
      fmt::format("whose comma could mark thousands or decimals. Write {} or {}.", whole, decimal));
}

NumberWithUnit split_off_unit(std::string_view text) {
  constexpr std::array<std::string_view, 6> currencies{"$", "€", "£", "¥", "USD", "EUR"};
  for (const std::string_view currency : currencies) {
    if (text.starts_with(currency) || text.ends_with(currency))
      throw InputError("which has a currency. Give only the amount.");
  }
  if (text.find(',') != std::string_view::npos) throw comma_error(text);
  std::string compact = trimmed(text);
  std::erase(compact, '_');
  if (compact.starts_with('+')) compact.erase(0, 1);
  double number = 0;
  const char* const end = compact.data() + compact.size();
  const auto [rest, error] = std::from_chars(compact.data(), end, number);
  if (error != std::errc() || !std::isfinite(number)) throw InputError("which is not a number.");
  return {number, rest == end ? "" : without_spaces({rest, end})};
}

std::optional<double> factor_of(std::string_view name, std::initializer_list<Unit> units) {
  const auto* const unit = std::ranges::find(units, name, &Unit::name);
  return unit == units.end() ? std::nullopt : std::optional(unit->factor);
}

/// The factor of a unit made of a prefix and one of `bases`.
std::optional<double> prefixed_factor(std::string_view unit, std::initializer_list<Unit> bases) {
  constexpr std::string_view prefixes = "kmgtp";
  constexpr std::array decimal{1e3, 1e6, 1e9, 1e12, 1e15};
  constexpr std::array binary{0x1p10, 0x1p20, 0x1p30, 0x1p40};
  for (const Unit& base : bases) {
    if (!unit.ends_with(base.name)) continue;
    const std::string prefix = lowercase(unit.substr(0, unit.size() - base.name.size()));
    if (prefix.empty()) return base.factor;
    const std::size_t power = prefixes.find(prefix.front());
    if (prefix.size() == 1 && power < decimal.size()) return decimal.at(power) * base.factor;
    if (prefix.substr(1) == "i" && power < binary.size()) return binary.at(power) * base.factor;
  }
  return std::nullopt;
}

double in_base_unit(const NumberWithUnit& parsed, std::optional<double> factor,
                    std::string_view examples) {
  if (parsed.unit.empty())
    throw InputError(fmt::format("which has no unit. Write it like {}.", examples));
  if (!factor) {
    throw InputError(fmt::format("whose unit '{}' is unknown here. Write it like {}.",
                                 excerpt(parsed.unit), examples));
  }
  return parsed.number * *factor;
}

std::int64_t to_integer(double value) {
  if (std::abs(value) >= 0x1p62) throw InputError("which is too large.");
  return checked_round(value);
}

}  // namespace

double parse_number(std::string_view text) {
  const NumberWithUnit parsed = split_off_unit(text);
  if (!parsed.unit.empty()) throw InputError("which is not a plain number.");
  return parsed.number;
}

std::int64_t parse_count(std::string_view text) {
  // A fast path: nearly all counts are plain digits, and a search parses 100,000.
  int plain = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), plain);
  if (rest == text.data() + text.size() && error == std::errc()) return plain;
  const NumberWithUnit parsed = split_off_unit(text);
  if (lowercase(parsed.unit) == "k") {
    throw InputError(
        fmt::format("but k means 1000 in a price and 1024 in a length. Write {} or {}.",
                    parsed.number * 1000, parsed.number * 1024));
  }
  const std::initializer_list<Unit> scales{
      {"", 1},    {"thousand", 1e3}, {"m", 1e6},       {"mn", 1e6}, {"million", 1e6},
      {"b", 1e9}, {"bn", 1e9},       {"billion", 1e9}, {"t", 1e12}, {"trillion", 1e12}};
  const std::optional<double> factor = factor_of(lowercase(parsed.unit), scales);
  const double value = parsed.number * factor.value_or(0);
  // A suffix's factor may leave a rounding error behind: 1.1 x 1e9.
  if (!factor || std::abs(value - std::round(value)) > std::abs(value) * 1e-15)
    throw InputError("which is not a whole number.");
  return to_integer(value);
}

Bytes parse_bytes(std::string_view text) {
  const NumberWithUnit parsed = split_off_unit(text);
  return Bytes(to_integer(
      in_base_unit(parsed, prefixed_factor(parsed.unit, {{"B", 1}}), "80 GiB or 500 MB")));
}

Bandwidth parse_bandwidth(std::string_view text) {
  const NumberWithUnit parsed = split_off_unit(text);
  // "gb/s" is typed for gigabits and for gigabytes alike; "gbps" always means bits.
  if (parsed.unit.size() == 4 && parsed.unit.ends_with("b/s") &&
      parsed.unit == lowercase(parsed.unit) && parsed.unit[0] != 'k') {
    throw InputError("which could mean bits or bytes. Write it like 400 Gb/s or 450 GB/s.");
  }
  const std::optional<double> factor = prefixed_factor(
      parsed.unit, {{"B/s", 1}, {"Bps", 1}, {"b/s", 0.125}, {"bps", 0.125}, {"bit/s", 0.125}});
  return {in_base_unit(parsed, factor, "400 Gb/s (bits) or 450 GB/s (bytes)")};
}

Duration parse_duration(std::string_view text) {
  const NumberWithUnit parsed = split_off_unit(text);
  if (parsed.number == 0 && parsed.unit.empty()) return {};  // Zero needs no unit.
  // The micro sign and the Greek letter look alike, and keyboards give either.
  const std::optional<double> factor = factor_of(
      lowercase(parsed.unit),
      {{"ps", 1}, {"ns", 1e3}, {"us", 1e6}, {"µs", 1e6}, {"μs", 1e6}, {"ms", 1e9}, {"s", 1e12}});
  return Duration(to_integer(in_base_unit(parsed, factor, "5 us or 1.5 ms")));
}

FlopRate parse_flop_rate(std::string_view text) {
  const NumberWithUnit parsed = split_off_unit(text);
  const std::optional<double> factor =
      prefixed_factor(lowercase(parsed.unit), {{"flop/s", 1}, {"flops/s", 1}, {"flops", 1}});
  return {in_base_unit(parsed, factor, "989 TFLOP/s")};
}

double parse_period(std::string_view text) {
  const NumberWithUnit parsed = split_off_unit(text);
  if (parsed.number == 0 && parsed.unit.empty()) return 0;
  std::string unit = lowercase(parsed.unit);
  if (unit.size() > 2 && unit.ends_with('s')) unit.pop_back();
  constexpr double hour = 3600;
  constexpr double day = 24 * hour;
  const std::initializer_list<Unit> units{{"s", 1},     {"sec", 1},        {"second", 1},
                                          {"min", 60},  {"minute", 60},    {"h", hour},
                                          {"hr", hour}, {"hour", hour},    {"d", day},
                                          {"day", day}, {"week", 7 * day}, {"year", 365.25 * day}};
  return in_base_unit(parsed, factor_of(unit, units), "30 s, 10 min, 50000 h or 30 days");
}

double parse_power(std::string_view text) {
  const NumberWithUnit parsed = split_off_unit(text);
  // Nothing here draws milliwatts, so whoever types 20mW means 20 MW.
  return in_base_unit(
      parsed, factor_of(lowercase(parsed.unit), {{"w", 1}, {"kw", 1e3}, {"mw", 1e6}, {"gw", 1e9}}),
      "700 W, 1.2 kW or 5 MW");
}

std::string pretty(Duration time) {
  const double seconds = in_seconds(time);
  if (seconds == 0) return "0 s";
  if (seconds >= 999.95) return fmt::format("{:.0f} s", seconds);
  for (const Unit& unit : {Unit{"s", 1}, Unit{"ms", 1e-3}, Unit{"us", 1e-6}}) {
    if (seconds >= unit.factor * 0.99995)
      return fmt::format("{:#.4g} {}", seconds / unit.factor, unit.name);
  }
  return fmt::format("{:.4g} ns", seconds * 1e9);
}

std::string pretty(Bytes bytes) {
  const auto count = static_cast<double>(bytes.count());
  for (const Unit& unit :
       {Unit{"TiB", 0x1p40}, Unit{"GiB", 0x1p30}, Unit{"MiB", 0x1p20}, Unit{"KiB", 0x1p10}}) {
    if (count >= unit.factor) return fmt::format("{:.2f} {}", count / unit.factor, unit.name);
  }
  return fmt::format("{} B", bytes.count());
}

std::string counted(std::int64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", with_commas(count), count == 1 ? one : many);
}

std::string with_commas(std::int64_t count) {
  std::string digits = std::to_string(count);
  const int first_digit = count < 0 ? 1 : 0;
  for (int at = length(digits) - 3; at > first_digit; at -= 3) digits.insert(at, ",");
  return digits;
}

}  // namespace stepcast
