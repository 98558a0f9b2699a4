#pragma once

#include <sys/resource.h>

namespace stepcast {

/// The most that the process has held so far, so the smallest cases come first.
inline double peak_megabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

}  // namespace stepcast
