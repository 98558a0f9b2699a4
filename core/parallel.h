#pragma once

#include <functional>

namespace stepcast {

/// Calls `work` with each index below `count`, on up to `jobs` threads (0: one for each core).
/// If calls throw, the lowest index's exception is rethrown, so a failure is the same every time.
/// Its progress counts in `unit`, which must be a literal. A nested call shares the threads.
void for_each_index(int count, const std::function<void(int)>& work, int jobs = 0,
                    const char* unit = "tasks");

}  // namespace stepcast
