#include "tools/traces/kineto/retime.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/lists.h"

namespace stepcast::kineto {
namespace {

DataType half_type(const Device& device) {
  return device.peak.contains(DataType::bf16) ? DataType::bf16 : DataType::fp16;
}

/// A kernel without a shape scales as a typical one of its kind does.
double typical_seconds(KernelKind kind, const Device& device) {
  const DataType type = half_type(device);
  if (kind == KernelKind::matmul)
    return in_seconds(kernel_time(plain_matmul(1, 8192, 4096, 4096, type), device));
  if (kind == KernelKind::attention)
    return in_seconds(
        kernel_time(AttentionShape{4, 16, 2048, 2048, 128, 128, 0.5, false, type}, device));
  return 1 / (device.memory_bandwidth.per_second * device.rates.stream_efficiency);
}

std::vector<double> matmul_factors(const RankProfile& profile, const Expectation& from,
                                   const Expectation& to) {
  std::vector<double> factors;
  for (MatmulShape shape : profile.matmuls) {
    if (is_quantized(shape.type) && !to.device().peak.contains(shape.type)) {
      throw InputError({profile.source}, fmt::format("it has {0} matmuls, but {1} has no {0} rate.",
                                                     name_of(shape.type), to.cluster()));
    }
    const auto seconds_on = [&](const Expectation& machine) {
      MatmulShape own = shape;
      if (!machine.seconds_of(own)) own.type = half_type(machine.device());
      return in_seconds(kernel_time(own, machine.device()));
    };
    factors.push_back(seconds_on(to) / seconds_on(from));
  }
  return factors;
}

std::vector<double> call_factors(const RankProfile& profile, Expectation& from, Expectation& to,
                                 int ranks) {
  std::vector<double> factors;
  for (const CollectiveCall& call : profile.calls) {
    CollectiveCall grown = call;
    if (ranks != profile.world_size && call.ranks > 1) {
      if (call.ranks != profile.world_size || call.kind >= CollectiveKind::send) {
        throw InputError(
            {profile.source},
            fmt::format("it has a {} among {} of its {} ranks, and only a job that is "
                        "data-parallel over all of them can change its size.",
                        name_of(call.kind), call.kind >= CollectiveKind::send ? 2 : call.ranks,
                        profile.world_size));
      }
      grown.ranks = ranks;
    }
    const std::optional<double> before = from.seconds_of(call);
    factors.push_back(before > 0 ? to.seconds_of(grown).value_or(0) / before.value() : 1);
  }
  return factors;
}

}  // namespace

std::vector<double> retimed(const RankProfile& profile, const FastestCalls& fastest,
                            Expectation& from, Expectation& to, int ranks, bool keeps_kernels,
                            std::vector<std::string>& warnings) {
  const Steps steps = steps_of(profile);
  const auto is_unsized = [&](const DeviceEvent& event) {
    return event.kind == KernelKind::communication && event.shape == none && steps.has(event);
  };
  const auto unsized = std::ranges::count_if(profile.events, is_unsized);
  if (ranks != profile.world_size && (profile.calls.empty() || unsized > 0)) {
    throw InputError({profile.source},
                     fmt::format("{}, so the job can't change its size.",
                                 unsized > 0 ? "some of its collectives have no size"
                                             : "it has no collective that more ranks would join"));
  }
  if (unsized > 0) {
    warnings.push_back(fmt::format("{} no size, and keep their recorded times.",
                                   counted(unsized, "collective has", "collectives have")));
  }
  const std::vector<double> of_calls = call_factors(profile, from, to, ranks);
  const std::vector<double> of_matmuls =
      keeps_kernels ? std::vector<double>() : matmul_factors(profile, from, to);
  std::vector<double> transfers = transfer_times(profile, fastest);
  from.limit_to_transfers(profile, transfers);
  std::array<double, 3> of_kinds{};
  for (const KernelKind kind : {KernelKind::matmul, KernelKind::attention, KernelKind::other})
    of_kinds.at(static_cast<std::size_t>(kind)) =
        typical_seconds(kind, to.device()) / typical_seconds(kind, from.device());
  const double overhead = in_seconds(from.device().rates.overhead);

  std::vector<double> times;
  times.reserve(profile.events.size());
  for (const DeviceEvent& event : profile.events) {
    double& time = times.emplace_back(event.length());
    if (event.kind == KernelKind::communication) {
      if (event.shape != none) time += transfer_of(event, transfers) * (of_calls[event.shape] - 1);
      if (ranks == 1 && profile.world_size > 1) time = 0;  // Nobody is left to wait for.
    } else if (keeps_kernels || event.crosses_host_link) {
      continue;
    } else if (event.shape != none) {
      time *= of_matmuls[event.shape];
    } else {
      // A short kernel is all overhead, which no rate changes.
      time +=
          std::max(0.0, time - overhead) * (of_kinds.at(static_cast<std::size_t>(event.kind)) - 1);
    }
  }
  return times;
}

}  // namespace stepcast::kineto
