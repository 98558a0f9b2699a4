#pragma once

// Turns a Figure into a picture, with the gnuplot on the PATH.

#include <filesystem>
#include <stdexcept>

#include "results/plots/figure.h"

namespace stepcast {

/// Its message says how to install gnuplot.
class MissingGnuplot : public std::runtime_error {
 public:
  MissingGnuplot();
};

/// Runs the script without a shell, and returns what it writes.
std::string run_gnuplot(const std::string& script);

/// Throws an InputError if the extension names no format, or if a user's file would be lost.
void check_plot_path(const std::filesystem::path& path);
void write_plot(const Figure& figure, const std::filesystem::path& path,
                std::vector<std::string>& warnings);

}  // namespace stepcast
