#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "scenario/hardware.h"
#include "tools/calibrate/fits/fit_timings.h"
#include "tools/calibrate/fits/holdout.h"
#include "tools/calibrate/measured/bench.h"

namespace stepcast {
namespace {

using Values = std::vector<double>;
using KernelTimings = std::vector<const KernelMeasurement*>;
using KernelBench = Bench<KernelMeasurement>;

/// Timings of one sweep share their quirks, and so count for less than independent ones.
constexpr double kernel_timing_weight = 0.2;

/// Matmuls with a short side are those of inference, and count for this much less.
constexpr double thin_weight = 0.1;

// Nuisance parameters: they describe a benchmark, and training has none of them.
/// The length of a kernel at which the benchmark's loop throttles the device by half of what
/// training does: near 0 for a long loop, and milliseconds for a short burst.
constexpr Unknown burst_seconds{1e-3, 3, 1e-6, 0.01};
constexpr Unknown no_burst{0, 0};
/// What its harness adds to each call.
constexpr Unknown harness_seconds{5e-6, 2, 1e-7, 1e-3};
/// How often it passes over an fp8 matmul's input to quantise it.
constexpr Unknown quantising_sweeps{0.3, 2, 0.001, 10};
/// The speed of another attention kernel, relative to the one that training uses on the device.
constexpr Unknown other_kernel_speed{1, 0.5, 0.05, 3};
/// A wider prior for a user's timings, which may be of any kernel, however slow.
constexpr Unknown any_kernel_speed{1, 3, 0.05, 3};

bool is_thin(const KernelMeasurement& timing) {
  const auto* shape = std::get_if<MatmulShape>(&timing.kernels.front());
  return shape != nullptr && std::min({shape->m, shape->n, shape->k}) < 1024;
}

bool only_streams(const KernelMeasurement& timing) {
  const auto* roofline = std::get_if<Roofline>(&timing.kernels.front());
  return roofline != nullptr && roofline->streams;
}

/// The kernel that training would use: of those timed backward, or else of all, the most timed.
/// PyTorch's memory-efficient kernel is its fallback, and never that.
std::string own_attention_kernel(const std::vector<KernelBench>& benches,
                                 const std::string& owner) {
  std::map<std::string, std::pair<int, int>> counts;
  for (const KernelBench& bench : benches) {
    for (const KernelMeasurement& timing : bench.timings) {
      if (bench.owners.device != owner || timing.family != KernelFamily::attention ||
          is_flash2(timing.implementation) || same_name(timing.implementation, "memory_efficient"))
        continue;
      auto& [backward, all] = counts[timing.implementation];
      backward += std::get<AttentionShape>(timing.kernels.front()).backward ? 1 : 0;
      ++all;
    }
  }
  if (counts.empty()) return "";
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })
      ->first;
}

/// A backward kernel may add its variant to its forward kernel's name, as in `aiter_v3_atomic32`.
bool is_part_of(const std::string& implementation, const std::string& own) {
  return own == implementation || own.starts_with(implementation + "_");
}

class KernelFit {
 public:
  KernelFit(const std::vector<KernelBench>& benches, KernelFamily family, Costs& costs)
      : benches_(benches), family_(family), costs_(costs), unknowns_(costs) {}

  void run(std::vector<FitQuality>& report) {
    for (const KernelBench& bench : benches_) {
      std::map<std::tuple<std::string, std::string, bool, bool, bool>, KernelTimings> groups;
      for (const KernelMeasurement& timing : bench.timings) {
        if (timing.family != family_) continue;
        check_has_rate(bench.settings, timing);
        groups[{timing.source, timing.implementation, timing.is_burst, timing.held_out,
                is_thin(timing)}]
            .push_back(&timing);
      }
      for (const auto& [name, timings] : groups) add(bench, timings);
    }
    fit_.run(unknowns_, report);
  }

 private:
  /// The seconds that a timing should take on a device, given the unknowns.
  using Predictor = std::function<double(const KernelMeasurement&, Device&, const Values&)>;

  void add(const KernelBench& bench, const KernelTimings& timings) {
    const KernelMeasurement& first = *timings.front();
    const Settings settings = bench_settings(costs_.applied(bench.settings, bench.owners), first);
    indices_.clear();
    const Predictor predict = model(bench, first);
    const auto errors = [this, settings, timings, predict,
                         indices = indices_](const Values& values) {
      Device device = read_device(unknowns_.applied(settings, indices, values));
      const KernelRates rates = device.rates;
      Values found;
      for (const KernelMeasurement* timing : timings) {
        device.rates = rates;
        found.push_back(std::log(predict(*timing, device, values) / timing->seconds));
      }
      return found;
    };
    std::vector<Location> places;
    places.reserve(timings.size());
    for (const KernelMeasurement* timing : timings) places.push_back(timing->where);
    fit_.add({indices_, errors,
              kernel_timing_weight * (bench.is_published && is_thin(first) ? thin_weight : 1)},
             first.held_out, std::string(name_of(family_)), std::move(places));
  }

  void keys(const KernelBench& bench, std::initializer_list<const char*> names) {
    for (const char* name : names)
      indices_.push_back(
          unknowns_.key(bench.owners, fmt::format("cluster.device.{}", name), bench.settings));
  }

  int nuisance(const char* what, const KernelMeasurement& of, const Unknown& unknown) {
    const std::string name =
        fmt::format("{} {} {} {}", what, of.device, of.source, of.implementation);
    return indices_.emplace_back(unknowns_.nuisance(name, unknown));
  }

  static double seconds_in_loop(const KernelMeasurement& timing, Device& device, double burst) {
    const double loss = 1 - std::exchange(device.rates.sustained_rate, 1);
    const double unthrottled = bench_seconds(timing, device);
    device.rates.sustained_rate = 1 - loss * unthrottled / (unthrottled + burst);
    return bench_seconds(timing, device);
  }

  /// Adds the unknowns that timings like `first` depend on.
  Predictor model(const KernelBench& bench, const KernelMeasurement& first) {
    if (family_ == KernelFamily::attention) return attention_model(bench, first);
    if (family_ == KernelFamily::memory_bound) {
      indices_.push_back(unknowns_.key(bench.owners, "software.elementwise_speed", bench.settings));
      if (!bench.is_published && std::ranges::any_of(bench.timings, only_streams))
        keys(bench, {"stream_efficiency"});
      return [](const KernelMeasurement& timing, Device& device, const Values&) {
        return bench_seconds(timing, device);
      };
    }
    const int burst = bench.is_published || first.is_burst ? nuisance("burst", first, burst_seconds)
                                                           : nuisance("sustained", first, no_burst);
    if (family_ == KernelFamily::matmul) {
      if (bench.is_published || std::ranges::any_of(bench.timings, is_long_matmul)) {
        keys(bench, {"kernel_overhead", "matmul_efficiency", "matmul_startup", "sustained_rate",
                     "memory_efficiency"});
        if (bench.is_published && bench.settings.count("cluster.device.multiprocessors") > 0)
          keys(bench, {"tile_reload_cost", "split_k_recovery"});
      } else {
        keys(bench, {"kernel_overhead"});
      }
      return [burst](const KernelMeasurement& timing, Device& device, const Values& values) {
        return seconds_in_loop(timing, device, values[burst]);
      };
    }
    keys(bench, {"fp8_speed"});
    const int harness = nuisance("harness", first, harness_seconds);
    const int sweeps = nuisance("sweeps", first, quantising_sweeps);
    return [=](const KernelMeasurement& timing, Device& device, const Values& values) {
      const auto& shape = std::get<MatmulShape>(timing.kernels.front());
      const Bytes input_and_copy = Bytes(3) * shape.batch * shape.m * shape.k;
      return seconds_in_loop(timing, device, values[burst]) + values[harness] +
             values[sweeps] * in_seconds(input_and_copy / device.memory_bandwidth);
    };
  }

  Predictor attention_model(const KernelBench& bench, const KernelMeasurement& first) {
    keys(bench, {"attention_efficiency", "attention_softmax", "attention_startup",
                 "attention_backward_speed"});
    if (bench.is_published) keys(bench, {"attention_backward_softmax"});
    const int harness = nuisance("harness", first, harness_seconds);
    std::optional<int> speed;
    if (is_flash2(first.implementation)) {
      keys(bench, {"flash2_speed"});
    } else if (!is_part_of(first.implementation,
                           own_attention_kernel(benches_, bench.owners.device))) {
      speed = nuisance("speed", first, bench.is_published ? other_kernel_speed : any_kernel_speed);
    }
    return [=](const KernelMeasurement& timing, Device& device, const Values& values) {
      if (speed) device.rates.attention_efficiency *= values[*speed];
      return bench_seconds(timing, device) + values[harness];
    };
  }

  const std::vector<KernelBench>& benches_;
  KernelFamily family_;
  const Costs& costs_;
  Unknowns unknowns_;
  HoldoutFit fit_;
  /// The unknowns of the term that is being added.
  std::vector<int> indices_;
};

}  // namespace

std::vector<FitQuality> fit_kernels(const std::vector<KernelBench>& benches, Costs& costs) {
  std::vector<FitQuality> report;
  // Each family's fit starts from the values that the earlier ones found.
  for (const KernelFamily family : {KernelFamily::matmul, KernelFamily::fp8_matmul,
                                    KernelFamily::attention, KernelFamily::memory_bound}) {
    KernelFit(benches, family, costs).run(report);
  }
  return report;
}

}  // namespace stepcast
