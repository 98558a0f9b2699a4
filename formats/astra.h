#pragma once

// ASTRA-sim's network, system and remote-memory files, converted from their own units.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/collective_kind.h"
#include "core/error.h"
#include "core/units.h"

namespace stepcast::astra {

enum class Shape : std::uint8_t { ring, fully_connected, switched };

struct Dimension {
  Shape shape = Shape::switched;
  int size = 1;
  /// Of one link, in one direction.
  Bandwidth bandwidth;
  /// Of one hop. A switch is two.
  Duration latency;
};

struct System {
  /// By dimension, as the file spells them.
  std::map<CollectiveKind, std::vector<std::string>> algorithms;
  Duration endpoint_delay = Duration(10'000);
  std::optional<Bandwidth> memory_bandwidth;
  std::optional<FlopRate> peak;
  bool roofline = false;
  bool replay_only = false;
  /// Its keys that would change ASTRA-sim's result, and that change nothing here.
  std::vector<std::string> unmodelled;
};

struct RemoteMemory {
  /// Absent if there is none.
  std::optional<Bandwidth> bandwidth;
  Duration latency;
  /// Ranks queue for it together.
  bool is_shared = false;
};

std::vector<Dimension> read_network(const std::string& path);
System read_system(const std::string& path);
RemoteMemory read_remote_memory(const std::string& path);

}  // namespace stepcast::astra

template <>
inline constexpr auto stepcast::enum_names<stepcast::astra::Shape> =
    std::array{"Ring", "FullyConnected", "Switch"};
