#pragma once

// What to train, and how. Everything in `workload` takes a Job as valid; `scenario` checks it.

#include <cstdint>

#include "workload/framework.h"
#include "workload/layout.h"
#include "workload/model.h"
#include "workload/training.h"

namespace stepcast {

/// Where STG lowers a model in another way. The defaults are Stepcast's own.
struct Conventions {
  /// A collective serves all the consumers of a pass.
  bool shares_collectives = true;
  /// Axes that take the same step share one collective.
  bool joins_axes = true;
  /// A launch may hold several operators: fused kernels, packs and buckets.
  bool groups_operators = true;
  /// The update only adds the one micro-batch's gradient to the weight.
  bool plain_update = false;
  /// Between sheets' modules, a tensor travels as it was made, and its reader reshards it.
  bool reshards_on_arrival = false;
  /// The embedding's input gets a gradient, and a reshape reads its operand twice.
  bool counts_spare_work = false;

  bool operator==(const Conventions&) const = default;
};

struct Job {
  Model model;
  Training training;
  Layout layout;
  Framework framework;
  Conventions conventions;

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
  bool operator==(const Job&) const = default;
};

}  // namespace stepcast
