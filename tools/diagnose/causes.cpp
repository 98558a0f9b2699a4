// Splits the gap between a measured and an expected step into its causes.

#include <fmt/format.h>

#include <algorithm>

#include "core/quantity.h"
#include "tools/diagnose/diagnosis.h"

namespace stepcast {
namespace {

using kineto::StepTimes;

/// A smaller share of the step is within the difference between two steps of one job.
constexpr double min_cause_share = 0.03;

std::string time_text(double seconds) { return pretty(from_seconds(seconds)); }

std::string against(double measured, double expected) {
  return fmt::format("{} a step, against {} expected", time_text(measured), time_text(expected));
}

class CauseFinder {
 public:
  explicit CauseFinder(Diagnosis& diagnosis)
      : found_(diagnosis), measured_(diagnosis.measured), expected_(diagnosis.expected) {
    do_the_same_ =
        !found_.has_prediction && std::ranges::all_of(found_.ranks, [&](const DiagnosedRank& rank) {
          return std::abs(rank.measured.kernels - measured_.kernels) <= 0.05 * measured_.kernels;
        });
    for (const DiagnosedRank& rank : found_.ranks) by_slowness_.push_back(&rank);
    std::ranges::stable_sort(by_slowness_, {},
                             [&](const DiagnosedRank* rank) { return pace(*rank); });
    int passed = 0;
    for (const DiagnosedRank* rank : by_slowness_) {
      if (2 * passed < found_.recorded_ranks()) typical_ = rank;
      passed += rank->stands_for;
    }
  }

  std::vector<Cause> all() {
    return {slow_network(), straggler(), host_bound(), lost_overlap(), slow_kernels(), data_wait()};
  }

 private:
  /// Compute as it would be with no transfer beside it.
  [[nodiscard]] double lone_compute(const StepTimes& times) const {
    return times.compute - times.host_copies - found_.overlap_slowdown * times.hidden_transfer;
  }

  [[nodiscard]] double slowness(const DiagnosedRank& rank) const {
    const double expected = lone_compute(rank.expected);
    return expected > 0 ? lone_compute(rank.measured) / expected : 1;
  }

  /// Ranks that differ in their work are compared by how much slower than expected each is.
  [[nodiscard]] double pace(const DiagnosedRank& rank) const {
    return std::max(do_the_same_ ? lone_compute(rank.measured) : slowness(rank), 1e-12);
  }

  [[nodiscard]] double lost_hiding() const {
    return std::max(0.0, expected_.hidden_transfer - measured_.hidden_transfer);
  }

  [[nodiscard]] Cause slow_network() const {
    const double more = measured_.transfer - expected_.transfer;
    // What is hidden still costs the kernels beside it.
    const double hidden =
        std::clamp(measured_.hidden_transfer - expected_.hidden_transfer, 0.0, std::max(0.0, more));
    Cause cause{
        CauseKind::slow_network, more - (1 - found_.overlap_slowdown) * hidden,
        "Transfers take " + against(measured_.transfer, expected_.transfer) + ".",
        "Run nccl-tests on the same nodes. Check for links that are down or slow, and that the "
        "library uses every NIC. If that is the fabric's rate, give the results to `calibrate`."};
    const auto excess = [](const CollectiveRate& rate) {
      return rate.calls *
             (rate.transfer_seconds - rate.expected_seconds.value_or(rate.transfer_seconds));
    };
    const auto worst = std::ranges::max_element(found_.collectives, {}, excess);
    if (worst != found_.collectives.end() && excess(*worst) > std::max(0.0, more / 20)) {
      cause.evidence +=
          fmt::format(" The {} of {} takes {} at best, against {}.", name_of(worst->call.kind),
                      pretty(worst->call.bytes), time_text(worst->call_seconds),
                      time_text(worst->expected_seconds.value()));
    }
    return cause;
  }

  [[nodiscard]] Cause lost_overlap() const {
    // A transfer that has become shorter has less to hide.
    const double lost = lost_hiding() - std::max(0.0, expected_.transfer - measured_.transfer);
    return {CauseKind::lost_overlap, (1 - found_.overlap_slowdown) * lost,
            "Transfers run beside compute for " +
                against(measured_.hidden_transfer, expected_.hidden_transfer) + ".",
            "Check that the job's overlaps are on, as for gradients, weights and tp, and that no "
            "call makes the host wait between a collective's launch and its use."};
  }

  Cause straggler() {
    Cause cause{CauseKind::straggler};
    const DiagnosedRank& slowest = *by_slowness_.back();
    const double by_kernels =
        (1 - pace(*typical_) / pace(slowest)) * lone_compute(slowest.measured);
    const double by_waits = measured_.exposed_wait - expected_.exposed_wait;
    // A timeline has all ranks' kernels, so its waits come from pipelines and not from a hidden
    // rank.
    const bool is_whole = found_.recorded_ranks() == found_.world_size && found_.device.empty();
    const auto extra_wait = [](const DiagnosedRank& rank) {
      return rank.measured.exposed_wait - rank.expected.exposed_wait;
    };
    const auto [least, most] = std::ranges::minmax(found_.ranks, {}, extra_wait);
    if (is_whole || by_kernels >= by_waits / 2) {
      cause.seconds = by_kernels;
      if (by_kernels >= min_cause_share * measured_.step) found_.slowest_rank = slowest.rank;
      cause.evidence =
          fmt::format("The kernels of rank {} take {:.0f}% longer than those of the typical rank.",
                      slowest.rank, 100 * (pace(slowest) / pace(*typical_) - 1));
      cause.advice =
          "Check that device's clocks, temperature and power limit, or replace its node.";
      return cause;
    }
    cause.seconds = by_waits;
    cause.evidence = "Collectives wait for other ranks for " +
                     against(measured_.exposed_wait, expected_.exposed_wait) + ".";
    cause.advice = "Record every rank, and give all the traces to see which one is late.";
    if (extra_wait(least) < extra_wait(most) / 2 &&
        extra_wait(most) >= min_cause_share * measured_.step) {
      found_.slowest_rank = least.rank;
      cause.evidence += fmt::format(" Rank {} waits least, for {}.", least.rank,
                                    time_text(least.measured.exposed_wait));
      cause.advice =
          fmt::format("Diagnose rank {} alone: its host or its data make it late.", least.rank);
    } else if (found_.recorded_ranks() == found_.world_size) {
      cause.advice =
          "No one rank is late, so they take turns. Look for uneven batches, garbage collection "
          "and busy hosts.";
    }
    return cause;
  }

  [[nodiscard]] Cause slow_kernels() const {
    std::size_t worst = 0;
    const auto excess = [&](std::size_t kind) {
      return measured_.by_kind.at(kind) - expected_.by_kind.at(kind);
    };
    for (const KernelKind kind : {KernelKind::attention, KernelKind::other}) {
      if (excess(static_cast<std::size_t>(kind)) > excess(worst))
        worst = static_cast<std::size_t>(kind);
    }
    constexpr std::array advice{
        "Check the clocks and the power limit, and the matmuls that are furthest from their rates. "
        "Sizes that are no multiple of 128 are slow.",
        "Check which attention kernel runs, and whether a mask forces a slower one.",
        "These are mostly bound by memory. Fuse them, with fused kernels or torch.compile."};
    return {CauseKind::slow_kernels, (slowness(*typical_) - 1) * lone_compute(expected_),
            fmt::format("Kernels take {}. Those of the kind `{}` take {}.",
                        against(measured_.compute, expected_.compute),
                        name_of(static_cast<KernelKind>(worst)),
                        against(measured_.by_kind.at(worst), expected_.by_kind.at(worst))),
            advice.at(worst)};
  }

  [[nodiscard]] Cause host_bound() const {
    return {
        CauseKind::host_bound, measured_.host_gap - expected_.host_gap,
        fmt::format(
            "The device waits for the launch of its next kernel for {}. A step has {} kernels.",
            against(measured_.host_gap, expected_.host_gap),
            with_commas(checked_round(measured_.kernels))),
        "Use CUDA graphs, torch.compile or a larger micro-batch, and remove calls such as item() "
        "that make the host wait. The profiler slows the host too, most of all with stacks."};
  }

  [[nodiscard]] Cause data_wait() const {
    return {
        CauseKind::data_wait, measured_.data_gap + measured_.host_copies - expected_.data_gap,
        "The device waits for the data loader, between steps, or for copies from the host, for " +
            against(measured_.data_gap + measured_.host_copies, expected_.data_gap) + ".",
        "Give the loader more workers, prefetching and pinned memory, and move logging out of "
        "the step."};
  }

  Diagnosis& found_;
  const StepTimes& measured_;
  const StepTimes& expected_;
  std::vector<const DiagnosedRank*> by_slowness_;
  const DiagnosedRank* typical_ = nullptr;
  bool do_the_same_ = false;
};

}  // namespace

void find_causes(Diagnosis& diagnosis) {
  std::vector<Cause> causes = CauseFinder(diagnosis).all();
  const double smallest = min_cause_share * diagnosis.measured.step;
  const double gap =
      diagnosis.measured.step - (diagnosis.has_prediction ? diagnosis.expected.step : 0);
  // A small cause is still named if it is most of what was found, since pipelines amplify it.
  double sum = 0;
  for (const Cause& cause : causes) sum += std::max(0.0, cause.seconds);
  std::erase_if(causes, [&](const Cause& cause) {
    return gap < smallest ||
           (cause.seconds < smallest &&
            (!diagnosis.has_prediction || cause.seconds <= sum / 2 || sum < gap / 4));
  });
  double named = 0;
  for (const Cause& cause : causes) named += cause.seconds;
  // Together they can't explain more than there is.
  for (Cause& cause : causes) cause.seconds *= std::min(1.0, gap / named);
  std::ranges::stable_sort(causes, std::greater(), &Cause::seconds);
  if (std::ranges::count(causes, CauseKind::straggler, &Cause::kind) == 0)
    diagnosis.slowest_rank.reset();
  diagnosis.causes = std::move(causes);
}

}  // namespace stepcast
