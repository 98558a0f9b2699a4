#include "tools/search/families.h"

#include <algorithm>
#include <bit>

#include "core/lists.h"
#include "scenario/cluster/read_fabric.h"

namespace stepcast {
namespace {

/// Below this, ring attention has too little to compute while its keys travel.
constexpr int min_tokens_per_sp_rank = 2048;

struct SizeKey {
  std::string_view name;
  int LayoutFamily::* size;
  bool is_optional = false;
};

constexpr auto size_keys =
    std::to_array<SizeKey>({{"parallel.dp", &LayoutFamily::dp},
                            {"parallel.tp", &LayoutFamily::tp},
                            {"parallel.pp", &LayoutFamily::pp},
                            {"parallel.sp", &LayoutFamily::sp},
                            {"training.micro_batch", &LayoutFamily::micro_batch},
                            {"parallel.zero", &LayoutFamily::zero},
                            {"parallel.ep", &LayoutFamily::ep, true},
                            {"parallel.expert_tp", &LayoutFamily::expert_tp, true},
                            {"parallel.zero_group", &LayoutFamily::zero_group, true}});

std::vector<int> fixed_sizes(const SearchSpace& space, const std::string& key) {
  std::vector<int> sizes;
  for (const std::string& text : space.values_of(key)) {
    if (const auto size = static_cast<int>(parse_count(text)); !contains(sizes, size))
      sizes.push_back(size);
  }
  return sizes;
}

/// What tp, sp and pp leave of the devices. It is 1 if they don't divide them, which reading the
/// layout then reports.
int degree_left(const LayoutFamily& family) {
  const Int128 taken = Int128{family.tp} * family.sp * family.pp;
  return family.devices % taken == 0 ? static_cast<int>(family.devices / taken) : 1;
}

std::int64_t expert_ranks(const LayoutFamily& family) {
  return std::int64_t{std::max(1, family.ep)} * std::max(1, family.expert_tp);
}

}  // namespace

FamilyLister::FamilyLister(const SearchSpace& space)
    : space_(space),
      given_(space.given()),
      has_experts_(space.model().has_experts()),
      usual_zero_(given_.count("software.defaults.zero")),
      seq_len_(given_.count("training.seq_len")),
      batch_(space.batch()),
      batch_tolerance_(static_cast<int>(
          batch_ * parse_number(given_.text_or_default("training.batch_tolerance")) + 1e-9)) {
  for (int unit = 1; batch_tolerance_ > 0 && unit <= space.devices(); unit *= 2)
    counts_with_tolerance_.insert(space.devices() / unit * unit);
}

std::set<int> FamilyLister::smaller_counts() const {
  // A placement names a device for each rank of the whole cluster.
  if (!space_.is_open("parallel.placement")) return {};
  const int devices = space_.devices();
  Sizes stages;
  for (int pp = 1; pp <= space_.model().layers; ++pp) stages.push_back(pp);
  const int tp_limit = space_.model().split_limit(Split::tp);
  std::set<int> counts{1};
  for (const auto& [key, usual] : {std::pair{"parallel.dp", divisors_of(batch_)},
                                   {"parallel.tp", divisors_of(tp_limit > 0 ? tp_limit : devices)},
                                   {"parallel.sp", divisors_of(seq_len_)},
                                   {"parallel.pp", stages}}) {
    std::set<int> products;
    for (const std::int64_t degree : space_.is_open(key) ? usual : fixed_sizes(space_, key)) {
      for (auto count = counts.begin(); count != counts.end() && *count * degree < devices; ++count)
        products.insert(static_cast<int>(*count * degree));
    }
    counts = std::move(products);
  }
  counts.insert(counts_with_tolerance_.begin(), counts_with_tolerance_.end());
  counts.erase(devices);
  return counts;
}

template <class Defaults>
void FamilyLister::vary(std::vector<LayoutFamily>& all, const std::string& key,
                        int LayoutFamily::* size, Defaults defaults) const {
  const bool is_open = space_.is_open(key);
  Sizes sizes = is_open ? Sizes() : fixed_sizes(space_, key);
  std::vector<LayoutFamily> varied;
  for (const LayoutFamily& family : all) {
    if (is_open) sizes = defaults(family);
    space_.check_count(key, length(varied) + length(sizes));
    for (const int each : sizes) varied.emplace_back(family).*size = each;
  }
  all = std::move(varied);
}

std::vector<LayoutFamily> FamilyLister::families(int devices) {
  std::vector<LayoutFamily> all = meshes(devices);
  const auto drop_illegal = [&] {
    if (devices < space_.devices())
      std::erase_if(all, [&](const LayoutFamily& each) { return !may_be_legal(each); });
  };
  drop_illegal();
  vary_experts(all);
  vary(all, "training.micro_batch", &LayoutFamily::micro_batch,
       [&](const LayoutFamily& family) { return micro_batches(family); });
  drop_illegal();
  for (LayoutFamily& family : all) family.batch = batch_of(family);
  vary(all, "parallel.zero", &LayoutFamily::zero,
       [&](const LayoutFamily& family) { return zero_stages(family); });
  std::vector<LayoutFamily> with_others;
  for (const LayoutFamily& family : all) {
    for (const Changes* others : others_of(family))
      with_others.emplace_back(family).others = others;
    space_.check_count("search", length(with_others));
  }
  const std::string key = "parallel.zero_group";
  if (space_.features().tunes("zero_group", key) || space_.listed_keys().contains(key))
    vary(with_others, key, &LayoutFamily::zero_group,
         [&](const LayoutFamily& family) { return zero_groups(family); });
  return with_others;
}

Changes FamilyLister::changes_of(const LayoutFamily& family) const {
  Changes changes = *family.others;
  for (const auto& [name, size, is_optional] : size_keys) {
    if (!is_optional || family.*size > 0) changes.emplace(name, std::to_string(family.*size));
  }
  if (family.batch != batch_) changes["training.global_batch"] = std::to_string(family.batch);
  if (const int unused = space_.devices() - family.devices; unused > 0) {
    changes["cluster.devices"] = std::to_string(family.devices);
    changes["cluster.unused_devices"] = std::to_string(unused);
  }
  return changes;
}

std::vector<LayoutFamily> FamilyLister::meshes(int devices) const {
  const int domain = given_.count_or("cluster.scale_up.size", 1);
  const int tp_limit = space_.model().split_limit(Split::tp);
  std::vector<LayoutFamily> all{{.devices = devices}};
  const auto add = [&](const std::string& key, int LayoutFamily::* size, bool open, auto suits) {
    if (space_.is_open(key) == open)
      vary(all, key, size,
           [&](const LayoutFamily& family) { return divisors_of(degree_left(family), suits); });
  };
  // Fixed degrees come first, so that the open ones divide what they leave.
  for (const bool open : {false, true}) {
    add("parallel.tp", &LayoutFamily::tp, open, [&](int tp) {
      return tp_limit % tp == 0 && (devices <= domain || domain % tp == 0 || 8 % tp == 0);
    });
    add("parallel.sp", &LayoutFamily::sp, open, [&](int sp) {
      return sp == 1 || (seq_len_ % sp == 0 && seq_len_ / sp >= min_tokens_per_sp_rank);
    });
    add("parallel.pp", &LayoutFamily::pp, open,
        [&](int pp) { return pp <= space_.model().layers; });
  }
  vary(all, "parallel.dp", &LayoutFamily::dp,
       [](const LayoutFamily& family) { return Sizes{degree_left(family)}; });
  const auto misses = [](const LayoutFamily& family) { return family.dp != degree_left(family); };
  // If all are illegal they stay, since reading them gives the reason.
  if (devices < space_.devices() || !std::ranges::all_of(all, misses)) std::erase_if(all, misses);
  return all;
}

void FamilyLister::vary_experts(std::vector<LayoutFamily>& all) const {
  const auto varies = [&](const char* key) {
    return has_experts_ || space_.listed_keys().contains(key);
  };
  // Experts are either whole or split as the dense layers are.
  if (varies("parallel.expert_tp"))
    vary(all, "parallel.expert_tp", &LayoutFamily::expert_tp,
         [](const LayoutFamily& family) { return family.tp > 1 ? Sizes{1, family.tp} : Sizes{1}; });
  if (!varies("parallel.ep")) return;
  const int ep_limit = space_.model().split_limit(Split::ep);
  vary(all, "parallel.ep", &LayoutFamily::ep, [&](const LayoutFamily& family) {
    const int ranks = family.devices / family.pp / family.expert_tp;
    return divisors_of(ep_limit, [&](int ep) { return ranks % ep == 0; });
  });
}

FamilyLister::Sizes FamilyLister::micro_batches(const LayoutFamily& family) const {
  const std::int64_t tokens = seq_len_ / family.sp;
  Sizes sizes{1};
  for (int size = 2; size * tokens <= max_micro_batch_tokens &&
                     batch_in_units(family.devices, std::int64_t{family.dp} * size);
       size *= 2)
    sizes.push_back(size);
  return sizes;
}

std::optional<int> FamilyLister::batch_in_units(int devices, std::int64_t unit) const {
  const int change = counts_with_tolerance_.contains(devices) ? batch_tolerance_ : 0;
  const std::int64_t batch = (batch_ + change) / unit * unit;
  if (batch < batch_ - change) return std::nullopt;
  return static_cast<int>(batch);
}

/// A larger batch is faster for each token, and interleaving needs a multiple of pp micro-batches.
int FamilyLister::batch_of(const LayoutFamily& family) const {
  const std::int64_t unit = std::int64_t{family.dp} * family.micro_batch;
  return batch_in_units(family.devices, unit * family.pp)
      .value_or(batch_in_units(family.devices, unit).value_or(batch_));
}

/// Whether the degrees chosen so far divide the devices and the batch. Families on fewer devices
/// than all are so many that those which fail this aren't worth reading.
bool FamilyLister::may_be_legal(const LayoutFamily& family) const {
  const Int128 ranks = Int128{family.dp} * family.tp * family.sp;
  return ranks * family.pp == family.devices && ranks % expert_ranks(family) == 0 &&
         batch_in_units(family.devices, std::int64_t{family.dp} * family.micro_batch);
}

FamilyLister::Sizes FamilyLister::zero_stages(const LayoutFamily& family) const {
  const bool has_replicas = family.dp > 1 || family.sp > 1 || (has_experts_ && family.tp > 1);
  // ZeRO 2 and 3 communicate for every micro-batch, and a pipeline needs many.
  const int highest = family.pp == 1 ? 3 : 1;
  Sizes stages;
  for (int zero = 0; zero <= 3; ++zero) {
    if (zero == usual_zero_ || (has_replicas && zero <= highest)) stages.push_back(zero);
  }
  return stages;
}

/// Besides all ranks: one domain's, and every fourth multiple of that.
FamilyLister::Sizes FamilyLister::zero_groups(const LayoutFamily& family) const {
  Sizes groups{0};
  if (family.zero < 3) return groups;
  const std::int64_t ranks = std::int64_t{family.dp} * family.sp;
  const auto domain = static_cast<unsigned>(devices_in_domain(given_));
  for (std::int64_t group = std::bit_floor(domain) / family.tp; group > 0 && group < ranks;
       group *= 4) {
    if (group > 1 && ranks % group == 0 && group % family.sp == 0 &&
        group * family.tp % expert_ranks(family) == 0)
      groups.push_back(static_cast<int>(group));
  }
  return groups;
}

const std::vector<const Changes*>& FamilyLister::others_of(const LayoutFamily& family) {
  const auto [known, is_new] =
      others_by_sizes_.try_emplace({family.tp > 1, family.sp > 1, family.zero > 1});
  if (!is_new) return known->second;
  std::vector<Changes> all(1);
  space_.vary(all, "parallel.sequence_parallel", [&](const Changes&) {
    if (family.tp == 1) return KeyValues{""};
    return has_experts_ ? KeyValues{"true"}
                        : KeyValues{"true", "false"};  // Megatron's experts need it.
  });
  // Megatron's ring attention supports neither a sliding window nor sparse attention.
  const Model& model = space_.model();
  const bool avoids_ring =
      (model.any("sliding_window") || model.any("index_topk")) && obeys_launch_rules(given_);
  space_.vary(all, "parallel.sp_style", [&](const Changes&) {
    return avoids_ring && family.sp > 1 ? KeyValues{"allgather", "ulysses"} : KeyValues{""};
  });
  for (const std::string& key : space_.listed_keys()) {
    if (!all.front().contains(key) && SearchSpace::varies_by_family(key) &&
        std::ranges::count(size_keys, key, &SizeKey::name) == 0)
      space_.vary(all, key);
  }
  for (Changes& others : all) {
    if (family.zero > 1) keep_gradient_format(others);
    known->second.push_back(&*others_.insert(std::move(others)).first);
  }
  return known->second;
}

/// Under `auto`, ZeRO 2 and 3 would also round the gradients to 16 bits, which nobody asked for.
void FamilyLister::keep_gradient_format(Changes& others) const {
  if (!space_.is_open("training.grad_precision") || !space_.is_open("parallel.zero") ||
      !given_.is("software.defaults.grad_precision", "auto"))
    return;
  const char* key = "training.precision";
  if (!same_name(others.contains(key) ? others.at(key) : given_.text(key), "fp16"))
    others["training.grad_precision"] = "fp32";
}

}  // namespace stepcast
