#pragma once

// Lists a search's families: its degrees, micro-batches, ZeRO and batches.

#include "tools/search/space.h"

namespace stepcast {

/// Kernels are saturated well below this, and a larger micro-batch widens the bubble.
inline constexpr std::int64_t max_micro_batch_tokens = 32'768;

/// The layouts that run the same modules in different pipelines. A search lists tens of thousands
/// of families and reads few of them, so their sizes stay numbers until then.
struct LayoutFamily {
  int devices = 0;
  int dp = 1;
  int tp = 1;
  int pp = 1;
  int sp = 1;
  int micro_batch = 1;
  int batch = 0;
  int zero = 0;
  /// Each of these is 0 if the search leaves its key alone.
  int ep = 0;
  int expert_tp = 0;
  int zero_group = 0;
  /// Its values of all other keys. Families with equal ones have the same pointer.
  const Changes* others = nullptr;
};

/// It must outlive the families that it lists.
class FamilyLister {
 public:
  explicit FamilyLister(const SearchSpace& space);

  /// The numbers of devices below the cluster's that the degrees can multiply to.
  [[nodiscard]] std::set<int> smaller_counts() const;
  /// The families that use exactly so many devices. They are the same on any cluster that has as
  /// many, so a larger cluster never has a slower answer.
  std::vector<LayoutFamily> families(int devices);
  [[nodiscard]] Changes changes_of(const LayoutFamily& family) const;

 private:
  using Sizes = std::vector<int>;

  /// Varies the key over its fixed values or, if it is open, over `defaults(family)`.
  template <class Defaults>
  void vary(std::vector<LayoutFamily>& all, const std::string& key, int LayoutFamily::* size,
            Defaults defaults) const;
  [[nodiscard]] std::vector<LayoutFamily> meshes(int devices) const;
  void vary_experts(std::vector<LayoutFamily>& all) const;
  [[nodiscard]] Sizes micro_batches(const LayoutFamily& family) const;
  /// The largest batch within the tolerance that is a multiple of `unit`.
  [[nodiscard]] std::optional<int> batch_in_units(int devices, std::int64_t unit) const;
  [[nodiscard]] int batch_of(const LayoutFamily& family) const;
  [[nodiscard]] bool may_be_legal(const LayoutFamily& family) const;
  [[nodiscard]] Sizes zero_stages(const LayoutFamily& family) const;
  [[nodiscard]] Sizes zero_groups(const LayoutFamily& family) const;
  const std::vector<const Changes*>& others_of(const LayoutFamily& family);
  void keep_gradient_format(Changes& others) const;

  const SearchSpace& space_;
  const Settings& given_;
  bool has_experts_;
  int usual_zero_;
  int seq_len_;
  int batch_;
  /// The sequences by which the batch may change.
  int batch_tolerance_;
  /// With a tolerance nearly any number of devices has legal layouts, which would be too many to
  /// try. The best are all the devices, and those numbers with the most factors of two.
  std::set<int> counts_with_tolerance_;
  std::set<Changes> others_;
  /// By whether tp is above 1, sp is above 1, and ZeRO is above 1.
  std::map<std::array<bool, 3>, std::vector<const Changes*>> others_by_sizes_;
};

}  // namespace stepcast
