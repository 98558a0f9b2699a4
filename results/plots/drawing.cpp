#include "results/plots/drawing.h"

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <cmath>

#include "core/plain_text.h"

namespace stepcast {

Scale Scale::around(const std::vector<double>& values) {
  constexpr double wide = 12;
  const auto [min_value, max_value] = std::ranges::minmax(values);
  if (min_value > 0 && max_value / min_value > wide) return logarithmic(values);
  return {0, max_value > 0 ? max_value * 1.1 : 1};
}

Scale Scale::tight(const std::vector<double>& values) {
  const auto [min_value, max_value] = std::ranges::minmax(values);
  if (min_value <= 0) return around(values);
  if (max_value > 4 * min_value) return logarithmic(values);
  const double room = std::max(max_value - min_value, max_value / 10) / 10;
  return {min_value - room, max_value + room};
}

Scale Scale::logarithmic(const std::vector<double>& values) {
  const auto [min_value, max_value] = std::ranges::minmax(values);
  const double room = std::max(std::pow(max_value / min_value, 0.06), 1.1);
  return {min_value / room, max_value * room, true};
}

double Scale::position(double value) const {
  return is_log ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low);
}

std::string label_text(std::string_view text) {
  constexpr std::size_t longest = 130;
  // XML readers and Cairo refuse a whole picture for one byte that isn't UTF-8.
  return boost::locale::conv::utf_to_utf<char>(excerpt(std::string(text), longest));
}

}  // namespace stepcast
