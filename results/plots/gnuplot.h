#pragma once

// Turns a Drawing into a PNG or a PDF, with the gnuplot on the PATH.

#include "results/plots/image.h"

namespace stepcast {

/// Users' text enters it only quoted and escaped, and its data blocks hold only numbers.
std::string gnuplot_script(const Drawing& drawing, ImageFormat format);

/// Runs the script without a shell, and returns what it writes. Without gnuplot, the exception says
/// how to install it.
std::string run_gnuplot(const std::string& script);

}  // namespace stepcast
