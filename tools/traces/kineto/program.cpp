#include "tools/traces/kineto/program.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/lists.h"

namespace stepcast::kineto {

ProfileProgram::ProfileProgram(std::span<const RankProfile> all, const RendezvousTable& table)
    : all_(all), table_(table), tasks_(table.count, Task{"all have come", Duration()}) {}

int ProfileProgram::add_stream(const std::string& name, Stream::Role role) {
  const int rank = all_[placed_.size() - 1].rank;
  streams_.push_back({all_.size() > 1 ? fmt::format("rank {} {}", rank, name) : name,
                      Stream::Order::in_order, role});
  return length(streams_) - 1;
}

void ProfileProgram::add_rank(const Dependencies& found, const std::vector<double>& times) {
  const RankProfile& profile = all_[placed_.size()];
  const auto& [start, arrivals] = table_.ranks[placed_.size()];
  std::vector<EventTasks>& placed = placed_.emplace_back();
  const int opening = length(tasks_);
  int next = opening + 1 + length(found.host);
  for (int index = 0; index < length(times); ++index) {
    const int first = next;
    next += arrivals.contains(index) ? 2 : 1;
    placed.push_back({first, next - 1, times[index]});
  }
  // One rank's trace may be huge, and doubling the list would then double the peak.
  if (all_.size() == 1) tasks_.reserve(next);

  const int host = add_stream("host", Stream::Role::host);
  tasks_.push_back({"host", from_seconds(start), host});
  for (const Dependencies::HostStep& step : found.host) {
    Task& task = tasks_.emplace_back(Task{"host", from_seconds(step.work), host});
    if (step.awaited != none) task.after = {placed[step.awaited].last};
  }
  std::map<int, int> streams;
  for (int index = 0; index < length(times); ++index) {
    const DeviceEvent& event = profile.events[index];
    const Dependencies::DeviceStep& step = found.device[index];
    const auto [stream, is_new] = streams.try_emplace(event.stream);
    if (is_new)
      stream->second = add_stream(fmt::format("stream {}", event.stream + 1), Stream::Role::device);
    std::vector<int> after;
    if (is_new) after.push_back(opening);
    if (step.launch != none) after.push_back(opening + 1 + step.launch);
    for (const int other : step.awaited) after.push_back(placed[other].last);
    sort_unique(after);
    double seconds = step.lag + times[index];
    if (const auto arrival = arrivals.find(index); arrival != arrivals.end()) {
      const auto& [rendezvous, waited] = arrival->second;
      const double lag = std::max(0.0, step.lag);
      tasks_.push_back({"arrival", from_seconds(lag), stream->second, std::exchange(after, {})});
      tasks_[rendezvous].after.push_back(placed[index].first);
      if (waited) after.push_back(rendezvous);
      seconds -= lag + waited.value_or(0);
    }
    tasks_.push_back({std::string(name_of(event.kind)), from_seconds(std::max(0.0, seconds)),
                      stream->second, std::move(after)});
  }
}

Program ProfileProgram::take_program() {
  for (int rendezvous = 0; rendezvous < table_.count; ++rendezvous)
    tasks_[rendezvous].stream = length(streams_);
  if (table_.count > 0) streams_.push_back({"rendezvous", Stream::Order::lowest_ready_first});
  Program program{
      .mesh = Mesh({{"ranks", 1}}), .streams = std::move(streams_), .routines = {{"trace", {{0}}}}};
  program.blocks.emplace_back().tasks = std::move(tasks_);
  program.stages.push_back({std::vector<Step>{{0}}});
  return program;
}

RankProfile ProfileProgram::replayed(int rank, const std::vector<double>& ends) const {
  RankProfile profile = all_[rank];
  for (int index = 0; index < length(profile.events); ++index) {
    const auto& [first, last, seconds] = placed_[rank][index];
    profile.events[index].start = first < last ? ends[first] : ends[last] - seconds;
    profile.events[index].end = ends[last];
  }
  std::ranges::stable_sort(profile.events, {}, &Span::start);
  return profile;
}

}  // namespace stepcast::kineto
