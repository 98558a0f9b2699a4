#pragma once

#include <deque>
#include <mutex>

#include "workload/job.h"
#include "workload/layers/modules.h"

namespace stepcast {

/// Lower bounds on the memory of a model's weights, gradients and optimizer state, under any
/// degrees. It lowers the model on one device to find their sizes, and on two replicas to find
/// which of them ZeRO shards.
class ModelState {
 public:
  explicit ModelState(Job on_one_device);

  /// What one rank holds of one copy of a module.
  [[nodiscard]] Bytes of_module(ModuleId id, const Layout& layout) const {
    return share_of(modules_[id], layout);
  }
  [[nodiscard]] Bytes of_fullest_device(const Layout& layout) const {
    return Bytes(share_of(whole_, layout).count() / layout.pp);
  }

 private:
  struct State {
    Bytes replicated;
    Bytes sharded;
  };

  static Bytes share_of(const State& state, const Layout& layout);

  std::vector<State> modules_;
  State whole_;
};

/// Shares those among the jobs that have the same state. It is thread-safe.
class StateBound {
 public:
  const ModelState& model_of(const Job& job);
  Bytes of(const Job& job) { return model_of(job).of_fullest_device(job.layout); }

 private:
  std::mutex mutex_;
  /// By the job as it is on one device.
  std::deque<std::pair<Job, ModelState>> known_;
};

}  // namespace stepcast
