#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/collective_kind.h"
#include "core/error.h"
#include "core/units.h"

namespace stepcast {

/// One timed call of a collective.
struct CollectiveMeasurement {
  CollectiveKind kind = CollectiveKind::all_reduce;
  int ranks = 0;
  int nodes = 1;
  /// As nccl-tests counts it.
  Bytes bytes;
  double seconds = 0;
  /// Empty unless the source says which algorithm ran.
  std::string algorithm;
  /// A label for the machines. Empty if there is none.
  std::string system;
  Location where;
  /// It comes from a training step, and not from a benchmark.
  bool is_profiled = false;
};

bool is_nccl_tests(std::string_view text);

struct NcclTestsOutput {
  std::vector<CollectiveMeasurement> timings;
  /// What couldn't be used, with its place and the reason. Never empty if the timings are.
  std::vector<std::string> skipped;
};

/// The out-of-place times in what one or more of nccl-tests' programs printed, or wrote as JSON.
/// Older versions don't print which collective they ran; a title or the source's name must then
/// hold it, as in all_reduce.log.
NcclTestsOutput read_nccl_tests(const std::string& text, const std::string& source);

/// By any of its usual spellings, also inside a longer name such as "alltoall_perf".
std::optional<CollectiveKind> collective_named_in(std::string_view text);
/// Whether it is one that nccl-tests times, but that has no model here.
bool is_unmodelled_collective(std::string_view name);

}  // namespace stepcast
