#include "tools/traces/kineto/dependencies.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>

#include "core/lists.h"
#include "core/statistics.h"

namespace stepcast::kineto {
namespace {

/// A launch that takes this many times the usual one has waited for room in the device's queue.
constexpr double blocked_launch_factor = 10;

class DependencyFinder {
 public:
  explicit DependencyFinder(const RankProfile& profile)
      : profile_(profile), events_(profile.events) {
    found_.device.resize(events_.size());
    for (int index = 0; index < length(events_); ++index) {
      by_end_.push_back(index);
      if (events_[index].launch) by_launch_.push_back(index);
    }
    std::ranges::stable_sort(by_end_, {}, [&](int index) { return events_[index].end; });
    std::ranges::stable_sort(by_launch_, {}, [&](int index) { return launch_of(index).start; });
  }

  Dependencies run() && {
    follow_host();
    follow_stream_waits();
    measure_lags();
    return std::move(found_);
  }

 private:
  [[nodiscard]] const Span& launch_of(int index) const { return events_[index].launch.value(); }

  /// The event that ended last by `time`, among those that `suits`. Only a few are looked at.
  template <class Suits>
  [[nodiscard]] int last_ended(double time, Suits suits) const {
    auto next =
        std::ranges::upper_bound(by_end_, time, {}, [&](int index) { return events_[index].end; });
    for (int tried = 0; next != by_end_.begin() && tried < 16; ++tried) {
      if (suits(*--next)) return *next;
    }
    return none;
  }

  /// `idle` is the part of the time since the last step in which the host only waited.
  void add_host_step(double time, double idle, int awaited) {
    const double before = found_.host.empty() ? events_.front().start : found_.host.back().time;
    time = std::max(time, before);
    if (awaited != none && events_[awaited].end > time) awaited = none;
    found_.host.push_back({time, std::max(0.0, time - before - idle), awaited});
  }

  void add_sync(const Span& sync) {
    const int awaited = last_ended(sync.end, [&](int index) {
      return !events_[index].launch || launch_of(index).start <= sync.start;
    });
    add_host_step(sync.start, 0, none);
    add_host_step(sync.end, awaited == none ? 0 : std::max(0.0, events_[awaited].end - sync.start),
                  awaited);
  }

  /// All threads are one host, because autograd's runs only while the main one waits for it.
  void follow_host() {
    std::vector<double> lengths{0};
    for (const int index : by_launch_) lengths.push_back(launch_of(index).length());
    const double usual = median(lengths);
    auto sync = profile_.syncs.begin();
    // The kernels of a CUDA graph share one launch, which comes before the first of them.
    std::int64_t last_correlation = none;
    for (const int index : by_launch_) {
      const DeviceEvent& event = events_[index];
      const Span& launch = launch_of(index);
      if (std::exchange(last_correlation, event.correlation) == event.correlation) {
        found_.device[index].launch = last_launch_;
        continue;
      }
      for (; sync != profile_.syncs.end() && sync->start < launch.start; ++sync) add_sync(*sync);
      const bool was_blocked = launch.length() > blocked_launch_factor * usual &&
                               event.start > launch.end + max_explained_lag;
      add_host_step(std::min(launch.end, event.start), was_blocked ? launch.length() - usual : 0,
                    none);
      found_.device[index].launch = last_launch_ = length(found_.host) - 1;
      // A copy to or from pageable memory returns only when it is done.
      if (!event.is_kernel && launch.end >= event.end)
        add_host_step(launch.end, event.end - found_.host.back().time, index);
    }
  }

  void await(int index, int other) {
    if (other != none && other < index && events_[other].stream != events_[index].stream &&
        events_[other].end <= events_[index].start)
      found_.device[index].awaited.push_back(other);
  }

  /// With `cuda_sync` events, a wait names its streams.
  void apply_stated_wait(const StreamWait& wait, int index) {
    const std::vector<int>& launched = launched_on_[wait.awaited_stream];
    const auto next =
        std::ranges::upper_bound(launched, wait.awaited_correlation, {},
                                 [&](int other) { return events_[other].correlation; });
    if (next != launched.begin()) await(index, *std::prev(next));
  }

  void follow_stream_waits() {
    const std::vector<StreamWait>& waits = profile_.stream_waits;
    const bool are_stated =
        std::ranges::any_of(waits, [](const StreamWait& wait) { return wait.stream != none; });
    std::map<int, std::vector<StreamWait>> pending;
    std::deque<int> unawaited;
    int last_compute = none;
    auto next = waits.begin();
    for (const int index : by_launch_) {
      const DeviceEvent& event = events_[index];
      for (; next != waits.end() && next->correlation < event.correlation; ++next)
        pending[next->stream].push_back(*next);
      if (are_stated) {
        for (const StreamWait& wait : std::exchange(pending[event.stream], {}))
          apply_stated_wait(wait, index);
      } else if (event.kind == KernelKind::communication) {
        await(index, last_compute);
        unawaited.push_back(index);
      } else {
        // Each wait is taken for the oldest collective that nothing waits for yet.
        for (std::size_t left = std::exchange(pending[none], {}).size();
             left > 0 && !unawaited.empty() && events_[unawaited.front()].end <= event.start;
             --left) {
          await(index, unawaited.front());
          unawaited.pop_front();
        }
        last_compute = index;
      }
      launched_on_[event.stream].push_back(index);
    }
  }

  /// An event that starts late, and right after one of another stream, has waited for that.
  void measure_lags() {
    std::map<int, double> stream_ends;
    for (int index = 0; index < length(events_); ++index) {
      const DeviceEvent& event = events_[index];
      Dependencies::DeviceStep& step = found_.device[index];
      if (step.launch != none && found_.host[step.launch].time > event.start) step.launch = none;
      double& stream_end =
          stream_ends.try_emplace(event.stream, events_.front().start).first->second;
      double ready =
          step.launch == none ? stream_end : std::max(stream_end, found_.host[step.launch].time);
      for (const int other : step.awaited) ready = std::max(ready, events_[other].end);
      const int before = last_ended(event.start, [&](int other) {
        return other < index && events_[other].stream != event.stream;
      });
      if (before != none && events_[before].end > ready + max_explained_lag &&
          event.start - events_[before].end <= max_explained_lag) {
        await(index, before);
        ready = events_[before].end;
      }
      step.lag = std::max(event.start - ready, -event.length());
      stream_end = std::max(stream_end, event.end);
    }
  }

  const RankProfile& profile_;
  const std::vector<DeviceEvent>& events_;
  std::vector<int> by_end_;
  std::vector<int> by_launch_;
  std::map<int, std::vector<int>> launched_on_;
  int last_launch_ = none;
  Dependencies found_;
};

}  // namespace

Dependencies rebuild_dependencies(const RankProfile& profile) {
  return DependencyFinder(profile).run();
}

}  // namespace stepcast::kineto
