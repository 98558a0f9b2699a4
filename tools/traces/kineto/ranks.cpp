#include "tools/traces/kineto/ranks.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/lists.h"
#include "core/parallel.h"
#include "tools/traces/kineto/steps.h"

namespace stepcast::kineto {
namespace {

void check_one_job(const std::vector<RankProfile>& profiles) {
  const double first_step = steps_of(profiles.front()).seconds();
  std::map<int, const RankProfile*> by_rank;
  for (const RankProfile& profile : profiles) {
    const RankProfile& first = profiles.front();
    const auto [other, is_new] = by_rank.try_emplace(profile.rank, &profile);
    if (!is_new) {
      throw InputError(
          {profile.source},
          fmt::format("it is of rank {}, and so is {}. Give each rank of one job once.",
                      profile.rank, other->second->source));
    }
    // The ranks of a job wait for each other, and so have one period.
    const double ratio = steps_of(profile).seconds() / first_step;
    if (profile.markers.size() > 1 && first.markers.size() > 1 && std::max(ratio, 1 / ratio) > 1.15)
      throw InputError(
          {profile.source},
          fmt::format("its step takes {:.2f} times that of {}, so they are not of one run.", ratio,
                      first.source));
    if (profile.world_size != first.world_size ||
        profile.stated_step.has_value() != first.stated_step.has_value())
      throw InputError({profile.source},
                       fmt::format("it is not of the same job as {}.", first.source));
  }
}

}  // namespace

std::vector<RankProfile> read_ranks(const std::vector<std::string>& paths,
                                    std::vector<std::string>& warnings) {
  const int files = length(paths);
  std::vector<std::vector<RankProfile>> by_file(files);
  std::vector<std::vector<std::string>> lacks(files);
  for_each_index(files, [&](int file) { by_file[file] = read_profiles(paths[file], lacks[file]); });
  std::vector<RankProfile> profiles;
  for (std::vector<RankProfile>& ranks : by_file)
    std::ranges::move(ranks, std::back_inserter(profiles));
  check_one_job(profiles);
  // The ranks of a job are recorded alike, so one file's warnings stand for all.
  std::ranges::copy(std::ranges::max(lacks, {}, &std::vector<std::string>::size),
                    std::back_inserter(warnings));
  return profiles;
}

}  // namespace stepcast::kineto
