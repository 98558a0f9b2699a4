#include "tools/traces/kineto/recorded.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "core/error.h"
#include "core/lists.h"
#include "core/quantity.h"
#include "core/text.h"
#include "scenario/config/schema.h"

namespace stepcast::kineto {
namespace {

constexpr int max_streams = 1024;
constexpr std::string_view step_marker = "ProfilerStep#";

bool mentions(const std::string& name, std::string_view part) {
  return name.find(part) != std::string::npos;
}

std::int64_t whole_in(const Json& object, const char* key, std::int64_t absent) {
  return object.contains(key) && object[key].is_number_integer() ? object[key].get<std::int64_t>()
                                                                 : absent;
}

std::int64_t operator_id_of(const Event& event) {
  return event.whole("External id", event.whole("external id"));
}

/// Of the time of the matmuls whose launch was recorded.
double shapeless_share(const std::vector<DeviceEvent>& events) {
  double all = 0;
  double shapeless = 0;
  for (const DeviceEvent& event : events) {
    if (event.kind != KernelKind::matmul || !event.launch) continue;
    all += event.length();
    shapeless += event.shape == none ? event.length() : 0;
  }
  return all > 0 ? shapeless / all : 0;
}

}  // namespace

void RecordedRank::add(const Event& event, const Span& span) {
  // Before PyTorch 1.12, the categories were Kernel, Memcpy, Memset, Runtime and Operator.
  const std::string category = lowercase(event.category);
  if (category == "kernel" || category.ends_with("memcpy") || category.ends_with("memset")) {
    add_device_event(event, span);
  } else if (category.ends_with("runtime") || category.ends_with("_driver")) {
    add_host_call(event, span);
  } else if (category == "cpu_op" || category == "user_annotation" || category == "operator") {
    add_operator(event, span);
  } else if (category == "cuda_sync" && event.whole("wait_on_stream") >= 0 &&
             event.whole("stream") >= 0) {
    const std::int64_t correlation = event.whole("correlation");
    waits_with_operators_[correlation].first = {correlation, stream_of(event.whole("stream")),
                                                stream_of(event.whole("wait_on_stream")),
                                                event.whole("wait_on_cuda_event_record_corr_id")};
  }
}

int RecordedRank::stream_of(std::int64_t id) {
  if (length(streams_) > max_streams)
    throw InputError(fmt::format("it has more than {} streams.", max_streams));
  return streams_.try_emplace(id, length(streams_)).first->second;
}

void RecordedRank::add_device_event(const Event& event, const Span& span) {
  DeviceEvent added{span};
  added.is_kernel = same_name(event.category, "kernel");
  added.crosses_host_link =
      !added.is_kernel && (mentions(event.name, "HtoD") || mentions(event.name, "DtoH"));
  added.stream = stream_of(event.whole("stream", event.thread));
  added.correlation = event.whole("correlation");
  if (added.is_kernel) {
    const auto [entry, is_new] = kinds_.try_emplace(event.name);
    if (is_new) entry->second = kind_of_kernel(event.name);
    added.kind = entry->second;
    devices_.insert(event.whole("device", event.process));
  }
  if (added.kind == KernelKind::communication) {
    if (const std::optional<CollectiveCall> call = call_in(event))
      added.shape = shapes_.index_of(*call);
  }
  profile_.events.push_back(added);
  operator_ids_.push_back(operator_id_of(event));
}

void RecordedRank::add_host_call(const Event& event, const Span& span) {
  const HostCall call{span, operator_id_of(event), event.thread};
  const std::int64_t correlation = event.whole("correlation");
  if (mentions(event.name, "Synchronize")) {
    syncs_.push_back(call);
  } else if (mentions(event.name, "StreamWaitEvent")) {
    auto& [wait, operator_id] = waits_with_operators_[correlation];
    wait.correlation = correlation;
    operator_id = call.operator_id;
  } else if (correlation >= 0 && (mentions(event.name, "Launch") || mentions(event.name, "Mem"))) {
    launches_[correlation] = call;
  }
}

void RecordedRank::add_operator(const Event& event, const Span& span) {
  has_shapes_ = has_shapes_ || event.args.contains("Input Dims");
  if (event.name.starts_with(step_marker)) {
    int number = 0;
    std::from_chars(event.name.data() + step_marker.size(), event.name.data() + event.name.size(),
                    number);
    profile_.first_step = profile_.markers.empty() ? number : std::min(profile_.first_step, number);
    profile_.markers.push_back(span);
  } else if (event.name.starts_with("enumerate(DataLoader)") ||
             event.name.starts_with("enumerate(DataPipe)")) {
    profile_.data_loads.push_back(span);
  } else if (const std::optional<MatmulShape> shape = matmul_in(event)) {
    operators_[operator_id_of(event)] = {KernelKind::matmul, shapes_.index_of(*shape)};
  } else if (const std::optional<CollectiveCall> call = call_in(event)) {
    operators_[operator_id_of(event)] = {KernelKind::communication, shapes_.index_of(*call)};
  }
}

void RecordedRank::join_kernels_and_launches() {
  std::set<std::int64_t> launching_threads;
  std::set<std::int64_t> of_collectives;
  operators_.erase(none);
  for (int index = 0; index < length(profile_.events); ++index) {
    DeviceEvent& event = profile_.events[index];
    std::int64_t id = operator_ids_[index];
    if (const auto launch = launches_.find(event.correlation); launch != launches_.end()) {
      event.launch = launch->second.span;
      if (event.is_kernel) launching_threads.insert(launch->second.thread);
      if (id == none) id = launch->second.operator_id;
    }
    if (event.kind == KernelKind::communication && id != none) of_collectives.insert(id);
    const auto found = operators_.find(id);
    if (found == operators_.end() || found->second.kind != event.kind || event.shape != none)
      continue;
    event.shape = found->second.shape;
    event.opens_call = !std::exchange(found->second.has_kernel, true);
  }
  for (const auto& [correlation, entry] : waits_with_operators_) {
    if (entry.first.stream != none || !of_collectives.contains(entry.second))
      profile_.stream_waits.push_back(entry.first);
  }
  // A data loader's or a watchdog's thread holds up no launch.
  for (const HostCall& sync : syncs_) {
    if (launching_threads.contains(sync.thread)) profile_.syncs.push_back(sync.span);
  }
}

void RecordedRank::read_header(const Json& header) {
  const Json job = header.value("distributedInfo", Json());
  const auto bounded = [](std::int64_t value) {
    return static_cast<int>(std::clamp<std::int64_t>(value, 0, device_limit() - 1));
  };
  profile_.rank = bounded(whole_in(job, "rank", 0));
  profile_.world_size = std::max(bounded(whole_in(job, "world_size", 1)), profile_.rank + 1);
  for (const CollectiveCall& call : profile_.calls)
    profile_.world_size =
        std::max(profile_.world_size, std::max(call.first, 0) + call.stride * (call.ranks - 1) + 1);
  const Json devices = header.value("deviceProperties", Json());
  if (!devices.is_array() || devices.empty() || !devices[0].contains("name") ||
      !devices[0]["name"].is_string())
    return;
  profile_.device = devices[0]["name"];
}

/// A guess at a group's ranks could put it in one node, and make a sound fabric look slow.
void RecordedRank::place_groups(std::vector<std::string>& warnings) {
  for (CollectiveCall& call : profile_.calls) {
    if (call.first == none && (call.ranks == 1 || call.ranks == profile_.world_size))
      call.first = 0;
  }
  int unplaced = 0;
  for (DeviceEvent& event : profile_.events) {
    if (event.kind != KernelKind::communication || event.shape == none ||
        profile_.calls[event.shape].first != none)
      continue;
    event.shape = none;
    ++unplaced;
  }
  if (unplaced > 0)
    warnings.push_back(
        fmt::format("it has no rate for {} whose ranks are not listed, or not evenly spaced.",
                    counted(unplaced, "collective", "collectives")));
}

void RecordedRank::warn_of_gaps(std::vector<std::string>& warnings) const {
  const std::vector<DeviceEvent>& events = profile_.events;
  if (launches_.empty()) {
    warnings.emplace_back(
        "it has no launches, so the host's part is unknown. Add ProfilerActivity.CPU to "
        "`activities`.");
  }
  if (profile_.markers.empty()) {
    warnings.emplace_back(
        "it has no step markers, so all of it is taken as one step. Give the profiler a "
        "`schedule`, and call its step() after each training step.");
  }
  if (profile_.markers.size() == 1)
    warnings.emplace_back(
        "it has one step, which is measured without any gap between steps. Make more of them "
        "`active` in the profiler's schedule.");
  if (!has_shapes_) {
    warnings.emplace_back("it has no shapes, so matmuls have no rates. Set record_shapes=True.");
  } else if (const double share = shapeless_share(events); share > 0.25) {
    warnings.push_back(fmt::format(
        "{:.0f}% of its matmuls' time has no shapes, as under Transformer Engine, and so no rates. "
        "`diagnose --config` sets their total against a prediction.",
        100 * share));
  }
  if (profile_.calls.empty() &&
      std::ranges::count(events, KernelKind::communication, &DeviceEvent::kind) > 0)
    warnings.emplace_back(
        "its collectives have no sizes, so they have no rates. Set record_shapes=True, in a "
        "current PyTorch.");
}

RankProfile RecordedRank::finish(const Json& header, std::vector<std::string>& warnings) && {
  if (devices_.empty()) {
    throw InputError(
        "it is a trace without a device's kernels. Add ProfilerActivity.CUDA to the profiler's "
        "`activities`, also under ROCm.");
  }
  if (devices_.size() > 1) {
    throw InputError(fmt::format(
        "it has the kernels of {} devices, but a trace must be of one rank with one device.",
        devices_.size()));
  }
  join_kernels_and_launches();
  read_header(header);
  place_groups(warnings);
  warn_of_gaps(warnings);
  std::ranges::stable_sort(profile_.events, {}, &Span::start);
  for (std::vector<Span>* spans : {&profile_.markers, &profile_.data_loads, &profile_.syncs})
    std::ranges::stable_sort(*spans, {}, &Span::start);
  return std::move(profile_);
}

}  // namespace stepcast::kineto
