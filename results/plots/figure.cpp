#include "results/plots/figure.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/integers.h"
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

/// Each entry's distance from the left, and its line.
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

void Figure::axis(std::string_view axis, std::string_view label, const Scale& scale) {
  this->axis(axis, label, scale, round_ticks(scale));
  (axis == "x" ? drawing_.x : drawing_.y).has_grid = true;
}

void Figure::axis(std::string_view axis, std::string_view label, const Scale& scale,
                  const Ticks& ticks) {
  (axis == "x" ? drawing_.x : drawing_.y) = {scale, ticks};
  const Frame& frame = drawing_.frame;
  if (axis == "x")
    return this->label(label, (frame.left + frame.right) / 2.0, frame.bottom + 42, Align::center);
  this->label(label, margin, (frame.top + frame.bottom) / 2.0, Align::upright);
}

void Figure::draw(Rows rows, const Style& style, std::string_view legend,
                  std::vector<std::string> tips) {
  if (rows.empty()) return;
  drawing_.layers.push_back({style, std::move(rows), std::move(tips)});
  if (!legend.empty()) explain(legend, style);
}

void Figure::draw_series(Rows rows, int series, Style style, std::string_view legend) {
  const int index = series % length(colour::series);
  style.shape = static_cast<Style::Shape>(index);
  style.colour = colour::series.at(index);
  draw(std::move(rows), style, legend);
}

void Figure::colour_bar(std::string_view label, const Scale& scale,
                        std::span<const std::string_view> shades) {
  const Frame& frame = drawing_.frame;
  const double left = frame.right + 18;
  const auto level = [&](double share) { return std::lerp(frame.bottom, frame.top, share); };
  const double step = 1.0 / length(shades);
  for (int index = 0; index < length(shades); ++index) {
    drawing_.swatches.push_back(
        {{left, level(step * (index + 1)), left + 20, level(step * index)}, shades[index]});
  }
  for (const auto& [value, text] : round_ticks(scale))
    this->label(text, left + 26, level(scale.position(value)), Align::left);
  this->label(label, width - 20, level(0.5), Align::upright);
}

void Figure::limit(std::string_view axis, double value, std::string_view legend) {
  const bool is_vertical = axis == "x";
  const Scale& other = (is_vertical ? drawing_.y : drawing_.x).scale;
  draw(is_vertical ? Rows{{value, other.low}, {value, other.high}}
                   : Rows{{other.low, value}, {other.high, value}},
       {.mark = Style::Mark::line,
        .line_width = 1.5,
        .dash = is_vertical ? Style::Dash::dashed : Style::Dash::dotted},
       legend);
}

void Figure::text(std::string_view text, double x, double y, Align align, std::string_view colour) {
  const Box at = pixel_of(x, y);
  label(text, at.left, at.top, align, colour);
}

Figure::Box Figure::pixel_of(double x, double y) const {
  const double across = drawing_.across(x);
  const double down = drawing_.down(y);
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
      if (box.left < drawing_.frame.left || box.right > width - 4 || box.top < drawing_.frame.top ||
          box.bottom > drawing_.frame.bottom || !is_free(box) ||
          !(may_cross || is_free_between(at, {tip_x, tip_y})))
        continue;
      for (int along = 2 * own_radius; along < gap; along += 3) {
        const double leader_x = at.left + along * std::cos(angle);
        const double leader_y = at.top + along * std::sin(angle);
        taken_.push_back({leader_x - 2, leader_y - 2, leader_x + 2, leader_y + 2});
      }
      taken_.push_back(box);
      drawing_.leaders.push_back({at.left, at.top, tip_x, tip_y});
      label(text, tip_x + (is_right ? 3 : -3), level, is_right ? Align::left : Align::right);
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
    label(line, Frame().left, drawing_.frame.bottom + first_footnote + line_height * footnotes_++,
          Align::left);
}

void Figure::label(std::string_view text, double x, double y, Align align,
                   std::string_view colour) {
  if (!text.empty()) drawing_.labels.push_back({std::string(text), x, y, align, colour});
}

Drawing Figure::drawing() const {
  Drawing all = drawing_;
  all.height = all.frame.bottom + (footnotes_ > 0 ? first_footnote + line_height * footnotes_ : 60);
  all.labels.push_back({.text = all.title, .x = margin, .y = 24, .size = 17});
  all.labels.push_back({subtitle_, margin, 48, Align::left, colour::faint_ink});
  std::vector<std::string> entries;
  std::ranges::transform(all.legend, std::back_inserter(entries), &Drawing::LegendEntry::text);
  const auto places = legend_places(entries);
  for (int index = 0; index < length(entries); ++index) {
    all.legend[index].x = places[index].first;
    all.legend[index].y = legend_line + line_height * places[index].second;
  }
  return all;
}

}  // namespace stepcast
