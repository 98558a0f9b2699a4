#include "sim/engine/compiled_routine.h"

#include <algorithm>
#include <set>

namespace stepcast {

std::vector<CompiledRoutine> compile_routines(const std::vector<Routine>& routines,
                                              Duration pass_overhead, bool keeps_positions) {
  using Calls = std::span<const Call>;
  const auto by_blocks = [](Calls a, Calls b) {
    if (a.size() != b.size()) return a.size() < b.size();
    return std::ranges::lexicographical_compare(a, b, {}, &Call::block, &Call::block);
  };
  std::set<Calls, decltype(by_blocks)> distinct;
  std::vector<CompiledRoutine> compiled;
  compiled.reserve(routines.size());
  for (const Routine& routine : routines) {
    const Calls own = routine.calls;
    compiled.push_back({keeps_positions ? own : *distinct.insert(own).first,
                        pass_overhead * routine.passes, routine.synchronises_host});
  }
  return compiled;
}

}  // namespace stepcast
