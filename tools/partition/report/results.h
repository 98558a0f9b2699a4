#pragma once

// What `partition` returns and writes.

#include "core/files.h"
#include "results/report.h"
#include "tools/partition/partition.h"

namespace stepcast {

struct PartitionResults {
  PartitionProblem problem;
  partition::Partition found;

  [[nodiscard]] const PipelinePlan& plan() const { return found.best.plan; }
  /// By stage: the devices of its replicas.
  [[nodiscard]] std::vector<std::vector<int>> stage_devices() const;
  /// By stage. An operator that DualPipe holds twice counts on the first of its stages.
  [[nodiscard]] std::vector<int> stage_operators() const;
  /// "resnet50: 4 stages x 2 replicas, 1f1b".
  [[nodiscard]] std::string subject() const;
};

Report partition_report(const PartitionResults& results);
Record partition_record(const PartitionResults& results);
/// A row for each rank.
std::vector<Record> placement_records(const PartitionResults& results);
std::string partition_text(const PartitionResults& results);
void write_partition_dot(std::ostream& out, const PartitionResults& results);

/// Returns whether its files replace earlier ones. Throws an InputError if one would replace the
/// input, or any other file that `partition` didn't write.
bool add_partition_folder(OutputFiles& files, const std::filesystem::path& folder,
                          const PartitionResults& results);

}  // namespace stepcast
