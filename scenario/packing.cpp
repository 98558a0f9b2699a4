#include "scenario/packing.h"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include "core/quantity.h"

namespace stepcast {
namespace {

/// No two replicas are alike, so each stage of each one is simulated.
constexpr int max_replica_stages = 16'384;
constexpr double max_drawn_documents = 1e9;
/// Micro-batches whose attention differs by less than this share their kernels' times.
constexpr double level_ratio = 1.02;

void check_effort(const Scenario& scenario, int steps) {
  const Job& job = scenario.job;
  const double documents = steps * job.step_tokens() / job.training.documents.mean_length();
  const auto refuse_above = [&](double limit, double count, const char* what) {
    if (count <= limit) return;
    throw scenario.settings.error(
        {"training.documents"},
        fmt::format("training.documents has several lengths, which are simulated for at most {} "
                    "{}. This job has {}. Give one length.",
                    with_commas(std::llround(limit)), what, with_commas(std::llround(count))));
  };
  refuse_above(max_replica_stages, job.layout.dp * job.layout.pp, "replicas x stages");
  refuse_above(max_drawn_documents, documents, "documents in all steps");
}

/// The length of equal documents that would take the same work under causal attention.
double effective_length(const Training& training, std::uint64_t first_sequence) {
  double squares = 0;
  for (int index = 0; index < training.micro_batch; ++index) {
    for (const double size :
         training.documents.lengths_in(first_sequence + index, training.seq_len))
      squares += size * size;
  }
  return squares / training.micro_batch / training.seq_len;
}

}  // namespace

std::vector<DeviceVariation> draw_documents(const Scenario& scenario, int steps) {
  check_effort(scenario, steps);
  const Job& job = scenario.job;
  std::vector<DeviceVariation> variations(steps, scenario.uneven);
  std::map<long, int> index_of_level;
  std::vector<DocumentLength> levels;
  double sum = 0;
  std::uint64_t sequence = scenario.seed * 0x9E3779B97F4A7C15U;
  for (DeviceVariation& step : variations) {
    step.documents_of_replica.resize(job.layout.dp);
    for (int batch = 0; batch < job.micro_batches() * job.layout.dp; ++batch) {
      const long level =
          std::lround(std::log(effective_length(job.training, sequence)) / std::log(level_ratio));
      const auto [entry, is_new] = index_of_level.try_emplace(level, length(levels));
      if (is_new) levels.push_back({std::pow(level_ratio, level)});
      step.documents_of_replica[batch % job.layout.dp].push_back(entry->second);
      sum += levels[entry->second].own;
      sequence += job.training.micro_batch;
    }
  }
  // Against the sample's own mean, so that a small sample changes the spread but not the work.
  for (DocumentLength& level : levels)
    level.mean = sum / steps / job.micro_batches() / job.layout.dp;
  for (DeviceVariation& step : variations) step.document_lengths = levels;
  return variations;
}

}  // namespace stepcast
