#pragma once

#include <cstdint>

#include "core/names.h"
#include "core/units.h"

namespace stepcast {

/// How the NPUs of a scale-up domain are joined.
enum class Wiring : std::uint8_t { switched, ring, full_mesh };

template <>
inline constexpr auto enum_names<Wiring> = std::array{"switch", "ring", "full-mesh"};

struct Tier {
  /// What one NPU can send, and receive, over all its links of this tier together.
  Bandwidth bandwidth;
  /// From one NPU to a neighbour, through the switch if there is one.
  Duration latency;
};

/// Equal scale-up domains of consecutive ranks, and a NIC from each NPU to one scale-out switch
/// that never blocks.
struct Fabric {
  int domain_size = 1;
  Wiring wiring = Wiring::switched;
  Tier scale_up;
  Tier scale_out;
};

}  // namespace stepcast
