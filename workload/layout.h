#pragma once

// How a job is spread over the devices.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/mesh.h"
#include "workload/pipeline/schedule.h"

namespace stepcast {

enum class SpStyle : std::uint8_t { ring, ulysses, allgather };
template <>
inline constexpr auto enum_names<SpStyle> = std::array{"ring", "ulysses", "allgather"};

enum class SplitRule : std::uint8_t { even, ends_count, balanced };
template <>
inline constexpr auto enum_names<SplitRule> = std::array{"even", "ends-count", "balanced"};

struct ShardingPlan;

struct Layout {
  int dp = 1;
  int tp = 1;
  int pp = 1;
  int sp = 1;
  SpStyle sp_style = SpStyle::ring;
  bool sequence_parallel = false;
  int zero = 0;
  ScheduleKind schedule = ScheduleKind::one_f_one_b;
  SplitRule split_rule = SplitRule::even;
  /// Layers in each chunk. If not empty, it replaces `split_rule`.
  std::vector<int> chunk_layers;
  /// The four axes, the fastest-varying first.
  std::vector<std::string> order{"tp", "sp", "dp", "pp"};

  int virtual_stages = 1;
  /// The order of the `custom` schedule.
  Schedule custom_schedule;
  /// EP and expert TP re-factor a stage's ranks, which must be consecutive. expert_tp is 0 for a
  /// dense model, and for a model from sheets, whose ep is a factor of dp.
  int ep = 1;
  int expert_tp = 0;
  /// ZeRO shards over this many of the dp x sp ranks. 0: over all.
  int zero_group = 0;
  /// If set, it splits every operator, and dp, sp and tp only give the mesh its shape.
  std::shared_ptr<const ShardingPlan> plan;
  /// Set only by a tool that places the two users of a tied weight itself.
  std::optional<bool> tied_users_share_a_stage;
  /// Under `ring`, so many neighbours first exchange heads, and the ring joins those groups.
  int ulysses_degree = 1;
  /// The steady state of 1F1B pairs each forward pass with the backward pass after it.
  bool ep_overlap = false;

  /// The sp ranks that attention splits its heads over.
  [[nodiscard]] int head_ranks() const {
    return sp_style == SpStyle::ulysses ? sp : ulysses_degree;
  }

  [[nodiscard]] const ScheduleTraits& traits() const { return traits_of(schedule); }
  /// As in the traits, but exact for a custom schedule too.
  [[nodiscard]] bool splits_backward() const {
    return traits().from_file ? custom_schedule.splits_backward() : traits().splits_backward;
  }
  [[nodiscard]] bool pairs_passes() const {
    return traits().from_file ? custom_schedule.pairs_passes()
                              : traits().pairs_passes || ep_overlap;
  }
  /// How many stages hold each chunk.
  [[nodiscard]] int model_copies() const { return traits().bidirectional ? 2 : 1; }
  /// The parts that the model is cut into.
  [[nodiscard]] int chunks() const { return traits().bidirectional ? pp : pp * virtual_stages; }
  /// Under a bidirectional schedule, of the model's first copy.
  [[nodiscard]] int stage_of_chunk(int chunk) const {
    if (!custom_schedule.stage_of_chunk.empty()) return custom_schedule.stage_of_chunk[chunk];
    return traits().v_shaped && chunk >= pp ? pp - 1 - chunk % pp : chunk % pp;
  }
  /// Whether the embedding and the head are on one stage.
  [[nodiscard]] bool ends_share_a_stage() const {
    const std::vector<int>& custom = custom_schedule.stage_of_chunk;
    return tied_users_share_a_stage.value_or(pp == 1 || traits().v_shaped ||
                                             (!custom.empty() && custom.front() == custom.back()));
  }
  /// The four axes, and over them `expert_tp`, `ep` and `expert_dp`, `dp_shard` and
  /// `dp_replica`, `expert_shard` and `expert_replica`, and `sp_heads` and `sp_ring`.
  [[nodiscard]] Mesh mesh() const;
  bool operator==(const Layout&) const = default;
};

}  // namespace stepcast
