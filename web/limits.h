#pragma once

// What one request may take. docs/guides/explore.md states these limits.

#include <chrono>

#include "scenario/config/settings.h"

namespace stepcast::web {

inline constexpr std::size_t max_request_bytes = 1 << 20;
inline constexpr int max_request_depth = 16;
inline constexpr int max_requests_at_once = 12;
inline constexpr int max_pins = 8;
inline constexpr int max_compared_options = 20;
inline constexpr std::chrono::seconds run_time_limit{20};
inline constexpr std::chrono::seconds search_time_limit{600};

/// These throw an InputError that starts with "it is too large for this page". The first needs no
/// layout, and the second includes it.
void check_size(const Settings& settings);
void check_run_cost(const Settings& settings);
/// The report records every kernel of a step.
void check_report_cost(const Settings& settings);
[[noreturn]] void refuse_size(const std::string& cause);

}  // namespace stepcast::web
