#include "tools/diagnose/diagnosis.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include <utility>
#include "core/lists.h"
#include "core/plain_text.h"
#include "core/statistics.h"
#include "results/run_files.h"
#include "scenario/simulate.h"
#include "workload/program/kernels.h"

namespace stepcast {
namespace {

using kineto::RankProfile;
using kineto::StepTimes;

/// In one step, of those that have a shape.
double matmul_flops(const RankProfile& profile) {
  const kineto::Steps steps = kineto::steps_of(profile);
  double sum = 0;
  for (const kineto::DeviceEvent& event : profile.events) {
    if (event.kind == KernelKind::matmul && event.shape != kineto::none && event.opens_call &&
        steps.has(event))
      sum += flops_of(profile.matmuls[event.shape]).count;
  }
  return sum / steps.count;
}

/// The prediction goes through its own timeline, so that both sides are measured in one way.
struct PredictedRanks {
  Folding folding;
  std::vector<RankProfile> by_class;
};

PredictedRanks predict_ranks(const Scenario& scenario, std::vector<std::string>& warnings) {
  const Prediction prediction = simulate(scenario, {.timeline = true});
  warnings.insert(warnings.end(), prediction.warnings.begin(), prediction.warnings.end());
  std::stringstream timeline;
  write_timeline(timeline, prediction);
  return {prediction.outcome.folding,
          kineto::read_profiles(timeline, scenario.settings.source(), warnings)};
}

class Diagnoser {
 public:
  Diagnoser(const std::vector<RankProfile>& profiles, std::vector<std::string>& warnings)
      : profiles_(profiles), warnings_(warnings), fastest_(kineto::fastest_calls(profiles)) {
    found_.device = profiles.front().device;
    found_.world_size = profiles.front().world_size;
    for (const RankProfile& profile : profiles)
      found_.ranks.push_back({profile.rank, profile.stands_for});
  }

  void predict(const Settings& config) {
    const Scenario scenario = read_scenario(config);
    const int ranks = scenario.job.layout.mesh().ranks();
    if (ranks != found_.world_size) {
      throw InputError(
          {config.source()},
          fmt::format("it has {}, but the job of {} has {}.", counted(ranks, "rank", "ranks"),
                      profiles_.front().source, with_commas(found_.world_size)));
    }
    predicted_ = at_location({config.source()}, [&] { return predict_ranks(scenario, warnings_); });
    found_.has_prediction = true;
    found_.time_error = scenario.error_estimate.time_error;
    found_.overlap_slowdown = scenario.runtime.overlap_slowdown;
    expect(scenario.settings);
  }

  void expect(const Settings& machine) {
    if (std::string other = kineto::other_device_warning(profiles_.front(), machine);
        !other.empty())
      warnings_.push_back(std::move(other));
    std::vector<std::string> said_before;
    found_.cluster = hardware_.emplace(machine, found_.world_size, said_before).cluster();
  }

  Diagnosis finish() && {
    for (int index = 0; index < length(profiles_); ++index)
      add_rank(profiles_[index], found_.ranks[index]);
    for (auto& [shape, entry] : matmuls_) {
      entry.first.call_seconds = median(entry.second);
      found_.matmuls.push_back(entry.first);
    }
    for (const auto& [call, rate] : collectives_) found_.collectives.push_back(rate);
    std::ranges::stable_sort(found_.matmuls, std::greater(), &MatmulRate::seconds);
    std::ranges::stable_sort(found_.collectives, std::greater(), &CollectiveRate::seconds);
    std::ranges::sort(found_.ranks, {}, &DiagnosedRank::rank);
    if (has_more_work_)
      warnings_.emplace_back(
          "the trace has more matmuls than the config's job, so the causes mean little. Check its "
          "model, batch and recomputation.");
    // A timeline has no faults of its own, but only differences from a config.
    if (found_.has_prediction || !profiles_.front().stated_step) find_causes(found_);
    return std::move(found_);
  }

 private:
  /// Returns the seconds a step by which the rank's matmuls exceed the hardware's.
  double add_matmuls(const RankProfile& profile, const kineto::Steps& steps, double share) {
    const std::vector<kineto::MatmulTimes> all = kineto::matmul_times(profile, steps);
    double excess = 0;
    for (int index = 0; index < length(all); ++index) {
      const kineto::MatmulTimes& times = all[index];
      const MatmulShape& shape = profile.matmuls[index];
      if (times.calls == 0) continue;
      auto& [rate, calls] = matmuls_[{shape.batch, shape.m, shape.n, shape.k, shape.type}];
      rate.shape = shape;
      if (hardware_) rate.expected_seconds = hardware_->seconds_of(shape);
      rate.calls += share * times.calls / steps.count;
      rate.seconds += share * times.seconds / steps.count;
      calls.insert(calls.end(), times.undisturbed.begin(), times.undisturbed.end());
      rate.is_beside_collectives = rate.is_beside_collectives || times.is_beside_collectives;
      if (rate.expected_seconds && !times.is_beside_collectives)
        excess += (median(times.undisturbed) - *rate.expected_seconds) * times.calls / steps.count;
    }
    return excess;
  }

  std::optional<double> expected_seconds(const kineto::CollectiveCall& call,
                                         const RankProfile* predicted) {
    if (call.first != kineto::none || predicted == nullptr)
      return hardware_ ? hardware_->seconds_of(call) : std::nullopt;
    const auto same = std::ranges::find(predicted->calls, call);
    if (same == predicted->calls.end()) return std::nullopt;
    return kineto::transfer_times(*predicted,
                                  std::span(predicted, 1))[same - predicted->calls.begin()];
  }

  /// The same for its transfers.
  double add_collectives(const RankProfile& profile, const kineto::Steps& steps,
                         const std::vector<double>& transfers, const RankProfile* predicted,
                         double share) {
    double excess = 0;
    for (const kineto::DeviceEvent& event : profile.events) {
      if (event.kind != KernelKind::communication || event.shape == kineto::none ||
          !steps.has(event))
        continue;
      const kineto::CollectiveCall& call = profile.calls[event.shape];
      const auto [entry, is_new] = collectives_.try_emplace(call);
      CollectiveRate& rate = entry->second;
      if (is_new) {
        rate = {.call = call,
                .call_seconds = fastest_.at(call),
                .transfer_seconds = transfers[event.shape],
                .expected_seconds = expected_seconds(call, predicted)};
      }
      rate.calls += share / steps.count;
      rate.seconds += share * event.length() / steps.count;
      if (rate.expected_seconds)
        excess += (rate.transfer_seconds - *rate.expected_seconds) / steps.count;
    }
    return excess;
  }

  void add_rank(const RankProfile& profile, DiagnosedRank& rank) {
    const double share = 1.0 * rank.stands_for / found_.recorded_ranks();
    const kineto::Steps steps = kineto::steps_of(profile);
    // The ranks of a timeline state their waits, and need not be searched for each other's times.
    std::vector<double> transfers = profile.stated_step
                                        ? kineto::transfer_times(profile, std::span(&profile, 1))
                                        : kineto::transfer_times(profile, fastest_);
    if (hardware_) hardware_->limit_to_transfers(profile, transfers);
    rank.measured = kineto::times_of(profile, steps, transfers);
    const RankProfile* predicted =
        predicted_ ? &predicted_->by_class.at(
                         predicted_->folding.class_of(std::min(rank.rank, found_.world_size - 1)))
                   : nullptr;
    const double slow_matmuls = add_matmuls(profile, steps, share);
    const double slow_transfers = add_collectives(profile, steps, transfers, predicted, share);
    if (predicted != nullptr) {
      has_more_work_ = has_more_work_ || matmul_flops(profile) > 1.2 * matmul_flops(*predicted);
      rank.expected = kineto::times_of(*predicted, kineto::steps_of(*predicted), {});
    } else {
      StepTimes& ideal = rank.expected = rank.measured;
      ideal.compute -= slow_matmuls;
      ideal.by_kind.front() -= slow_matmuls;
      ideal.transfer = std::max(0.0, ideal.transfer - slow_transfers);
      ideal.hidden_transfer = std::min(ideal.hidden_transfer, ideal.transfer);
      ideal.compute -= std::exchange(ideal.host_copies, 0);
      ideal.exposed_wait = ideal.data_gap = ideal.host_gap = 0;
    }
    found_.steps = steps.count;
    add_share(found_.measured, rank.measured, share);
    add_share(found_.expected, rank.expected, share);
  }

  const std::vector<RankProfile>& profiles_;
  std::vector<std::string>& warnings_;
  kineto::FastestCalls fastest_;
  std::optional<kineto::Expectation> hardware_;
  std::optional<PredictedRanks> predicted_;
  /// With the times of single calls.
  std::map<std::tuple<std::int64_t, std::int64_t, std::int64_t, std::int64_t, DataType>,
           std::pair<MatmulRate, std::vector<double>>>
      matmuls_;
  std::map<kineto::CollectiveCall, CollectiveRate> collectives_;
  bool has_more_work_ = false;
  Diagnosis found_;
};

}  // namespace

int Diagnosis::recorded_ranks() const {
  std::int64_t sum = 0;
  for (const DiagnosedRank& rank : ranks) sum += rank.stands_for;
  return static_cast<int>(std::min<std::int64_t>(sum, world_size));
}

Diagnosis diagnose(const std::vector<RankProfile>& profiles, const Settings* config,
                   const std::vector<std::string>& overrides, std::vector<std::string>& warnings) {
  Diagnoser diagnoser(profiles, warnings);
  if (config != nullptr) {
    diagnoser.predict(*config);
  } else if (const std::optional<Settings> machine =
                 kineto::machine_of(profiles.front(), overrides)) {
    diagnoser.expect(*machine);
  } else {
    warnings.emplace_back(
        "no preset is known for its device, so no rates are expected. Give --cluster or --config.");
  }
  return std::move(diagnoser).finish();
}

}  // namespace stepcast
