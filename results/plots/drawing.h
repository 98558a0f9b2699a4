#pragma once

// A finished picture, as plain data. The writers of SVG and of gnuplot's scripts both draw this.

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace stepcast {

/// Okabe and Ito's colours, which people with any common colour blindness can tell apart.
namespace colour {
inline constexpr std::string_view blue = "#0072b2";
inline constexpr std::string_view orange = "#e69f00";
inline constexpr std::string_view green = "#009e73";
inline constexpr std::string_view vermilion = "#d55e00";
inline constexpr std::string_view sky = "#56b4e9";
inline constexpr std::string_view purple = "#cc79a7";
inline constexpr std::string_view ink = "#222222";
inline constexpr std::string_view faint_ink = "#666666";
inline constexpr std::string_view grey = "#b0b0b0";
inline constexpr std::string_view pale_grey = "#e8e8e8";
inline constexpr std::string_view white = "#ffffff";
inline constexpr std::array series{blue, orange, green, vermilion, sky, purple, ink, grey};
}  // namespace colour

/// An axis's range.
struct Scale {
  double low = 0;
  double high = 1;
  bool is_log = false;

  /// Holds the values with some room. It starts at 0 unless they span a wide range, and is then
  /// logarithmic.
  static Scale around(const std::vector<double>& values);
  /// It need not start at 0, which would hide small differences.
  static Scale tight(const std::vector<double>& values);
  static Scale logarithmic(const std::vector<double>& values);
  /// From 0 at `low` to 1 at `high`.
  [[nodiscard]] double position(double value) const;
};

/// Positions on an axis, with their labels.
using Ticks = std::vector<std::pair<double, std::string>>;

struct Style {
  /// A row of a `box` is its left, right, bottom and top. That of a `band` is x and two values of
  /// y, and any other is x and y. `steps` go up or down first, and then across.
  enum class Mark : std::uint8_t { box, band, line, steps, points, line_and_points };
  enum class Shape : std::uint8_t {
    circle,
    square,
    triangle,
    diamond,
    wedge,
    star,
    cross,
    pentagon
  };
  enum class Dash : std::uint8_t { solid, dashed, dotted };

  Mark mark = Mark::points;
  std::string_view colour = colour::ink;
  Shape shape = Shape::circle;
  /// The colour inside the outline of a hollow point, or "none". Empty for a filled point.
  std::string_view inside;
  /// Of a point, against the usual one.
  double size = 1;
  double line_width = 1;
  double opacity = 1;
  Dash dash = Dash::solid;
};

/// Lengths are in pixels, from the top left. Only layers and ticks are in the axes' units.
struct Drawing {
  static constexpr int width = 1000;
  static constexpr int font_size = 13;

  struct Frame {
    int left = 90;
    int right = width - 40;
    int top = 100;
    int bottom = 500;
  };
  struct Box {
    double left = 0;
    double top = 0;
    double right = 0;
    double bottom = 0;
  };
  struct Axis {
    Scale scale;
    Ticks ticks;
    bool has_grid = false;
  };
  using Rows = std::vector<std::vector<double>>;
  struct Layer {
    Style style;
    Rows rows;
    /// Either empty, or what a pointer over each box or point shows.
    std::vector<std::string> tips;
  };
  enum class Align : std::uint8_t { left, center, right, upright };
  struct Label {
    std::string text;
    double x = 0;
    double y = 0;
    Align align = Align::left;
    std::string_view colour = colour::ink;
    int size = font_size;
  };
  /// Its text starts at x, with the sample to the left of it.
  struct LegendEntry {
    std::string text;
    Style style;
    double x = 0;
    double y = 0;
  };

  std::string title;
  int height = 0;
  Frame frame;
  Axis x;
  Axis y;
  std::vector<Layer> layers;
  std::vector<Label> labels;
  std::vector<LegendEntry> legend;
  /// From a point at its top left to a label at its bottom right.
  std::vector<Box> leaders;
  /// Filled rectangles outside the frame.
  std::vector<std::pair<Box, std::string_view>> swatches;

  [[nodiscard]] double across(double value) const {
    return frame.left + x.scale.position(value) * (frame.right - frame.left);
  }
  [[nodiscard]] double down(double value) const {
    return frame.bottom - y.scale.position(value) * (frame.bottom - frame.top);
  }
};

/// Users' text as a picture can hold it: one line of valid UTF-8, which fits across.
std::string label_text(std::string_view text);

}  // namespace stepcast
