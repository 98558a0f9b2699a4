#pragma once

// A figure as an image. SVG needs no other program, and PNG and PDF need gnuplot.

#include <filesystem>

#include "core/names.h"
#include "results/plots/figure.h"

namespace stepcast {

enum class ImageFormat : std::uint8_t { svg, png, pdf };
template <>
inline constexpr auto enum_names<ImageFormat> = std::array{"svg", "png", "pdf"};

/// An `svg` element, which may also stand in a page: it has no script, id or style sheet. Its
/// attribute `data-x-axis` gives the frame's left and right edges, and the values there.
std::string svg_of(const Figure& figure);

/// Throws an InputError if the extension names no format, or if a user's file would be lost.
void check_plot_path(const std::filesystem::path& path);
void write_plot(const Figure& figure, const std::filesystem::path& path,
                std::vector<std::string>& warnings);

}  // namespace stepcast
