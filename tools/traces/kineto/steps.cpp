#include "tools/traces/kineto/steps.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <boost/range/adaptor/reversed.hpp>
#include "core/error.h"
#include "core/integers.h"

namespace stepcast::kineto {
namespace {

/// Disjoint spans in ascending order.
class SpanSet {
 public:
  explicit SpanSet(std::vector<Span> spans) {
    std::ranges::sort(spans, {}, &Span::start);
    for (const Span& span : spans) {
      if (!spans_.empty() && span.start <= spans_.back().end) {
        spans_.back().end = std::max(spans_.back().end, span.end);
      } else if (span.length() > 0) {
        spans_.push_back(span);
      }
    }
  }

  [[nodiscard]] double within(const Span& window) const {
    double sum = 0;
    for (auto span = std::ranges::upper_bound(spans_, window.start, {}, &Span::end);
         span != spans_.end() && span->start < window.end; ++span)
      sum += std::max(0.0, std::min(span->end, window.end) - std::max(span->start, window.start));
    return sum;
  }

  [[nodiscard]] SpanSet joined(const SpanSet& other) const {
    std::vector<Span> both = spans_;
    both.insert(both.end(), other.spans_.begin(), other.spans_.end());
    return SpanSet(std::move(both));
  }

  /// The end of the last span that starts before `time`, or `absent`.
  [[nodiscard]] double end_before(double time, double absent) const {
    const auto next = std::ranges::lower_bound(spans_, time, {}, &Span::start);
    return next == spans_.begin() ? absent : std::prev(next)->end;
  }

 private:
  std::vector<Span> spans_;
};

template <class SpanOf>
SpanSet spans_of(const RankProfile& profile, bool of_communication, SpanOf span_of) {
  std::vector<Span> spans;
  for (const DeviceEvent& event : profile.events) {
    if ((event.kind == KernelKind::communication) == of_communication)
      spans.push_back(span_of(event));
  }
  return SpanSet(std::move(spans));
}

Span whole_span(const DeviceEvent& event) { return {event.start, event.end}; }

/// The device is idle for the host's sake from when its last work ends until the next is launched.
void add_gaps(const RankProfile& profile, const Steps& steps, const SpanSet& working,
              StepTimes& times) {
  const SpanSet loading(profile.data_loads);
  double counted_until = steps.span.start;
  std::ptrdiff_t last_marker = 0;
  for (const DeviceEvent& event : profile.events) {
    if (!event.launch) continue;
    const std::ptrdiff_t marker =
        std::ranges::upper_bound(profile.markers, event.launch->start, {}, &Span::start) -
        profile.markers.begin();
    const bool is_first_of_step = marker > last_marker;
    last_marker = std::max(last_marker, marker);
    const Span gap{std::max(counted_until, working.end_before(event.start, counted_until)),
                   std::min({event.launch->end, event.start, steps.span.end})};
    if (gap.length() <= 0) continue;
    counted_until = gap.end;
    const bool opens_step = profile.stated_step ? gap.start <= steps.span.start : is_first_of_step;
    // Without a data loader's own spans, the gap before a step's first work stands for them.
    const double for_data =
        profile.data_loads.empty() && opens_step ? gap.length() : loading.within(gap);
    times.data_gap += for_data;
    // A simulated stage then waits for the pipeline to fill.
    if (!opens_step || !profile.stated_step) times.host_gap += gap.length() - for_data;
  }
}

Steps recorded_steps(const RankProfile& profile) {
  Steps steps;
  const bool has_launches = std::ranges::any_of(
      profile.events, [](const DeviceEvent& event) { return event.launch.has_value(); });
  std::map<std::ptrdiff_t, Span> by_marker;
  const auto add = [&](std::ptrdiff_t step, const DeviceEvent& event) {
    Span& span = by_marker.try_emplace(step, whole_span(event)).first->second;
    span = {std::min(span.start, event.start), std::max(span.end, event.end)};
  };
  for (const DeviceEvent& event : profile.events) {
    if (!event.is_kernel || (has_launches && !event.launch)) continue;
    const double time = event.launch ? event.launch->start : event.start;
    const auto next = std::ranges::upper_bound(profile.markers, time, {}, &Span::start);
    if (next != profile.markers.begin() && time <= profile.markers.back().end)
      add(next - profile.markers.begin(), event);
  }
  if (by_marker.empty()) {
    for (const DeviceEvent& event : profile.events) add(0, event);
  }
  std::vector<double> starts;
  starts.reserve(by_marker.size());
  for (const auto& [marker, span] : by_marker) starts.push_back(span.start);
  std::ranges::sort(starts);
  // Only the next step's start shows how long the gap after a step is.
  if (length(starts) >= 3) starts.erase(starts.begin());
  steps.count = std::max(1, length(starts) - 1);
  steps.span = {starts.front(), length(starts) > 1 ? starts.back() : by_marker.begin()->second.end};
  return steps;
}

}  // namespace

Steps steps_of(const RankProfile& profile) {
  const Steps steps = profile.stated_step ? Steps{*profile.stated_step} : recorded_steps(profile);
  if (steps.seconds() < 1e-9) throw InputError({profile.source}, "its steps take no time.");
  return steps;
}

FastestCalls fastest_calls(std::span<const RankProfile> all) {
  FastestCalls fastest;
  for (const RankProfile& rank : all) {
    for (const DeviceEvent& event : rank.events) {
      if (event.kind != KernelKind::communication || event.shape == none) continue;
      double& time = fastest.try_emplace(rank.calls[event.shape], HUGE_VAL).first->second;
      time = std::min(time, event.length() - event.waited.value_or(0));
    }
  }
  return fastest;
}

std::vector<double> transfer_times(const RankProfile& profile, const FastestCalls& fastest) {
  // A step's first collective always absorbs the skew between ranks, however small it is.
  FastestCalls of_larger;
  FastestCalls transfers;
  for (const auto& [call, time] : boost::adaptors::reverse(fastest)) {
    CollectiveCall any_size = call;
    any_size.bytes = {};
    double& least = of_larger.try_emplace(any_size, HUGE_VAL).first->second;
    transfers[call] = least = std::min(least, time);
  }
  std::vector<double> times;
  times.reserve(profile.calls.size());
  for (const CollectiveCall& call : profile.calls) times.push_back(transfers[call]);
  return times;
}

double transfer_of(const DeviceEvent& event, const std::vector<double>& transfer_times) {
  if (event.waited) return event.length() - *event.waited;
  return event.shape == none ? event.length()
                             : std::min(event.length(), transfer_times[event.shape]);
}

void add_share(StepTimes& sum, const StepTimes& own, double share) {
  for (double StepTimes::* part : step_time_parts) sum.*part += share * own.*part;
  for (std::size_t kind = 0; kind < sum.by_kind.size(); ++kind)
    sum.by_kind.at(kind) += share * own.by_kind.at(kind);
}

StepTimes times_of(const RankProfile& profile, const Steps& steps,
                   const std::vector<double>& transfer_times) {
  const auto transfer_span = [&](const DeviceEvent& event) {
    return Span{event.end - transfer_of(event, transfer_times), event.end};
  };
  const SpanSet computing = spans_of(profile, false, whole_span);
  const SpanSet transferring = spans_of(profile, true, transfer_span);
  const SpanSet working = computing.joined(transferring);
  const SpanSet in_collectives = spans_of(profile, true, [&](const DeviceEvent& event) {
    const bool is_collective =
        event.shape != none && profile.calls[event.shape].kind < CollectiveKind::send;
    return is_collective ? whole_span(event) : Span();
  });
  std::set<int> computes_on;
  for (const DeviceEvent& event : profile.events) {
    if (event.is_kernel && event.kind != KernelKind::communication)
      computes_on.insert(event.stream);
  }
  const Span& window = steps.span;
  StepTimes times{.step = window.length(),
                  .compute = computing.within(window),
                  .transfer = transferring.within(window)};
  times.exposed_comm =
      computing.joined(spans_of(profile, true, whole_span)).within(window) - times.compute;
  times.idle = times.step - times.compute - times.exposed_comm;
  times.hidden_transfer = times.compute + times.transfer - working.within(window);
  times.exposed_wait = working.joined(in_collectives).within(window) - working.within(window);
  for (const DeviceEvent& event : profile.events) {
    if (!steps.has(event)) continue;
    times.by_kind.at(static_cast<std::size_t>(event.kind)) += event.length();
    times.kernels += event.is_kernel ? 1 : 0;
    if (event.crosses_host_link && computes_on.contains(event.stream))
      times.host_copies += event.length();
  }
  add_gaps(profile, steps, working, times);
  for (double StepTimes::* part : step_time_parts)
    times.*part = std::max(0.0, times.*part / steps.count);
  for (double& part : times.by_kind) part /= steps.count;
  return times;
}

std::vector<MatmulTimes> matmul_times(const RankProfile& profile, const Steps& steps) {
  const SpanSet communicating = spans_of(profile, true, whole_span);
  std::vector<MatmulTimes> all(profile.matmuls.size());
  // By shape: each call's time, and whether a collective ran beside it.
  std::vector<std::vector<std::pair<double, bool>>> calls(all.size());
  for (const DeviceEvent& event : profile.events) {
    if (event.kind != KernelKind::matmul || event.shape == none || !steps.has(event)) continue;
    auto& own = calls[event.shape];
    if (event.opens_call || own.empty()) own.emplace_back(0, false);
    own.back().first += event.length();
    own.back().second = own.back().second || communicating.within(event) > event.length() / 100;
  }
  for (int shape = 0; shape < length(all); ++shape) {
    const bool has_lone =
        std::ranges::any_of(calls[shape], [](const auto& call) { return !call.second; });
    all[shape].is_beside_collectives = !has_lone;
    for (const auto& [seconds, is_disturbed] : calls[shape]) {
      ++all[shape].calls;
      all[shape].seconds += seconds;
      if (!is_disturbed || !has_lone) all[shape].undisturbed.push_back(seconds);
    }
  }
  return all;
}

}  // namespace stepcast::kineto
