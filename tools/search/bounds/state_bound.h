#pragma once

#include <deque>
#include <mutex>

#include "workload/job.h"
#include "workload/layers/modules.h"

namespace stepcast {

/// The sizes of a `Layout`, which are much quicker to copy.
struct Degrees {
  int dp = 1;
  int tp = 1;
  int pp = 1;
  int sp = 1;
  int ep = 1;
  int expert_tp = 0;
  int zero_group = 0;

  [[nodiscard]] static Degrees of(const Layout& layout) {
    return {layout.dp, layout.tp,        layout.pp,        layout.sp,
            layout.ep, layout.expert_tp, layout.zero_group};
  }
  [[nodiscard]] Mesh mesh() const {
    return Layout{.dp = dp,
                  .tp = tp,
                  .pp = pp,
                  .sp = sp,
                  .ep = ep,
                  .expert_tp = expert_tp,
                  .zero_group = zero_group}
        .mesh();
  }
};

/// Lower bounds on the memory of a model's weights, gradients and optimizer state, under any
/// degrees. It lowers the model on one device to find their sizes, and on two replicas to find
/// which of them ZeRO shards.
class ModelState {
 public:
  explicit ModelState(Job on_one_device);

  /// What one rank holds of one copy of a module.
  [[nodiscard]] Bytes of_module(ModuleId id, const Degrees& degrees) const {
    return share_of(modules_[id], degrees);
  }
  [[nodiscard]] Bytes of_fullest_device(const Degrees& degrees) const {
    return Bytes(share_of(whole_, degrees).count() / degrees.pp);
  }

 private:
  struct State {
    Bytes replicated;
    Bytes sharded;
  };

  static Bytes share_of(const State& state, const Degrees& degrees);

  std::vector<State> modules_;
  State whole_;
};

/// Shares those among the jobs that have the same state. It is thread-safe.
class StateBound {
 public:
  const ModelState& model_of(const Job& job);
  Bytes of(const Job& job) { return model_of(job).of_fullest_device(Degrees::of(job.layout)); }

 private:
  std::mutex mutex_;
  /// By the job as it is on one device.
  std::deque<std::pair<Job, ModelState>> known_;
};

}  // namespace stepcast
