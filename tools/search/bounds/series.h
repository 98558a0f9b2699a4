#pragma once

#include <deque>
#include <mutex>

#include "tools/search/bounds/module_bounds.h"
#include "tools/search/bounds/state_bound.h"
#include "tools/search/space.h"

namespace stepcast {

/// The families that differ only in dp, pp, ZeRO and their batch. They run the same kernels in
/// their layers, so the smallest job that does so bounds them all. Threads may share it.
class Series {
 public:
  /// `changes` make that job of the `base` settings, which must outlive this.
  Series(const SearchSpace& space, const Settings& base, Changes changes, PassCache* cache)
      : space_(space), base_(base), changes_(std::move(changes)), cache_(cache) {}

  /// Under the config's own recomputation, or none if the search may choose that. Each of these is
  /// null if its job is illegal.
  const PassBounds* passes();
  /// These need `passes` to be legal. Policies are numbered as `Features::memory_policies` lists
  /// them.
  const PassBounds* recomputed(Recompute mode);
  const PassBounds* under_policy(int index);
  [[nodiscard]] int policy_count() const { return length(policies_); }
  [[nodiscard]] std::optional<int> extended_by(int index) const { return policies_[index].extends; }
  [[nodiscard]] const std::vector<Recompute>& modes() const { return modes_; }

  /// Whether each stage's first groups lie in their domains as those of the smallest job do.
  [[nodiscard]] bool times_collectives_of(const Degrees& degrees) const;

 private:
  struct Variant {
    Changes changes;
    std::optional<int> extends;
    std::once_flag once;
    std::optional<PassBounds> bounds;
  };

  const PassBounds* lower(Variant& variant);
  void describe(const Scenario& scenario);

  const SearchSpace& space_;
  const Settings& base_;
  Changes changes_;
  PassCache* cache_;
  Variant own_;
  std::array<Variant, enum_names<Recompute>.size()> by_mode_;
  std::deque<Variant> policies_;
  std::vector<Recompute> modes_;
  /// Of the smallest job. The size is 0 if its groups' places say nothing of other jobs'.
  int domain_size_ = 0;
  int ranks_ = 1;
  /// A domain's devices, and whether a job uses only as many of them as its groups fill.
  int whole_domain_ = 0;
  bool aligns_domains_ = false;
};

}  // namespace stepcast
