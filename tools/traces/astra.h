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
  /// The bandwidth of one link, in one direction.
  Bandwidth bandwidth;
  /// The latency of one hop. Crossing a switch takes two.
  Duration latency;
};

enum class Method : std::uint8_t { ring, direct, halving_doubling, double_binary_tree };

struct Implementation {
  Method method = Method::ring;
  /// Whether it treats all dimensions as one, as the algorithms whose names start with "one" do.
  bool flat = false;
};

struct System {
  /// Each collective's algorithm on each dimension.
  std::map<CollectiveKind, std::vector<Implementation>> implementations;
  /// `localBWAware`: an all-reduce scatters its buffer over the inner dimensions first.
  bool scatters_first = true;
  int chunks = 1;
  int active_chunks = 1;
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
  /// Whether all ranks share one queue for it.
  bool is_shared = false;
};

std::vector<Dimension> read_network(const std::string& path);
System read_system(const std::string& path, int dimensions);
RemoteMemory read_remote_memory(const std::string& path);

}  // namespace stepcast::astra

template <>
inline constexpr auto stepcast::enum_names<stepcast::astra::Shape> =
    std::array{"Ring", "FullyConnected", "Switch"};
template <>
inline constexpr auto stepcast::enum_names<stepcast::astra::Method> =
    std::array{"ring", "direct", "halvingDoubling", "doubleBinaryTree"};
