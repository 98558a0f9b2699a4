#pragma once

#include "workload/program/program.h"

namespace stepcast {

/// How profiles sort a device's work. `other` is mostly bound by memory.
enum class KernelKind : std::uint8_t { matmul, attention, other, communication };
template <>
inline constexpr auto enum_names<KernelKind> =
    std::array{"matmul", "attention", "other", "communication"};

inline KernelKind kind_of(const Task& task) {
  const auto* kernel = std::get_if<Kernel>(&task.work);
  if (kernel == nullptr || std::holds_alternative<HostCopy>(*kernel))
    return KernelKind::communication;
  if (std::holds_alternative<MatmulShape>(*kernel)) return KernelKind::matmul;
  return std::holds_alternative<AttentionShape>(*kernel) ? KernelKind::attention
                                                         : KernelKind::other;
}

/// A product that reads its operands and writes its result once. An 8-bit one gives 16 bits.
inline MatmulShape plain_matmul(std::int64_t batch, std::int64_t m, std::int64_t n, std::int64_t k,
                                DataType type) {
  const DataType result = is_quantized(type) ? DataType::bf16 : type;
  return {batch, m, n, k, type, (bytes_of(type, k * (m + n)) + bytes_of(result, m * n)) * batch};
}

}  // namespace stepcast
