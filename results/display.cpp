#include "results/display.h"

#include <fmt/format.h>

#include <cmath>

#include "core/quantity.h"

namespace stepcast {

std::string rounded(double value) {
  const double size = std::abs(value);
  if (size < 1e-4 || size >= 1e15) return fmt::format("{:.3g}", value);
  if (size < 99.95) return fmt::format("{:#.3g}", value);
  const double unit = std::pow(10, std::max(0.0, std::floor(std::log10(size)) - 2));
  return with_commas(checked_round(std::round(value / unit) * unit));
}

std::string rounded_period(double seconds) {
  if (seconds < 120) return rounded(seconds) + " s";
  if (seconds < 2 * 3600) return rounded(seconds / 60) + " min";
  return seconds < 48 * 3600 ? rounded(seconds / 3600) + " h" : rounded(seconds / 86400) + " days";
}

MemoryUnit MemoryUnit::for_peak(Bytes largest) {
  if (largest >= 100_MiB) return {"GiB", 1024_MiB};
  return largest >= Bytes(100 << 10) ? MemoryUnit{"MiB", 1_MiB} : MemoryUnit{"KiB", Bytes(1 << 10)};
}

double MemoryUnit::count(Bytes bytes) const {
  return static_cast<double>(bytes.count()) / static_cast<double>(size.count());
}

std::string MemoryUnit::number(Bytes bytes) const { return fmt::format("{:.2f}", count(bytes)); }

std::string money(double value, const std::string& currency) {
  if (currency.empty()) return rounded(value);
  const bool is_code = std::isalpha(static_cast<unsigned char>(currency.back())) != 0;
  const std::string sign = currency + (is_code ? " " : "");
  if (value >= 999.5e6) return sign + rounded(value / 1e9) + " billion";
  return sign + (value >= 999.5e3 ? rounded(value / 1e6) + " million" : rounded(value));
}

std::string markup_text(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    const bool is_markup = std::string_view("&<>\"'").find(character) != std::string_view::npos;
    escaped += is_markup ? fmt::format("&#{};", int{character}) : std::string(1, character);
  }
  return escaped;
}

}  // namespace stepcast
