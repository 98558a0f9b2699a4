#pragma once

// What to train, and how. Everything in `workload` takes a Job as valid; `scenario` checks it.

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "workload/framework.h"
#include "workload/layout.h"
#include "workload/model.h"
#include "workload/training.h"

namespace stepcast {

class Modules;
struct Strategy;
/// Changes the modules' unsharded graphs, and their strategies, which are indexed alike.
using ModulePass = std::function<void(Modules&, std::vector<Strategy>&)>;

struct Job {
  Model model;
  Training training;
  Layout layout;
  Framework framework;
  /// A tool's own pass, if it lowers models as another program does. It runs just before sharding.
  std::shared_ptr<const ModulePass> extra_pass;

  /// In one step, on each pipeline.
  [[nodiscard]] int micro_batches() const {
    return training.global_batch / training.micro_batch / layout.dp;
  }
  [[nodiscard]] double step_tokens() const {
    return 1.0 * training.global_batch * (training.decodes ? 1 : training.seq_len);
  }
  [[nodiscard]] std::int64_t padded_vocab() const {
    return round_up(model.vocab, checked_multiply(framework.vocab_multiple, layout.tp));
  }
  /// The same job on one device, as a single micro-batch. The vocabulary keeps its padding.
  [[nodiscard]] Job unsharded() const;

  /// In a pipeline, FSDP2 keeps the weights gathered and reduces only after the last micro-batch
  /// (torch/distributed/pipelining/stage.py), which is level 1.
  [[nodiscard]] int zero_in_effect() const {
    return layout.zero == 3 && layout.pp > 1 && framework.fsdp == FsdpKind::fsdp2 ? 1 : layout.zero;
  }
  bool operator==(const Job&) const = default;
};

}  // namespace stepcast
