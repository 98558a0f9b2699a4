#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include <boost/range/adaptor/reversed.hpp>
#include "core/integers.h"
#include "results/display.h"
#include "results/plots/image.h"

namespace stepcast {
namespace {

using Mark = Style::Mark;
using Pixel = std::pair<double, double>;

std::string svg_path(const std::vector<Pixel>& pixels) {
  std::string path;
  for (const auto& [x, y] : pixels)
    path += fmt::format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', x, y);
  return path;
}

/// A polygon, or for a star and a cross its rays.
std::string shape_path(const Style& style, Pixel at) {
  struct Outline {
    int corners;
    /// Of the first corner, clockwise from the top.
    double turns;
    double radius;
  };
  constexpr std::array<Outline, 8> outlines{{{0, 0, 4.5},
                                             {4, 0.125, 6},
                                             {3, 0, 6},
                                             {4, 0, 5.5},
                                             {3, 0.5, 6},
                                             {8, 0, 6},
                                             {4, 0.125, 6},
                                             {5, 0, 5}}};
  const Outline& outline = outlines.at(static_cast<std::size_t>(style.shape));
  const double radius = outline.radius * style.size;
  if (style.shape == Style::Shape::circle) {
    return fmt::format(
        "M{0:.1f} {1:.1f}a{2:.1f} {2:.1f} 0 1 0 0 {3:.1f}a{2:.1f} {2:.1f} 0 1 0 0 -{3:.1f}Z",
        at.first, at.second - radius, radius, 2 * radius);
  }
  std::vector<Pixel> corners;
  for (int corner = 0; corner < outline.corners; ++corner) {
    const double angle = 2 * std::numbers::pi * (outline.turns + 1.0 * corner / outline.corners);
    if (style.shape == Style::Shape::star || style.shape == Style::Shape::cross)
      corners.push_back(at);
    corners.emplace_back(at.first + radius * std::sin(angle), at.second - radius * std::cos(angle));
  }
  return svg_path(corners) + 'Z';
}

class SvgWriter {
 public:
  explicit SvgWriter(const Drawing& drawing) : drawing_(drawing) {}

  std::string write() && {
    const Drawing::Frame& frame = drawing_.frame;
    svg_ = fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
        R"(font-family="sans-serif" font-size="{2}" role="img" aria-label="{3}" data-x-axis="{4} {5} {6} {7}">)"
        "\n",
        Drawing::width, drawing_.height, Drawing::font_size,
        markup_text(label_text(drawing_.title)), frame.left, frame.right, drawing_.x.scale.low,
        drawing_.x.scale.high);
    box({0, 0, Drawing::width, 1.0 * drawing_.height}, {.colour = colour::white});
    axes();
    for (const Drawing::Box& leader : drawing_.leaders)
      line({{leader.left, leader.top}, {leader.right, leader.bottom}}, {.line_width = 0.8});
    for (const Drawing::Layer& each : drawing_.layers) layer(each);
    for (const auto& [area, shade] : drawing_.swatches) box(area, {.colour = shade});
    for (const Drawing::LegendEntry& entry : drawing_.legend) legend_entry(entry);
    for (const Drawing::Label& each : drawing_.labels) label(each);
    return std::move(svg_) + "</svg>\n";
  }

 private:
  void path(const std::string& outline, const std::string& paint, const std::string& tip = "") {
    svg_ += fmt::format(R"(<path d="{}" {})", outline, paint);
    svg_ += tip.empty() ? "/>\n"
                        : fmt::format("><title>{}</title></path>\n", markup_text(label_text(tip)));
  }

  void fill(const std::string& outline, const Style& style, const std::string& tip = "") {
    const std::string opacity =
        style.opacity < 1 ? fmt::format(R"( opacity="{}")", style.opacity) : "";
    path(outline, fmt::format(R"(fill="{}"{})", style.colour, opacity), tip);
  }

  void box(const Drawing::Box& box, const Style& style, const std::string& tip = "") {
    fill(fmt::format("M{:.2f} {:.1f}H{:.2f}V{:.1f}H{:.2f}Z", box.left, box.top, box.right,
                     box.bottom, box.left),
         style, tip);
  }

  void line(const std::vector<Pixel>& pixels, const Style& style) {
    constexpr std::array dashes{"none", "8 5", "2 5"};
    path(svg_path(pixels),
         fmt::format(
             R"(fill="none" stroke="{}" stroke-width="{}" stroke-dasharray="{}" opacity="{}")",
             style.colour, style.line_width, dashes.at(static_cast<std::size_t>(style.dash)),
             style.opacity));
  }

  void point(Pixel at, const Style& style, const std::string& tip = "") {
    path(shape_path(style, at),
         fmt::format(R"(fill="{}" stroke="{}" stroke-width="{}")",
                     style.inside.empty() ? style.colour : style.inside, style.colour,
                     style.inside.empty() ? 1 : style.line_width),
         tip);
  }

  void label(const Drawing::Label& label) {
    constexpr std::array anchors{"start", "middle", "end", "middle"};
    const bool is_upright = label.align == Drawing::Align::upright;
    // A label must not take the pointer from the mark under it.
    svg_ += fmt::format(
        R"svg(<text transform="translate({:.1f} {:.1f}){}" dy="0.35em" text-anchor="{}" font-size="{}" fill="{}" pointer-events="none">{}</text>)svg"
        "\n",
        label.x, label.y, is_upright ? " rotate(-90)" : "",
        anchors.at(static_cast<std::size_t>(label.align)), label.size, label.colour,
        markup_text(label_text(label.text)));
  }

  void axes() {
    const Drawing::Frame& frame = drawing_.frame;
    const Style grid{.colour = colour::pale_grey};
    for (const auto& [value, text] : drawing_.x.ticks) {
      const double x = drawing_.across(value);
      if (drawing_.x.has_grid) line({{x, frame.top}, {x, frame.bottom}}, grid);
      label({text, x, frame.bottom + 16.0, Drawing::Align::center});
    }
    for (const auto& [value, text] : drawing_.y.ticks) {
      const double y = drawing_.down(value);
      if (drawing_.y.has_grid) line({{frame.left, y}, {frame.right, y}}, grid);
      label({text, frame.left - 9.0, y, Drawing::Align::right});
    }
    line({{frame.left, frame.top}, {frame.left, frame.bottom}, {frame.right, frame.bottom}},
         {.colour = colour::grey});
  }

  [[nodiscard]] std::vector<Pixel> pixels_of(const Drawing::Layer& layer) const {
    std::vector<Pixel> pixels;
    for (const std::vector<double>& row : layer.rows) {
      if (layer.style.mark == Mark::steps && !pixels.empty())
        pixels.emplace_back(double{pixels.back().first}, drawing_.down(row[1]));
      pixels.emplace_back(drawing_.across(row[0]), drawing_.down(row[1]));
    }
    if (layer.style.mark != Mark::band) return pixels;
    for (const std::vector<double>& row : boost::adaptors::reverse(layer.rows))
      pixels.emplace_back(drawing_.across(row[0]), drawing_.down(row[2]));
    return pixels;
  }

  void layer(const Drawing::Layer& layer) {
    const Style& style = layer.style;
    const auto tip = [&](int index) { return layer.tips.empty() ? "" : layer.tips[index]; };
    if (style.mark == Mark::box) {
      for (int index = 0; index < length(layer.rows); ++index) {
        const std::vector<double>& row = layer.rows[index];
        box({drawing_.across(row[0]), drawing_.down(row[3]), drawing_.across(row[1]),
             drawing_.down(row[2])},
            style, tip(index));
      }
      return;
    }
    const std::vector<Pixel> pixels = pixels_of(layer);
    if (style.mark == Mark::band) return fill(svg_path(pixels), style);
    if (style.mark != Mark::points) line(pixels, style);
    if (style.mark < Mark::points) return;
    for (int index = 0; index < length(pixels); ++index) point(pixels[index], style, tip(index));
  }

  void legend_entry(const Drawing::LegendEntry& entry) {
    const Style& style = entry.style;
    const double left = entry.x - 28;
    const double right = entry.x - 8;
    if (style.mark <= Mark::band) {
      box({left, entry.y - 5, right, entry.y + 5}, style);
    } else if (style.mark != Mark::points) {
      line({{left, entry.y}, {right, entry.y}}, style);
    }
    if (style.mark >= Mark::points) point({(left + right) / 2, entry.y}, style);
    label({entry.text, entry.x, entry.y});
  }

  const Drawing& drawing_;
  std::string svg_;
};

}  // namespace

std::string svg_of(const Figure& figure) { return SvgWriter(figure.drawing()).write(); }

}  // namespace stepcast
