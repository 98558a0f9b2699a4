#include "tools/traces/kineto/profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "formats/file_kind.h"
#include "formats/gzip.h"
#include "scenario/config/schema.h"
#include "tools/traces/kineto/recorded.h"

namespace stepcast::kineto {
namespace {

constexpr double microsecond = 1e-6;
/// A Duration holds about a hundred days.
constexpr double max_seconds = 1e6;
/// A trace that begins later than this has a machine's clock, and not one that starts with it.
constexpr double min_clock_seconds = 100;

/// One process of a timeline that `--trace` wrote.
class SimulatedRank {
 public:
  explicit SimulatedRank(const Event& naming) {
    const auto bounded = [&](const char* key, std::int64_t lowest) {
      return static_cast<int>(std::clamp(naming.whole(key), lowest, device_limit()));
    };
    profile_.rank = bounded("rank", 0);
    profile_.stands_for = bounded("ranks", 1);
    profile_.stage = bounded("stage", 0);
  }

  void add(const Event& event, const Span& span) {
    if (event.name == "step" && event.category == "step") profile_.stated_step = span;
    if (event.category == "host")
      throw InputError(
          "it is the timeline of a recording's replay, whose kernels have no kinds. Give the "
          "recording itself.");
    const std::optional<KernelKind> kind = from_name<KernelKind>(event.category);
    if (!kind) return;
    const auto seconds = [&](const char* key) {
      const Json value = event.args.value(key, Json());
      return value.is_number() ? std::clamp(microsecond * value.get<double>(), 0.0, max_seconds)
                               : 0;
    };
    DeviceEvent added{span, *kind};
    const double launched = span.start - seconds("queued_us");
    added.launch = {launched, launched};
    if (kind == KernelKind::communication) {
      added.waited = std::min(seconds("waited_us"), span.length());
      const auto collective = from_name<CollectiveKind>(event.text("collective"));
      const std::int64_t ranks = std::clamp<std::int64_t>(event.whole("ranks"), 1, device_limit());
      if (collective && event.whole("bytes") > 0)
        added.shape = shapes_.index_of(CollectiveCall{*collective, Bytes(event.whole("bytes")),
                                                      static_cast<int>(ranks), none});
    } else if (const auto shape = checked_matmul(event.args.value("shape", Json()),
                                                 from_name<DataType>(event.text("dtype")));
               shape && kind == KernelKind::matmul) {
      added.shape = shapes_.index_of(*shape);
    }
    profile_.events.push_back(added);
  }

  RankProfile finish() && {
    if (!profile_.stated_step) throw InputError("it is a timeline in which a rank has no step.");
    std::ranges::stable_sort(profile_.events, {}, &Span::start);
    return std::move(profile_);
  }

 private:
  RankProfile profile_;
  ShapeTable shapes_{profile_};
};

/// Hosts take their overhead for a step, which stands for loading data, until the first launches.
void add_simulated_loads(std::vector<RankProfile>& all) {
  double shortest = HUGE_VAL;
  for (const RankProfile& profile : all) {
    const double start = profile.stated_step.value().start;
    const auto first = std::ranges::lower_bound(profile.events, start, {}, &Span::start);
    if (first != profile.events.end())
      shortest = std::min(shortest, std::max(0.0, first->start - start));
  }
  for (RankProfile& profile : all) {
    const double start = profile.stated_step.value().start;
    profile.data_loads = {{start, start + std::min(shortest, max_seconds)}};
  }
}

std::vector<RankProfile> profiles_in(std::istream& in, std::vector<std::string>& warnings) {
  static const std::vector<std::string_view> wanted_args{
      "External id", "external id", "correlation", "stream", "device", "Input Dims", "Input type",
      "Collective name", "In msg nelems", "Out msg nelems", "Group size", "dtype",
      "Process Group Ranks", "wait_on_stream", "wait_on_cuda_event_record_corr_id",
      // Those of our timelines.
      "rank", "ranks", "stage", "queued_us", "waited_us", "collective", "bytes", "shape",
      "micro_batch"};
  RecordedRank recorded;
  std::map<std::int64_t, SimulatedRank> simulated;
  std::optional<double> origin;
  bool is_earlier_timeline = false;
  const Json header = read_events(in, wanted_args, [&](const Event& event) {
    if (event.phase == "M" && event.name == "process_name" && event.args.contains("ranks"))
      simulated.try_emplace(event.process, event);
    if (event.phase != "X") return;
    // Kineto counts from 1970 or from the machine's start, where a double would lose nanoseconds.
    if (!origin) origin = event.start;
    // Whole nanoseconds keep an end equal to the start that follows it at once.
    const auto seconds = [&](double length) {
      return 1e-9 * std::round(1e3 * (event.start - *origin + length));
    };
    const Span span{seconds(0), seconds(std::max(event.duration, 0.0))};
    // ROCm gives a few events the time 0.
    const bool has_no_time = event.start == 0 && microsecond * *origin > min_clock_seconds;
    if (has_no_time || std::abs(span.start) > max_seconds || std::abs(span.end) > max_seconds)
      return;
    if (const auto rank = simulated.find(event.process); rank != simulated.end())
      return rank->second.add(event, span);
    is_earlier_timeline =
        is_earlier_timeline || (event.category.empty() && event.args.contains("micro_batch"));
    recorded.add(event, span);
  });
  if (is_earlier_timeline)
    throw InputError(
        "it is a timeline of an earlier version, without the kinds of its kernels. Write it again "
        "with --trace.");
  std::vector<RankProfile> all;
  if (simulated.empty()) {
    all.push_back(std::move(recorded).finish(header, warnings));
    return all;
  }
  std::int64_t ranks = 0;
  for (auto& [process, rank] : simulated)
    ranks += all.emplace_back(std::move(rank).finish()).stands_for;
  for (RankProfile& profile : all)
    profile.world_size = static_cast<int>(std::min(ranks, device_limit()));
  add_simulated_loads(all);
  return all;
}

}  // namespace

std::vector<RankProfile> read_profiles(std::istream& in, const std::string& source,
                                       std::vector<std::string>& warnings) {
  std::vector<std::string> lacks;
  std::vector<RankProfile> all = at_location({source}, [&] { return profiles_in(in, lacks); });
  for (RankProfile& profile : all) profile.source = source;
  for (const std::string& lack : lacks) warnings.push_back(fmt::format("{}: {}", source, lack));
  return all;
}

std::vector<RankProfile> read_profiles(const std::filesystem::path& path,
                                       std::vector<std::string>& warnings) {
  return read_profiles(*open_unpacked(path), path.string(), warnings);
}

bool is_profile(const std::filesystem::path& path) {
  const std::optional<FileKind> kind = recognise_file(path);
  return kind && kind->readers.starts_with("diagnose");
}

}  // namespace stepcast::kineto
