#pragma once

// How adapters follow a command that is under way.

#include <functional>

#include "core/activity.h"

namespace stepcast {

/// "[#####...............] 250 of 1,000 rows, 45.0 s left", for the outermost counted activity,
/// followed by the innermost one that has lasted a second. Empty if there is no activity.
std::string progress_line(const std::vector<ActivityLog::Entry>& entries);

/// Runs `work`, and meanwhile calls `tick` on this thread with the activities in progress, up to
/// twenty times a second. If `tick` throws, the work is cancelled, and the exception goes on once
/// the work has stopped.
void watch(const std::function<void()>& work,
           const std::function<void(const std::vector<ActivityLog::Entry>&)>& tick);

}  // namespace stepcast
