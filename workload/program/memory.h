#pragma once

#include <array>
#include <cstdint>

#include "core/names.h"
#include "core/units.h"

namespace stepcast {

/// `activations` are what forward keeps for backward. `temporary` is everything else that is
/// allocated and freed: activation gradients, recomputed tensors, gathered weights, communication
/// buffers.
enum class MemoryKind : std::uint8_t { weights, gradients, optimizer, activations, temporary };

template <>
inline constexpr auto enum_names<MemoryKind> =
    std::array{"weights", "gradients", "optimizer", "activations", "temporary"};

inline constexpr std::array memory_kinds{MemoryKind::weights, MemoryKind::gradients,
                                         MemoryKind::optimizer, MemoryKind::activations,
                                         MemoryKind::temporary};

/// Bytes by kind.
class MemoryUse {
 public:
  Bytes& operator[](MemoryKind kind) { return bytes_[static_cast<std::size_t>(kind)]; }
  Bytes operator[](MemoryKind kind) const { return bytes_[static_cast<std::size_t>(kind)]; }

  [[nodiscard]] Bytes total() const {
    Bytes sum;
    for (const Bytes each : bytes_) sum += each;
    return sum;
  }

  MemoryUse& operator+=(const MemoryUse& other) {
    for (const MemoryKind kind : memory_kinds) (*this)[kind] += other[kind];
    return *this;
  }
  MemoryUse& operator-=(const MemoryUse& other) {
    for (const MemoryKind kind : memory_kinds) (*this)[kind] -= other[kind];
    return *this;
  }
  friend MemoryUse operator+(MemoryUse a, const MemoryUse& b) { return a += b; }
  friend MemoryUse operator-(MemoryUse a, const MemoryUse& b) { return a -= b; }
  bool operator==(const MemoryUse&) const = default;

 private:
  std::array<Bytes, memory_kinds.size()> bytes_{};
};

}  // namespace stepcast
