#pragma once

// What the readers of profiles share.

#include <unordered_map>

#include "tools/partition/readers/profile.h"

namespace stepcast {

inline constexpr Bytes max_profile_size = 256_MiB;

/// These convert a count of units, and may throw an InputError whose text continues "KEY is
/// 'VALUE', ".
Duration profiled_time(double count, Duration unit);
Bytes profiled_size(double count, Bytes unit);

/// By operator: whether it reads any tensor.
std::vector<bool> have_inputs(const OperatorGraph& graph);

/// Collects nodes, and then the edges between them.
class GraphCollector {
 public:
  /// Throws an InputError if the id is taken.
  void add(ProfiledOp op, const Location& where);
  /// Null if there is none.
  ProfiledOp* find(const std::string& id);
  /// The tensor that is this output of `from`. Throws an InputError if either end is unknown.
  ProfiledTensor& connect(const std::string& from, int output, const std::string& to,
                          const Location& where);

  /// Throws an InputError if the graph is empty or has a cycle.
  OperatorGraph finish(const Location& where) &&;
  /// For operators that each have both passes, and so far only their weights as resident memory. If
  /// the graph trains, this also adds gradients and optimizer state.
  OperatorGraph finish_with_gradients(const Location& where, double optimizer_states) &&;

 private:
  OperatorGraph graph_;
  std::unordered_map<std::string, int> ops_;
  std::map<std::pair<int, int>, int> tensors_;
};

}  // namespace stepcast
