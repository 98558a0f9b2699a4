#include "results/plots/figure.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <cmath>

#include "core/integers.h"
#include "core/plain_text.h"
#include "core/quantity.h"

namespace stepcast {
namespace {

constexpr int margin = 24;
constexpr int legend_line = 76;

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
  const double least = (scale.high - scale.low) / 8;
  const double decade = std::pow(10, std::floor(std::log10(least)));
  const double step = decade * (least <= 2 * decade ? 2 : (least <= 5 * decade ? 5 : 10));
  for (int count = 0; count <= 8; ++count) add((std::ceil(scale.low / step) + count) * step);
  return ticks;
}

/// Each sets sizes such that a pixel is the same share of the picture.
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
      // Not in octal: versions 5 and 6 differ on the length of an escape that starts with 0.
      if (byte == '"') literal += '\\';
      literal += static_cast<char>(byte);
    }
  }
  return literal + '"';
}

Scale Scale::around(const std::vector<double>& values) {
  constexpr double wide = 12;
  const auto [least, most] = std::ranges::minmax(values);
  if (least > 0 && most / least > wide) return logarithmic(values);
  return {0, most > 0 ? most * 1.1 : 1};
}

Scale Scale::logarithmic(const std::vector<double>& values) {
  const auto [least, most] = std::ranges::minmax(values);
  const double room = std::max(std::pow(most / least, 0.06), 1.1);
  return {least / room, most * room, true};
}

double Scale::position(double value) const {
  return is_log ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low);
}

Figure::Figure(std::string title, std::string subtitle, Frame frame, int below)
    : title_(std::move(title)),
      subtitle_(std::move(subtitle)),
      frame_(frame),
      height_(frame.bottom + below) {}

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
    // A tick's text is a format.
    listed.push_back(
        fmt::format("{} {}", boost::replace_all_copy(gnuplot_text(text), "%", "%%"), value));
  }
  command(fmt::format("set {}tics nomirror scale 0 textcolor rgb '{}' ({})", axis, colour::ink,
                      fmt::join(listed, ", ")));
  const std::string style =
      fmt::format("center textcolor rgb '{}'{}", colour::ink, axis == "x" ? "" : " rotate by 90");
  commands_ += axis == "x"
                   ? label_at(label, (frame_.left + frame_.right) / 2.0, frame_.bottom + 42, style)
                   : label_at(label, margin, (frame_.top + frame_.bottom) / 2.0, style);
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
  constexpr std::array filled_shapes{7, 5, 9, 13, 11, 3, 2};
  draw(rows,
       fmt::format("using 1:2 with {} pointtype {}", style,
                   filled_shapes.at(series % length(filled_shapes))),
       colour::series.at(series % length(colour::series)), legend);
}

void Figure::limit(std::string_view axis, double value, std::string_view legend) {
  const bool is_upright = axis == "x";
  draw(is_upright ? Rows{{value, y_.low}, {value, y_.high}}
                  : Rows{{x_.low, value}, {x_.high, value}},
       fmt::format("using 1:2 with lines linewidth 1.5 dashtype {}",
                   is_upright ? "(12, 8)" : "(3, 8)"),
       colour::ink, legend);
}

void Figure::text(std::string_view text, double x, double y, std::string_view align,
                  std::string_view colour) {
  const Box at = pixel_of(x, y);
  commands_ += label_at(text, at.left, at.top, fmt::format("{} textcolor rgb '{}'", align, colour));
}

Figure::Box Figure::pixel_of(double x, double y) const {
  const double across = frame_.left + x_.position(x) * (frame_.right - frame_.left);
  const double down = frame_.bottom - y_.position(y) * (frame_.bottom - frame_.top);
  return {across, down, across, down};
}

void Figure::keep_clear(double x, double y) {
  constexpr double radius = 5;
  const Box at = pixel_of(x, y);
  taken_.push_back({at.left - radius, at.top - radius, at.left + radius, at.top + radius});
}

void Figure::annotate(std::string_view text, double x, double y) {
  const Box at = pixel_of(x, y);
  const double half = letter_width * length(text) / 2;
  constexpr double gap = 13;
  constexpr double half_line = 7;
  for (const auto& [right, down] :
       {std::pair{-1, 1}, {0, 1}, {-1, 0}, {0, -1}, {1, 0}, {1, -1}, {1, 1}, {-1, -1}}) {
    const double across = at.left + right * (half + (down == 0 ? gap : 0.7 * gap));
    const double level = at.top + down * (half_line + (right == 0 ? gap : 0.7 * gap));
    const Box box{across - half, level - half_line, across + half, level + half_line};
    const auto overlaps = [&](const Box& other) {
      return box.left < other.right && other.left < box.right && box.top < other.bottom &&
             other.top < box.bottom;
    };
    if (box.left < frame_.left || box.right > width || box.bottom > frame_.bottom ||
        std::ranges::any_of(taken_, overlaps))
      continue;
    taken_.push_back(box);
    commands_ +=
        label_at(text, across, level, fmt::format("center textcolor rgb '{}'", colour::ink));
    return;
  }
}

void Figure::footnote(std::string_view text) {
  commands_ += label_at(text, Frame().left, frame_.bottom + 72 + line_height * footnotes_++,
                        fmt::format("left textcolor rgb '{}'", colour::ink));
}

void Figure::command(const std::string& line) { commands_ += line + '\n'; }

std::string Figure::label_at(std::string_view text, double x, double y,
                             std::string_view style) const {
  if (text.empty()) return "";
  return fmt::format("set label {} at screen {:.4f}, screen {:.4f} {} front\n", gnuplot_text(text),
                     x / width, 1 - y / height_, style);
}

/// A line of samples and texts. Gnuplot's own key gives every entry the room of the longest.
std::string Figure::legend() const {
  std::string layers;
  double across = margin + 28;
  for (const auto& [text, style] : legend_) {
    layers += fmt::format(", keyentry {} title {} at screen {:.4f}, screen {:.4f}", style,
                          gnuplot_text(text), across / width, 1 - 1.0 * legend_line / height_);
    across += letter_width * length(text) + 58;
  }
  return layers;
}

std::string Figure::script(ImageFormat format) const {
  return "set encoding utf8\n" + terminal(format, width, height_) +
         fmt::format(
             "set lmargin at screen {}\nset rmargin at screen {}\nset tmargin at screen {}\n"
             "set bmargin at screen {}\nset border 3 linecolor rgb '{}'\n"
             "set key Left reverse samplen 1.5\nset style fill solid noborder\n",
             1.0 * frame_.left / width, 1.0 * frame_.right / width, 1 - 1.0 * frame_.top / height_,
             1 - 1.0 * frame_.bottom / height_, colour::grey) +
         label_at(title_, margin, 24,
                  fmt::format("left font ',17' textcolor rgb '{}'", colour::ink)) +
         label_at(subtitle_, margin, 48,
                  fmt::format("left textcolor rgb '{}'", colour::faint_ink)) +
         commands_ + fmt::format("plot {}{}\n", fmt::join(layers_, ", "), legend());
}

}  // namespace stepcast
