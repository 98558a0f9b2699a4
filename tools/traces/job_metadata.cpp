#include "tools/traces/job_metadata.h"

namespace stepcast {

void write_job_metadata(const Scenario& scenario, const Prediction& prediction,
                        const BlockSizes& sizes, chakra::StepcastAttributes& metadata) {
  metadata.texts["software"] = scenario.settings.to_yaml("software");
  metadata.texts["precision"] = name_of(scenario.job.training.precision);
  metadata.numbers["parameters"] = {static_cast<double>(prediction.totals.parameters)};
  metadata.numbers["model_flops"] = {prediction.totals.step_flops.count};
  metadata.numbers["tokens"] = {scenario.job.step_tokens()};
  metadata.numbers["allocator_blocks"] = {static_cast<double>(sizes.largest_tensor.count()),
                                          static_cast<double>(sizes.tp_buffer.count())};
}

JobMetadata read_job_metadata(const chakra::StepcastAttributes& metadata) {
  constexpr double max_flops = 1e30;
  const std::vector<double>& blocks = metadata.list("allocator_blocks", 2);
  return {{.parameters = checked_round(metadata.list("parameters", 1).front()),
           .step_flops = {metadata.list("model_flops", 1, max_flops).front()}},
          metadata.list("tokens", 1).front(),
          from_name<DataType>(metadata.text("precision")).value_or(DataType::bf16),
          {Bytes(checked_round(blocks[0])), Bytes(checked_round(blocks[1]))}};
}

}  // namespace stepcast
