#pragma once

// Gathers the events of a Kineto trace, which come in no useful order, into a profile.

#include <set>
#include <unordered_map>

#include "tools/traces/kineto/operators.h"

namespace stepcast::kineto {

class RecordedRank {
 public:
  void add(const Event& event, const Span& span);
  /// Throws an InputError if it has no kernels, or those of several devices.
  RankProfile finish(const Json& header, std::vector<std::string>& warnings) &&;

 private:
  struct HostCall {
    Span span;
    std::int64_t operator_id = none;
    std::int64_t thread = 0;
  };
  /// What an operator says of the kernels that it launches.
  struct Operator {
    KernelKind kind = KernelKind::matmul;
    int shape = none;
    bool has_kernel = false;
  };

  void add_device_event(const Event& event, const Span& span);
  void add_host_call(const Event& event, const Span& span);
  void add_operator(const Event& event, const Span& span);
  void join_kernels_and_launches();
  void read_header(const Json& header);
  void place_groups(std::vector<std::string>& warnings);
  void warn_of_gaps(std::vector<std::string>& warnings) const;
  int stream_of(std::int64_t id);

  RankProfile profile_;
  ShapeTable shapes_{profile_};
  /// By event of the profile.
  std::vector<std::int64_t> operator_ids_;
  std::unordered_map<std::int64_t, Operator> operators_;
  /// By correlation.
  std::unordered_map<std::int64_t, HostCall> launches_;
  std::map<std::int64_t, std::pair<StreamWait, std::int64_t>> waits_with_operators_;
  std::vector<HostCall> syncs_;
  std::unordered_map<std::string, KernelKind> kinds_;
  std::map<std::int64_t, int> streams_;
  std::set<std::int64_t> devices_;
  bool has_shapes_ = false;
};

}  // namespace stepcast::kineto
