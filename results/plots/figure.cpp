#include "results/plots/figure.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <cmath>

#include <numbers>
#include "core/integers.h"
#include "core/plain_text.h"
#include "core/quantity.h"

namespace stepcast {
namespace {

constexpr int margin = 24;
constexpr int legend_line = 76;
constexpr int first_footnote = 72;
/// Of the room that a point keeps for itself.
constexpr int own_radius = 6;

std::string tick_text(double value, const Scale& scale) {
  if (value > 0 && scale.high >= 1e9) return fmt::format("{:g}B", value / 1e9);
  if (value > 0 && scale.high >= 1e6) return fmt::format("{:g}M", value / 1e6);
  return value >= 1000 ? with_commas(checked_round(value)) : fmt::format("{:g}", value);
}

Ticks round_ticks(const Scale& scale) {
  Ticks ticks;
  const auto add = [&](double value) {
    if (value >= scale.low && value <= scale.high)
      ticks.emplace_back(value, tick_text(value, scale));
  };
  const double ratio = scale.is_log ? scale.high / scale.low : 1;
  if (ratio > 8) {
    for (int power = static_cast<int>(std::floor(std::log10(scale.low)));
         power <= std::log10(scale.high); ++power) {
      for (const int digit : {1, 2, 5}) {
        if (digit == 1 || ratio < 1e4) add(digit * std::pow(10, power));
      }
    }
    return ticks;
  }
  const double min_step = (scale.high - scale.low) / 8;
  const double decade = std::pow(10, std::floor(std::log10(min_step)));
  const double step = decade * (min_step <= 2 * decade ? 2 : (min_step <= 5 * decade ? 5 : 10));
  for (int count = 0; count <= 8; ++count) add((std::ceil(scale.low / step) + count) * step);
  return ticks;
}

/// Scales fonts and lines so that the picture looks the same in every format.
std::string terminal(ImageFormat format, int width, int height) {
  if (format == ImageFormat::svg) {
    return fmt::format(
        "set terminal svg size {},{} noenhanced font 'sans-serif,13' background 'white'\n", width,
        height);
  }
  const std::string rest = "noenhanced font 'sans-serif,13' background 'white'";
  if (format == ImageFormat::png) {
    return fmt::format(
        "set terminal pngcairo size {},{} {} fontscale 1.4 linewidth 2 pointscale 2 "
        "dashlength 1\n",
        2 * width, 2 * height, rest);
  }
  return fmt::format("set terminal pdfcairo size {}in,{}in {} fontscale 0.5 pointscale 0.75\n",
                     width / 100.0, height / 100.0, rest);
}

/// Each entry's distance from the left, and its line. Gnuplot would give every entry the room of
/// the longest.
std::vector<std::pair<double, int>> legend_places(const std::vector<std::string>& entries) {
  constexpr double first = margin + 28;
  std::vector<std::pair<double, int>> places;
  std::pair<double, int> next{first, 0};
  for (const std::string& text : entries) {
    const double room = Figure::char_width * length(text);
    if (next.first + room > Figure::width - 16) next = {first, next.second + 1};
    places.push_back(next);
    next.first += room + 58;
  }
  return places;
}

}  // namespace

std::string gnuplot_text(std::string_view text) {
  constexpr std::size_t longest = 130;
  std::string literal = "\"";
  // Cairo refuses a whole picture for one byte that isn't UTF-8, so those are skipped.
  for (const unsigned char byte :
       boost::locale::conv::utf_to_utf<char>(excerpt(std::string(text), longest))) {
    if (byte == '`' || byte == '@' || byte == '\\') {
      // Octal escapes are read only after commands and macros have been substituted.
      literal += fmt::format("\\{:o}", byte);
    } else {
      // A quote isn't escaped in octal, as gnuplot 5 and 6 differ on escapes that start with 0.
      if (byte == '"') literal += '\\';
      literal += static_cast<char>(byte);
    }
  }
  return literal + '"';
}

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

void Figure::axis(std::string_view axis, std::string_view label, const Scale& scale) {
  this->axis(axis, label, scale, round_ticks(scale));
  command(fmt::format("set grid {}tics back linetype 1 linecolor rgb '#e8e8e8'", axis));
}

void Figure::axis(std::string_view axis, std::string_view label, const Scale& scale,
                  const Ticks& ticks) {
  (axis == "x" ? x_ : y_) = scale;
  command(fmt::format("set {}range [{}:{}]", axis, scale.low, scale.high));
  if (scale.is_log) command(fmt::format("set logscale {}", axis));
  std::vector<std::string> listed;
  listed.reserve(ticks.size());
  for (const auto& [value, text] : ticks) {
    // Gnuplot reads a tick's text as a printf format.
    listed.push_back(
        fmt::format("{} {}", boost::replace_all_copy(gnuplot_text(text), "%", "%%"), value));
  }
  command(fmt::format("set {}tics nomirror scale 0 textcolor rgb '{}' ({})", axis, colour::ink,
                      fmt::join(listed, ", ")));
  if (axis == "x")
    return this->label(label, (frame_.left + frame_.right) / 2.0, frame_.bottom + 42, "center");
  this->label(label, margin, (frame_.top + frame_.bottom) / 2.0, "center rotate by 90");
}

void Figure::draw(const Rows& rows, const std::string& how, std::string_view colour,
                  std::string_view legend) {
  if (rows.empty()) return;
  const std::string name = fmt::format("$layer{}", layers_.size());
  commands_ += name + " << END\n";
  for (const std::vector<double>& row : rows) commands_ += fmt::format("{}\n", fmt::join(row, " "));
  commands_ += "END\n";
  const std::string style =
      colour.empty() ? how : fmt::format("{} linecolor rgb '{}'", how, colour);
  layers_.push_back(fmt::format("{} {} notitle", name, style));
  if (!legend.empty()) legend_.emplace_back(legend, style.substr(style.find("with ")));
}

void Figure::draw_series(const Rows& rows, int series, std::string_view style,
                         std::string_view legend) {
  constexpr std::array filled_shapes{7, 5, 9, 13, 11, 3, 2, 15};
  draw(rows,
       fmt::format("using 1:2 with {} pointtype {}", style,
                   filled_shapes.at(series % length(filled_shapes))),
       colour::series.at(series % length(colour::series)), legend);
}

void Figure::limit(std::string_view axis, double value, std::string_view legend) {
  const bool is_vertical = axis == "x";
  draw(is_vertical ? Rows{{value, y_.low}, {value, y_.high}}
                   : Rows{{x_.low, value}, {x_.high, value}},
       fmt::format("using 1:2 with lines linewidth 1.5 dashtype {}",
                   is_vertical ? "(12, 8)" : "(3, 8)"),
       colour::ink, legend);
}

void Figure::text(std::string_view text, double x, double y, std::string_view align,
                  std::string_view colour) {
  const Box at = pixel_of(x, y);
  label(text, at.left, at.top, align, colour);
}

Figure::Box Figure::pixel_of(double x, double y) const {
  const double across = frame_.left + x_.position(x) * (frame_.right - frame_.left);
  const double down = frame_.bottom - y_.position(y) * (frame_.bottom - frame_.top);
  return {across, down, across, down};
}

void Figure::keep_clear(double x, double y) {
  constexpr double radius = own_radius;
  const Box at = pixel_of(x, y);
  taken_.push_back({at.left - radius, at.top - radius, at.left + radius, at.top + radius});
}

int Figure::crowding(double x, double y) const {
  constexpr double near = 60;
  const Box at = pixel_of(x, y);
  return static_cast<int>(std::ranges::count_if(taken_, [&](const Box& other) {
    return std::hypot(other.left - at.left, other.top - at.top) < near;
  }));
}

bool Figure::is_free(const Box& box) const {
  return std::ranges::none_of(taken_, [&](const Box& other) {
    return box.left < other.right && other.left < box.right && box.top < other.bottom &&
           other.top < box.bottom;
  });
}

bool Figure::is_free_between(const Box& from, const Box& to) const {
  const double distance = std::hypot(to.left - from.left, to.top - from.top);
  for (int along = own_radius + 3; along < distance; along += 2) {
    const double x = std::lerp(from.left, to.left, along / distance);
    const double y = std::lerp(from.top, to.top, along / distance);
    if (!is_free({x, y, x, y})) return false;
  }
  return true;
}

void Figure::annotate(std::string_view text, double x, double y) {
  // Points may lie on top of each other, and then a line has to cross something.
  if (!place_label(text, pixel_of(x, y), false)) place_label(text, pixel_of(x, y), true);
}

bool Figure::place_label(std::string_view text, const Box& at, bool may_cross) {
  constexpr int directions = 24;
  constexpr double half_line = 8;
  const double half = char_width * length(text) / 2 + 2;
  for (int gap = 18; gap < width / 2; gap += 9) {
    for (int turn = 0; turn < directions; ++turn) {
      // To the lower right first, since error bars run from the lower left to the upper right.
      const double angle = 2 * std::numbers::pi * (turn + 2) / directions;
      const double tip_x = at.left + gap * std::cos(angle);
      const double tip_y = at.top + gap * std::sin(angle);
      const bool is_right = std::cos(angle) >= 0;
      const double across = tip_x + (is_right ? half : -half);
      const double level = tip_y + half_line * std::sin(angle);
      const Box box{across - half, level - half_line, across + half, level + half_line};
      if (box.left < frame_.left || box.right > width - 4 || box.top < frame_.top ||
          box.bottom > frame_.bottom || !is_free(box) ||
          !(may_cross || is_free_between(at, {tip_x, tip_y})))
        continue;
      for (int along = 2 * own_radius; along < gap; along += 3) {
        const double leader_x = at.left + along * std::cos(angle);
        const double leader_y = at.top + along * std::sin(angle);
        taken_.push_back({leader_x - 2, leader_y - 2, leader_x + 2, leader_y + 2});
      }
      taken_.push_back(box);
      leaders_.push_back({at.left, at.top, tip_x, tip_y});
      label(text, tip_x + (is_right ? 3 : -3), level, is_right ? "left" : "right");
      return true;
    }
  }
  return false;
}

int Figure::legend_lines(const std::vector<std::string>& entries) {
  return entries.empty() ? 0 : legend_places(entries).back().second + 1;
}

void Figure::footnotes(const std::vector<std::string>& lines) {
  for (const std::string& line : lines)
    label(line, Frame().left, frame_.bottom + first_footnote + line_height * footnotes_++, "left");
}

void Figure::label(std::string_view text, double x, double y, std::string_view style,
                   std::string_view colour) {
  labels_.push_back({std::string(text), x, y, fmt::format("{} textcolor rgb '{}'", style, colour)});
}

std::string Figure::script(ImageFormat format) const {
  const int height =
      frame_.bottom + (footnotes_ > 0 ? first_footnote + line_height * footnotes_ : 60);
  const auto screen = [&](double x, double y) {
    return fmt::format("screen {:.4f}, screen {:.4f}", x / width, 1 - y / height);
  };
  std::string script = fmt::format(
      "set encoding utf8\n{}set lmargin at screen {}\nset rmargin at screen {}\n"
      "set tmargin at screen {}\nset bmargin at screen {}\nset border 3 linecolor rgb '{}'\n"
      "set key Left reverse samplen 1.5\nset style fill solid noborder\n",
      terminal(format, width, height), 1.0 * frame_.left / width, 1.0 * frame_.right / width,
      1 - 1.0 * frame_.top / height, 1 - 1.0 * frame_.bottom / height, colour::grey);
  const auto add_label = [&](const Label& label) {
    if (label.text.empty()) return;
    script += fmt::format("set label {} at {} {} front\n", gnuplot_text(label.text),
                          screen(label.x, label.y), label.style);
  };
  add_label({title_, margin, 24, fmt::format("left font ',17' textcolor rgb '{}'", colour::ink)});
  add_label({subtitle_, margin, 48, fmt::format("left textcolor rgb '{}'", colour::faint_ink)});
  std::ranges::for_each(labels_, add_label);
  for (const Box& leader : leaders_) {
    script += fmt::format("set arrow from {} to {} nohead back linewidth 0.8 linecolor rgb '{}'\n",
                          screen(leader.left, leader.top), screen(leader.right, leader.bottom),
                          colour::ink);
  }
  script += fmt::format("{}plot {}", commands_, fmt::join(layers_, ", "));
  std::vector<std::string> entries;
  std::ranges::transform(legend_, std::back_inserter(entries),
                         [](const auto& entry) { return entry.first; });
  const auto places = legend_places(entries);
  for (int index = 0; index < length(legend_); ++index) {
    script += fmt::format(
        ", keyentry {} title {} at {}", legend_[index].second, gnuplot_text(entries[index]),
        screen(places[index].first, legend_line + line_height * places[index].second));
  }
  return script + '\n';
}

}  // namespace stepcast
