#include "tools/search/families.h"

#include <algorithm>
#include <bit>

#include "scenario/cluster/read_fabric.h"

namespace stepcast {
namespace {

/// Below this, ring attention has too little to compute while its keys travel.
constexpr int min_tokens_per_sp_rank = 2048;

class FamilyLister {
 public:
  explicit FamilyLister(const SearchSpace& space)
      : space_(space),
        given_(space.given()),
        model_(space.model()),
        devices_(space.devices()),
        batch_(space.batch_of({})),
        batch_tolerance_(static_cast<int>(
            batch_ * parse_number(given_.text_or_default("training.batch_tolerance")) + 1e-9)) {}

  [[nodiscard]] std::set<int> smaller_counts() const {
    // A placement names a device for each rank of the whole cluster.
    if (!space_.is_open("parallel.placement")) return {};
    KeyValues stages;
    for (int pp = 1; pp <= model_.layers; ++pp) stages.push_back(std::to_string(pp));
    const int tp_limit = model_.split_limit(Split::tp);
    std::set<int> counts{1};
    for (const auto& [key, usual] :
         {std::pair{"parallel.dp", divisors(given_.count("training.global_batch"))},
          {"parallel.tp", divisors(tp_limit > 0 ? tp_limit : devices_)},
          {"parallel.sp", divisors(given_.count("training.seq_len"))},
          {"parallel.pp", stages}}) {
      std::set<int> products;
      for (const std::string& text : space_.is_open(key) ? usual : space_.values_of(key)) {
        const std::int64_t degree = parse_count(text);
        for (auto count = counts.begin(); count != counts.end() && *count * degree < devices_;
             ++count)
          products.insert(static_cast<int>(*count * degree));
      }
      counts = std::move(products);
    }
    counts.merge(counts_with_tolerance());
    counts.erase(devices_);
    return counts;
  }

  [[nodiscard]] std::vector<Changes> families(int devices) const {
    const bool has_experts = model_.has_experts();
    std::vector<Changes> all = meshes(devices);
    const auto drop_illegal = [&] {
      std::erase_if(all,
                    [&](const Changes& each) { return devices < devices_ && !may_be_legal(each); });
    };
    for (auto mesh = all.begin(); mesh != all.end() && devices < devices_; ++mesh) {
      mesh->insert({{"cluster.devices", std::to_string(devices)},
                    {"cluster.unused_devices", std::to_string(devices_ - devices)}});
    }
    drop_illegal();
    if (has_experts) {
      space_.vary(all, "parallel.expert_tp", expert_tp_values);
      space_.vary(all, "parallel.ep", [&](const Changes& so_far) {
        const int ranks =
            devices / count_in(so_far, "parallel.pp") / count_in(so_far, "parallel.expert_tp");
        return divisors(model_.split_limit(Split::ep), [&](int ep) { return ranks % ep == 0; });
      });
    }
    space_.vary(all, "training.micro_batch",
                [&](const Changes& so_far) { return micro_batches(so_far); });
    drop_illegal();
    if (batch_tolerance_ > 0)
      vary_key(all, "training.global_batch",
               [&](const Changes& so_far) { return batches(so_far); });
    space_.vary(all, "parallel.zero", [&](const Changes& so_far) { return zero_stages(so_far); });
    space_.vary(all, "parallel.sequence_parallel", [&](const Changes& so_far) {
      if (count_in(so_far, "parallel.tp") == 1) return KeyValues{""};
      return has_experts ? KeyValues{"true"}
                         : KeyValues{"true", "false"};  // Megatron's experts need it.
    });
    // Megatron's ring attention supports neither a sliding window nor sparse attention.
    const bool avoids_ring =
        (model_.any("sliding_window") || model_.any("index_topk")) && obeys_launch_rules(given_);
    space_.vary(all, "parallel.sp_style", [&](const Changes& so_far) {
      return avoids_ring && count_in(so_far, "parallel.sp") > 1 ? KeyValues{"allgather", "ulysses"}
                                                                : KeyValues{""};
    });
    if (space_.features().tunes("zero_group", "parallel.zero_group"))
      space_.vary(all, "parallel.zero_group",
                  [&](const Changes& so_far) { return zero_groups(so_far); });
    for (const std::string& key : space_.listed_keys()) {
      if (!all.empty() && !all.front().contains(key) && SearchSpace::varies_by_family(key))
        space_.vary(all, key);
    }
    keep_gradient_format(all);
    return all;
  }

 private:
  [[nodiscard]] std::vector<Changes> meshes(int devices) const {
    const int domain =
        given_.has("cluster.scale_up.size") ? given_.count("cluster.scale_up.size") : 1;
    const int seq_len = given_.count("training.seq_len");
    const int tp_limit = model_.split_limit(Split::tp);
    std::vector<Changes> all(1);
    const auto add = [&](const std::string& key, bool open, auto suits) {
      if (space_.is_open(key) != open) return;
      space_.vary(all, key, [&](const Changes& so_far) {
        return divisors(remaining_degree(devices, so_far), suits);
      });
    };
    // Fixed degrees come first, so that the open ones divide what they leave.
    for (const bool open : {false, true}) {
      add("parallel.tp", open, [&](int tp) {
        return tp_limit % tp == 0 && (devices <= domain || domain % tp == 0 || 8 % tp == 0);
      });
      add("parallel.sp", open, [&](int sp) {
        return sp == 1 || (seq_len % sp == 0 && seq_len / sp >= min_tokens_per_sp_rank);
      });
      add("parallel.pp", open, [&](int pp) { return pp <= model_.layers; });
    }
    std::vector<Changes> matching;
    for (Changes& mesh : all) {
      const int dp = remaining_degree(devices, mesh);
      const auto is_dp = [&](const std::string& text) { return parse_count(text) == dp; };
      if (!space_.is_open("parallel.dp") &&
          std::ranges::none_of(space_.values_of("parallel.dp"), is_dp))
        continue;
      mesh["parallel.dp"] = std::to_string(dp);
      matching.push_back(std::move(mesh));
    }
    if (!matching.empty() || devices < devices_) return matching;
    space_.vary(all, "parallel.dp");
    return all;  // All of these are illegal, and reading them gives the reason.
  }

  [[nodiscard]] KeyValues micro_batches(const Changes& so_far) const {
    const std::int64_t dp = count_in(so_far, "parallel.dp");
    const std::int64_t tokens = given_.count("training.seq_len") / count_in(so_far, "parallel.sp");
    KeyValues sizes{"1"};
    for (int size = 2; size * tokens <= max_micro_batch_tokens && batch_in_units(so_far, dp * size);
         size *= 2)
      sizes.push_back(std::to_string(size));
    return sizes;
  }

  /// With a tolerance nearly any number of devices has legal layouts, which would be too many to
  /// try. The best are all the devices, and those numbers with the most factors of two.
  [[nodiscard]] std::set<int> counts_with_tolerance() const {
    std::set<int> counts;
    for (int unit = 1; batch_tolerance_ > 0 && unit <= devices_; unit *= 2)
      counts.insert(devices_ / unit * unit);
    return counts;
  }

  /// The largest batch within the tolerance that is a multiple of `unit`.
  [[nodiscard]] std::optional<int> batch_in_units(const Changes& so_far, std::int64_t unit) const {
    const bool may_change = batch_tolerance_ > 0 &&
                            (!so_far.contains("cluster.devices") ||
                             counts_with_tolerance().contains(count_in(so_far, "cluster.devices")));
    const int change = may_change ? batch_tolerance_ : 0;
    const std::int64_t batch = (batch_ + change) / unit * unit;
    if (batch < batch_ - change) return std::nullopt;
    return static_cast<int>(batch);
  }

  /// A larger batch is faster for each token, and interleaving needs a multiple of pp
  /// micro-batches.
  [[nodiscard]] KeyValues batches(const Changes& so_far) const {
    const std::int64_t unit =
        std::int64_t{count_in(so_far, "parallel.dp")} * count_in(so_far, "training.micro_batch");
    const int batch = batch_in_units(so_far, unit * count_in(so_far, "parallel.pp"))
                          .value_or(batch_in_units(so_far, unit).value_or(batch_));
    return {batch == batch_ ? "" : std::to_string(batch)};
  }

  /// Whether the degrees chosen so far divide the devices and the batch. Families on fewer devices
  /// than all are so many that those which fail this aren't worth reading.
  [[nodiscard]] bool may_be_legal(const Changes& so_far) const {
    const auto count = [&](const std::string& key) -> std::int64_t {
      return so_far.contains(key) ? count_in(so_far, key) : 1;
    };
    const std::int64_t ranks = count("parallel.dp") * count("parallel.tp") * count("parallel.sp");
    return ranks * count("parallel.pp") == count("cluster.devices") &&
           ranks % (count("parallel.ep") * count("parallel.expert_tp")) == 0 &&
           batch_in_units(so_far, count("parallel.dp") * count("training.micro_batch"));
  }

  [[nodiscard]] KeyValues zero_stages(const Changes& so_far) const {
    const int usual = given_.count("software.defaults.zero");
    const bool has_replicas = count_in(so_far, "parallel.dp") > 1 ||
                              count_in(so_far, "parallel.sp") > 1 ||
                              (model_.has_experts() && count_in(so_far, "parallel.tp") > 1);
    // ZeRO 2 and 3 communicate for every micro-batch, and a pipeline needs many.
    const int highest = count_in(so_far, "parallel.pp") == 1 ? 3 : 1;
    KeyValues stages;
    for (int zero = 0; zero <= 3; ++zero) {
      if (zero == usual || (has_replicas && zero <= highest))
        stages.push_back(std::to_string(zero));
    }
    return stages;
  }

  /// Besides all ranks: one domain's, and every fourth multiple of that.
  [[nodiscard]] KeyValues zero_groups(const Changes& so_far) const {
    const int ranks = count_in(so_far, "parallel.dp") * count_in(so_far, "parallel.sp");
    KeyValues groups{""};
    if (count_in(so_far, "parallel.zero") < 3) return groups;
    const auto domain = static_cast<unsigned>(devices_in_domain(given_));
    const int first = static_cast<int>(std::bit_floor(domain)) / count_in(so_far, "parallel.tp");
    const std::int64_t expert_ranks = model_.has_experts()
                                          ? std::int64_t{1} * count_in(so_far, "parallel.ep") *
                                                count_in(so_far, "parallel.expert_tp")
                                          : 1;
    for (std::int64_t group = first; group > 0 && group < ranks; group *= 4) {
      if (group > 1 && ranks % group == 0 && group % count_in(so_far, "parallel.sp") == 0 &&
          group * count_in(so_far, "parallel.tp") % expert_ranks == 0)
        groups.push_back(std::to_string(group));
    }
    return groups;
  }

  /// Under `auto`, ZeRO 2 and 3 would also round the gradients to 16 bits, which nobody asked for.
  void keep_gradient_format(std::vector<Changes>& all) const {
    if (!space_.is_open("training.grad_precision") || !space_.is_open("parallel.zero") ||
        !given_.is("software.defaults.grad_precision", "auto"))
      return;
    const char* key = "training.precision";
    for (Changes& family : all) {
      const std::string& precision = family.contains(key) ? family.at(key) : given_.text(key);
      if (count_in(family, "parallel.zero") >= 2 && !same_name(precision, "fp16"))
        family["training.grad_precision"] = "fp32";
    }
  }

  const SearchSpace& space_;
  const Settings& given_;
  const Model& model_;
  int devices_;
  int batch_;
  /// The sequences by which the batch may change.
  int batch_tolerance_;
};

}  // namespace

std::set<int> smaller_counts(const SearchSpace& space) {
  return FamilyLister(space).smaller_counts();
}

std::vector<Changes> list_families(const SearchSpace& space, int devices) {
  return FamilyLister(space).families(devices);
}

}  // namespace stepcast
