#pragma once

// A picture as a gnuplot script. Users' text enters it only through `gnuplot_text`, and its data
// blocks hold only numbers.

#include <array>
#include <string>
#include <vector>

#include "core/names.h"

namespace stepcast {

enum class ImageFormat : std::uint8_t { svg, png, pdf };
template <>
inline constexpr auto enum_names<ImageFormat> = std::array{"svg", "png", "pdf"};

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
inline constexpr std::array series{blue, orange, green, vermilion, sky, purple, ink, grey};
}  // namespace colour

/// Quotes and escapes text for gnuplot, so that it can't run a command or end the string early.
std::string gnuplot_text(std::string_view text);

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

class Figure {
 public:
  /// Lengths are in pixels, from the top left.
  static constexpr int width = 1000;
  static constexpr double char_width = 7.2;
  static constexpr int line_height = 18;
  struct Frame {
    int left = 90;
    int right = width - 40;
    int top = 100;
    int bottom = 500;
  };
  using Rows = std::vector<std::vector<double>>;

  Figure(std::string title, std::string subtitle, Frame frame)
      : title_(std::move(title)), subtitle_(std::move(subtitle)), frame_(frame) {}

  [[nodiscard]] const std::string& title() const { return title_; }
  void set_title(std::string title) { title_ = std::move(title); }

  /// `axis` is "x" or "y". Without `ticks`, round numbers are chosen.
  void axis(std::string_view axis, std::string_view label, const Scale& scale);
  void axis(std::string_view axis, std::string_view label, const Scale& scale, const Ticks& ticks);

  /// `how` follows the data block in a plot command, as in "using 1:2 with lines".
  void draw(const Rows& rows, const std::string& how, std::string_view colour,
            std::string_view legend = "");
  /// Points, with a shape of their own for each series so that colour is not the only cue.
  void draw_series(const Rows& rows, int series, std::string_view style, std::string_view legend);
  /// A legend entry for what several layers have in common.
  void explain(std::string_view legend, const std::string& style) {
    legend_.emplace_back(legend, style);
  }
  /// The lines that a legend of these entries takes. The frame must leave room for them.
  static int legend_lines(const std::vector<std::string>& entries);
  /// A dashed line across the frame, at a value of "x" or "y".
  void limit(std::string_view axis, double value, std::string_view legend);

  /// `x` and `y` are in data coordinates. `align` is left, center or right.
  void text(std::string_view text, double x, double y, std::string_view align = "center",
            std::string_view colour = colour::ink);
  /// Labels a point, clear of other such labels and points, with a line that leads to it. It is
  /// left out if there is no room.
  void annotate(std::string_view text, double x, double y);
  void keep_clear(double x, double y);
  /// How many labels and points lie near a point.
  [[nodiscard]] int crowding(double x, double y) const;
  /// Adds lines under the x axis's label. The picture grows to hold them.
  void footnotes(const std::vector<std::string>& lines);
  void command(const std::string& line) { commands_ += line + '\n'; }

  [[nodiscard]] std::string script(ImageFormat format) const;

 private:
  struct Box {
    double left = 0;
    double top = 0;
    double right = 0;
    double bottom = 0;
  };

  struct Label {
    std::string text;
    double x = 0;
    double y = 0;
    std::string style;
  };

  [[nodiscard]] Box pixel_of(double x, double y) const;
  [[nodiscard]] bool is_free(const Box& box) const;
  [[nodiscard]] bool is_free_between(const Box& from, const Box& to) const;
  bool place_label(std::string_view text, const Box& at, bool may_cross);
  void label(std::string_view text, double x, double y, std::string_view style,
             std::string_view colour = colour::ink);

  std::string title_;
  std::string subtitle_;
  Frame frame_;
  Scale x_;
  Scale y_;
  int footnotes_ = 0;
  std::string commands_;
  std::vector<Label> labels_;
  std::vector<std::string> layers_;
  /// Each legend entry's text and style.
  std::vector<std::pair<std::string, std::string>> legend_;
  std::vector<Box> taken_;
  /// From a point at its top left to a label at its bottom right.
  std::vector<Box> leaders_;
};

}  // namespace stepcast
