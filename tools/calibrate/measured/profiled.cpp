#include "tools/calibrate/measured/profiled.h"

#include <fmt/format.h>

#include <set>

#include "core/statistics.h"
#include "tools/traces/kineto/expected.h"
#include "tools/traces/kineto/steps.h"

namespace stepcast {
namespace {

using kineto::RankProfile;

void add_profiled_matmuls(Measurements& all, const RankProfile& profile) {
  const std::vector<kineto::MatmulTimes> times =
      kineto::matmul_times(profile, kineto::steps_of(profile));
  for (int index = 0; index < length(times); ++index) {
    const MatmulShape& shape = profile.matmuls[index];
    // An fp32 matmul may have run in TF32.
    if (times[index].is_beside_collectives || times[index].seconds == 0 ||
        shape.type == DataType::fp32)
      continue;
    KernelMeasurement timing = matmul_measurement(shape);
    timing.seconds = median(times[index].undisturbed);
    timing.device = profile.device;
    timing.where = {
        fmt::format("{}, matmul {} x {} x {}", profile.source, shape.m, shape.n, shape.k)};
    all.kernels.push_back(timing);
  }
}

}  // namespace

void add_profiled_timings(Measurements& all, const std::vector<std::string>& paths,
                          const std::vector<std::string>& overrides) {
  std::vector<RankProfile> profiles;
  for (const std::string& path : paths) {
    profiles.push_back(std::move(kineto::read_profiles(path, all.warnings).front()));
    if (profiles.back().stated_step)
      throw InputError({path}, "it is a timeline of Stepcast's, and no measurement.");
  }
  const std::size_t before = all.kernels.size() + all.collectives.size();
  std::set<kineto::CollectiveCall> taken;
  for (const RankProfile& profile : profiles) {
    add_profiled_matmuls(all, profile);
    const std::optional<Settings> machine = kineto::machine_of(profile, overrides);
    if (!machine) continue;  // That is refused later, with the other measurements.
    if (const std::string other = kineto::other_device_warning(profile, *machine); !other.empty())
      throw InputError(other + " Name the cluster that it ran on.");
    std::vector<std::string> of_fabric;
    const kineto::Expectation cluster(*machine, profile.world_size, of_fabric);
    const std::vector<double> times = kineto::transfer_times(profile, profiles);
    for (int index = 0; index < length(times); ++index) {
      const kineto::CollectiveCall& call = profile.calls[index];
      // Small calls are mostly waits, and a send's peer is not recorded.
      if (call.ranks == 1 || call.kind >= CollectiveKind::send ||
          call.bytes < kineto::smallest_bulk_call || times[index] <= 0 ||
          !taken.insert(call).second)
        continue;
      all.collectives.push_back({.kind = call.kind,
                                 .ranks = call.ranks,
                                 .nodes = cluster.domains_of(call),
                                 .bytes = call.bytes,
                                 .seconds = times[index],
                                 .where = {profile.source},
                                 .is_profiled = true});
    }
  }
  if (!paths.empty() && all.kernels.size() + all.collectives.size() == before)
    all.warnings.push_back(fmt::format(
        "{}: it has no matmul with a shape, and no collective with a size.", paths.front()));
}

}  // namespace stepcast
