#pragma once

// How a job is spread over the devices.

#include <cstdint>
#include <memory>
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
  /// Both regroup a stage's ranks, which must be consecutive. A dense model has expert_tp 0.
  /// So do sheets, whose ep is a factor of dp.
  int ep = 1;
  int expert_tp = 0;
  /// ZeRO shards over this many of the dp x sp ranks. 0: over all.
  int zero_group = 0;
  /// If set, it splits every operator, and dp, sp and tp only give the mesh its shape.
  std::shared_ptr<const ShardingPlan> plan;

  /// Parts of the model. DualPipe holds each of its `pp` parts twice.
  [[nodiscard]] int chunks() const {
    return schedule == ScheduleKind::dualpipe ? pp : pp * virtual_stages;
  }
  /// The four axes, and over them `expert_tp`, `ep` and `expert_dp`, and `dp_shard` and
  /// `dp_replica`.
  [[nodiscard]] Mesh mesh() const;
  bool operator==(const Layout&) const = default;
};

}  // namespace stepcast
