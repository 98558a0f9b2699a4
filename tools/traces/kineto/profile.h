#pragma once

// What one rank did, as PyTorch's profiler (Kineto) or one of our timelines recorded it. Times are
// in seconds, from an origin of the file's own.

#include <filesystem>
#include <optional>

#include "workload/program/kernel_kind.h"

namespace stepcast::kineto {

inline constexpr int none = -1;

struct Span {
  double start = 0;
  double end = 0;

  [[nodiscard]] double length() const { return end - start; }
};

/// Calls that are equal in all of this should take equally long.
struct CollectiveCall {
  CollectiveKind kind = CollectiveKind::all_reduce;
  Bytes bytes;
  /// The group is `ranks` ranks, which start at `first` and are `stride` apart. A timeline gives
  /// only their number, and `first` is `none`.
  int ranks = 1;
  int first = 0;
  int stride = 1;

  auto operator<=>(const CollectiveCall&) const = default;
};

/// A kernel, a copy or a fill.
struct DeviceEvent : Span {
  KernelKind kind = KernelKind::other;
  bool is_kernel = true;
  /// A copy between the host's memory and the device's.
  bool crosses_host_link = false;
  /// It is the first kernel of its matmul. Any others finish that.
  bool opens_call = true;
  int stream = 0;
  /// Into the profile's `matmuls` or `calls`, according to its kind.
  int shape = none;
  /// When the host began to launch it, and returned from that. Absent if that wasn't recorded.
  std::optional<Span> launch;
  /// Numbers the host's calls in their order.
  std::int64_t correlation = none;
  /// A collective's time before its last rank came. Only a timeline of ours states it.
  std::optional<double> waited;
};

/// A call of the host that makes a stream wait for another.
struct StreamWait {
  std::int64_t correlation = none;
  /// With `enable_cuda_sync_events`: the two streams, and the call that recorded the awaited event.
  int stream = none;
  int awaited_stream = none;
  std::int64_t awaited_correlation = none;
};

struct RankProfile {
  std::string source;
  int rank = 0;
  /// The ranks of a timeline that behave as this one does, and its pipeline stage.
  int stands_for = 1;
  int stage = none;
  int world_size = 1;
  /// As the driver names it. Empty in a timeline.
  std::string device;

  /// By their start.
  std::vector<DeviceEvent> events;
  std::vector<MatmulShape> matmuls;
  std::vector<CollectiveCall> calls;
  /// The host's step markers, in their order.
  std::vector<Span> markers;
  /// The number in the first one's name.
  int first_step = 0;
  /// A timeline's step. It takes the place of markers.
  std::optional<Span> stated_step;
  /// When the host was in a data loader, and when it was waiting for the device.
  std::vector<Span> data_loads;
  std::vector<Span> syncs;
  /// In their order, without those that make a collective wait for its input.
  std::vector<StreamWait> stream_waits;
};

/// A Kineto trace gives one profile, and a timeline one for each class of ranks. `warnings` gets
/// what the file lacks, with the profiler's setting for it. Throws an InputError.
std::vector<RankProfile> read_profiles(std::istream& in, const std::string& source,
                                       std::vector<std::string>& warnings);
std::vector<RankProfile> read_profiles(const std::filesystem::path& path,
                                       std::vector<std::string>& warnings);

/// Whether the file starts as a trace in Chrome's format does, plain or gzipped.
bool is_profile(const std::filesystem::path& path);

}  // namespace stepcast::kineto
