#pragma once

#include <cstdint>

#include "tools/frameworks/common/log_reading.h"

namespace stepcast::megatron {

using stepcast::LogFigures;

/// The step time is the median over the reports at the full batch size, without the first, which
/// includes the warm-up, and without those that skipped updates. Throws an InputError if none is
/// left.
LogFigures read_log_figures(const std::string& text, const std::string& path,
                            std::int64_t global_batch);

}  // namespace stepcast::megatron
