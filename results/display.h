#pragma once

// Numbers for a person to read.

#include <string>

#include "core/units.h"

namespace stepcast {

/// Three significant digits, since no prediction has more: "0.0123", "45.7", "1,230,000".
std::string rounded(double value);
/// "45.0 s", "12.5 min", "3.20 h", "30.0 days".
std::string rounded_period(double seconds);

/// "USD 1.25 million", "$35,000". Without a currency, as `rounded`.
std::string money(double value, const std::string& currency);

/// One unit for all the sizes in a table.
struct MemoryUnit {
  std::string name;
  Bytes size;

  /// GiB, unless even the largest size is below 100 MiB.
  static MemoryUnit for_peak(Bytes largest);
  [[nodiscard]] double count(Bytes bytes) const;
  /// "1.50", and "1.50 GiB".
  [[nodiscard]] std::string number(Bytes bytes) const;
  [[nodiscard]] std::string text(Bytes bytes) const { return number(bytes) + " " + name; }
};

/// Escapes text for an element or a quoted attribute of HTML or SVG.
std::string markup_text(std::string_view text);

}  // namespace stepcast
