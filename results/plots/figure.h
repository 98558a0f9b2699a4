#pragma once

// Lays out a picture: its axes, legend, labels and footnotes.

#include <span>

#include "results/plots/drawing.h"

namespace stepcast {

/// The part of a time axis to show, in shares of the whole.
struct Zoom {
  double from = 0;
  double to = 1;
};

class Figure {
 public:
  static constexpr int width = Drawing::width;
  static constexpr double char_width = 7.2;
  static constexpr int line_height = 18;
  using Frame = Drawing::Frame;
  using Rows = Drawing::Rows;
  using Align = Drawing::Align;

  Figure(std::string title, std::string subtitle, Frame frame)
      : subtitle_(std::move(subtitle)), drawing_{.title = std::move(title), .frame = frame} {}

  [[nodiscard]] const std::string& title() const { return drawing_.title; }
  void set_title(std::string title) { drawing_.title = std::move(title); }

  /// `axis` is "x" or "y". Without `ticks`, round numbers are chosen.
  void axis(std::string_view axis, std::string_view label, const Scale& scale);
  void axis(std::string_view axis, std::string_view label, const Scale& scale, const Ticks& ticks);

  /// `tips` is empty, or has one text for each row.
  void draw(Rows rows, const Style& style, std::string_view legend = "",
            std::vector<std::string> tips = {});
  /// Points, with a shape of their own for each series so that colour is not the only cue.
  void draw_series(Rows rows, int series, Style style, std::string_view legend);
  /// A legend entry for what several layers have in common.
  void explain(std::string_view legend, const Style& style) {
    drawing_.legend.push_back({std::string(legend), style});
  }
  /// A key to `shades`, which stand for equal parts of `scale`, to the right of the frame.
  void colour_bar(std::string_view label, const Scale& scale,
                  std::span<const std::string_view> shades);
  /// The lines that a legend of these entries takes. The frame must leave room for them.
  static int legend_lines(const std::vector<std::string>& entries);
  /// A dashed line across the frame, at a value of "x" or "y".
  void limit(std::string_view axis, double value, std::string_view legend);

  /// `x` and `y` are in the axes' units.
  void text(std::string_view text, double x, double y, Align align = Align::center,
            std::string_view colour = colour::ink);
  /// Labels a point, clear of other such labels and points, with a line that leads to it. It is
  /// left out if there is no room.
  void annotate(std::string_view text, double x, double y);
  void keep_clear(double x, double y);
  /// How many labels and points lie near a point.
  [[nodiscard]] int crowding(double x, double y) const;
  /// Adds lines under the x axis's label. The picture grows to hold them.
  void footnotes(const std::vector<std::string>& lines);

  [[nodiscard]] Drawing drawing() const;

 private:
  using Box = Drawing::Box;

  [[nodiscard]] Box pixel_of(double x, double y) const;
  [[nodiscard]] bool is_free(const Box& box) const;
  [[nodiscard]] bool is_free_between(const Box& from, const Box& to) const;
  bool place_label(std::string_view text, const Box& at, bool may_cross);
  void label(std::string_view text, double x, double y, Align align,
             std::string_view colour = colour::ink);

  std::string subtitle_;
  Drawing drawing_;
  int footnotes_ = 0;
  std::vector<Box> taken_;
};

}  // namespace stepcast
