#include "results/plots/image.h"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include "core/seal.h"
#include "results/plots/gnuplot.h"

namespace stepcast {
namespace {

/// How our SVG files start. Nothing at the start of a PNG or a PDF tells who made it.
constexpr std::string_view svg_prefix =
    R"(<?xml version="1.0" encoding="utf-8"  standalone="no"?>)";

std::pair<ImageFormat, ChecksummedFormat> image_format_of(const std::filesystem::path& path) {
  constexpr std::array seals{ChecksummedFormat::svg, ChecksummedFormat::png,
                             ChecksummedFormat::pdf};
  const std::string extension = path.extension().string();
  if (const auto format = from_name<ImageFormat>(extension.substr(extension.empty() ? 0 : 1)))
    return {*format, seals.at(static_cast<std::size_t>(*format))};
  throw InputError(fmt::format(
      "cannot tell what kind of picture {} is to be. End its name in .svg, .png or .pdf.",
      path.string()));
}

}  // namespace

void check_plot_path(const std::filesystem::path& path) {
  check_sealed(path, image_format_of(path).second, svg_prefix);
}

void write_plot(const Figure& figure, const std::filesystem::path& path,
                std::vector<std::string>& warnings) {
  const auto [format, seal] = image_format_of(path);
  const bool is_svg = format == ImageFormat::svg;
  const std::string script = is_svg ? "" : gnuplot_script(figure.drawing(), format);
  const std::string image =
      is_svg ? fmt::format("{}\n{}", svg_prefix, svg_of(figure)) : run_gnuplot(script);
  OutputFiles files;
  add_sealed(files, path, seal, [&](std::ostream& out) { out << image; }, svg_prefix);
  files.commit();
  // These bytes start U+3000 and above: East Asian scripts and emoji, which fonts often lack.
  const auto is_rare = [](unsigned char byte) { return byte >= 0xE3; };
  if (std::ranges::any_of(script, is_rare)) {
    warnings.emplace_back(
        "if no installed font has a name's letters, gnuplot draws large boxes in their place. "
        "Then install one, or plot to SVG.");
  }
}

}  // namespace stepcast
