#pragma once

// A sharding plan as JSON. docs/guides/shard.md has the format.

#include <filesystem>
#include <iosfwd>

#include "workload/plan/plan.h"

namespace stepcast {

inline constexpr std::string_view plan_format = "stepcast-plan";

struct PlanFile {
  /// What it was made for. The maps have config keys, with values as in a config.
  std::string model;
  std::string graph_hash;
  std::map<std::string, std::string> cluster;
  std::map<std::string, std::string> layout;
  ShardingPlan plan;
};

void write_plan_file(std::ostream& out, const PlanFile& file);
/// Throws an InputError that names the file.
PlanFile read_plan_file(const std::filesystem::path& path);

}  // namespace stepcast
