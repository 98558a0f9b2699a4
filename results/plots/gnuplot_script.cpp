#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/algorithm/string/replace.hpp>

#include "results/plots/gnuplot.h"

namespace stepcast {
namespace {

/// Quotes and escapes text, so that it can't run a command or end the string early.
std::string gnuplot_text(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char byte : label_text(text)) {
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

/// Scales fonts and lines so that the picture looks the same in every format.
std::string terminal(ImageFormat format, int width, int height) {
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

std::string axis_commands(char name, const Drawing::Axis& axis) {
  std::vector<std::string> ticks;
  ticks.reserve(axis.ticks.size());
  for (const auto& [value, text] : axis.ticks) {
    // Gnuplot reads a tick's text as a printf format.
    ticks.push_back(
        fmt::format("{} {}", boost::replace_all_copy(gnuplot_text(text), "%", "%%"), value));
  }
  std::string commands =
      fmt::format("set {0}range [{1}:{2}]\n", name, axis.scale.low, axis.scale.high);
  if (axis.scale.is_log) commands += fmt::format("set logscale {}\n", name);
  commands += fmt::format("set {}tics nomirror scale 0 textcolor rgb '{}' ({})\n", name,
                          colour::ink, fmt::join(ticks, ", "));
  if (!axis.has_grid) return commands;
  return commands + fmt::format("set grid {}tics back linetype 1 linecolor rgb '{}'\n", name,
                                colour::pale_grey);
}

std::string with_clause(const Style& style) {
  using enum Style::Mark;
  constexpr std::array plotting_styles{"boxxyerror", "filledcurves", "lines",
                                       "fsteps",     "points",       "linespoints"};
  constexpr std::array filled_shapes{7, 5, 9, 13, 11, 3, 2, 15};
  constexpr std::array dashes{"solid", "(12, 8)", "(3, 8)"};
  const std::string with =
      fmt::format("with {} ", plotting_styles.at(static_cast<std::size_t>(style.mark)));
  if (style.mark == box || style.mark == band)
    return with + fmt::format("fillstyle solid {} linecolor rgb '{}'", style.opacity, style.colour);
  const std::string stroke =
      fmt::format("linewidth {} dashtype {} linecolor rgb '#{:02x}{}'", style.line_width,
                  dashes.at(static_cast<std::size_t>(style.dash)),
                  static_cast<int>(255 * (1 - style.opacity)), style.colour.substr(1));
  if (style.mark == line || style.mark == steps) return with + stroke;
  // The hollow form of a shape comes just before the filled one.
  const int shape =
      filled_shapes.at(static_cast<std::size_t>(style.shape)) - (style.inside.empty() ? 0 : 1);
  return with + fmt::format("pointtype {} pointsize {} {}", shape, style.size, stroke);
}

/// Adds the layer's data block to `script`, and returns its part of the plot command.
std::string add_layer(std::string& script, const Drawing::Layer& layer, std::size_t number) {
  script += fmt::format("$layer{} << END\n", number);
  for (const std::vector<double>& row : layer.rows)
    script += fmt::format("{}\n", fmt::join(row, " "));
  script += "END\n";
  const Style& style = layer.style;
  const char* columns = style.mark == Style::Mark::band ? "1:2:3" : "1:2";
  const std::string data = fmt::format("$layer{} using {}", number,
                                       style.mark == Style::Mark::box ? "1:3:1:2:3:4" : columns);
  std::string outline = fmt::format("{} {} notitle", data, with_clause(style));
  if (!style.inside.starts_with('#')) return outline;
  Style inside = style;
  inside.colour = std::exchange(inside.inside, {});
  return fmt::format("{} {} notitle, {}", data, with_clause(inside), outline);
}

}  // namespace

std::string gnuplot_script(const Drawing& drawing, ImageFormat format) {
  constexpr double width = Drawing::width;
  const double height = drawing.height;
  const auto screen = [&](double x, double y) {
    return fmt::format("screen {:.4f}, screen {:.4f}", x / width, 1 - y / height);
  };
  const Drawing::Frame& frame = drawing.frame;
  std::string script = fmt::format(
      "set encoding utf8\n{}set lmargin at screen {}\nset rmargin at screen {}\n"
      "set tmargin at screen {}\nset bmargin at screen {}\nset border 3 linecolor rgb '{}'\n"
      "set key Left reverse samplen 1.5\nset style fill solid noborder\n{}{}",
      terminal(format, Drawing::width, drawing.height), frame.left / width, frame.right / width,
      1 - frame.top / height, 1 - frame.bottom / height, colour::grey,
      axis_commands('x', drawing.x), axis_commands('y', drawing.y));
  constexpr std::array alignments{"left", "center", "right", "center rotate by 90"};
  for (const Drawing::Label& label : drawing.labels) {
    if (label.text.empty()) continue;
    script +=
        fmt::format("set label {} at {} {} font ',{}' textcolor rgb '{}' front\n",
                    gnuplot_text(label.text), screen(label.x, label.y),
                    alignments.at(static_cast<std::size_t>(label.align)), label.size, label.colour);
  }
  for (const Drawing::Box& leader : drawing.leaders) {
    script += fmt::format("set arrow from {} to {} nohead back linewidth 0.8 linecolor rgb '{}'\n",
                          screen(leader.left, leader.top), screen(leader.right, leader.bottom),
                          colour::ink);
  }
  for (const auto& [box, shade] : drawing.swatches) {
    script += fmt::format(
        "set object rectangle from {} to {} fillcolor rgb '{}' fillstyle solid noborder noclip\n",
        screen(box.left, box.top), screen(box.right, box.bottom), shade);
  }
  std::vector<std::string> parts;
  parts.reserve(drawing.layers.size() + drawing.legend.size());
  for (const Drawing::Layer& layer : drawing.layers)
    parts.push_back(add_layer(script, layer, parts.size()));
  for (const Drawing::LegendEntry& entry : drawing.legend) {
    parts.push_back(fmt::format("keyentry {} title {} at {}", with_clause(entry.style),
                                gnuplot_text(entry.text), screen(entry.x, entry.y)));
  }
  return script + fmt::format("plot {}\n", fmt::join(parts, ", "));
}

}  // namespace stepcast
