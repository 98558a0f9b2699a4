#pragma once

// Element types, and the number formats that are made of them.

#include <cstdint>

#include "core/names.h"
#include "core/units.h"

namespace stepcast {

/// What one element is. A device has a rate for each type that it can multiply.
enum class DataType : std::uint8_t { fp32, fp16, bf16, fp8, fp6, fp4, int8, mask, index };
template <>
inline constexpr auto enum_names<DataType> =
    std::array{"fp32", "fp16", "bf16", "fp8", "fp6", "fp4", "int8", "mask", "index"};

constexpr int bits_of(DataType type) {
  constexpr std::array bits{32, 16, 16, 8, 6, 4, 8, 8, 64};
  return bits.at(static_cast<std::size_t>(type));
}

/// The types that matmuls take.
inline constexpr std::array arithmetic_types{DataType::fp32, DataType::fp16, DataType::bf16,
                                             DataType::fp8,  DataType::fp6,  DataType::fp4,
                                             DataType::int8};

/// Matmuls read such a type, after a scaling cast, but never write it.
constexpr bool is_quantized(DataType type) { return bits_of(type) < 16 && type != DataType::mask; }

/// How a tensor is stored. NVFP4 is fp4 with a scale of 8 bits for each block of 16: 4.5 bits an
/// element.
struct NumberFormat {
  DataType element = DataType::bf16;
  /// The layouts in which a cast writes it. With 2, there is also a transposed one for backward.
  std::uint8_t copies = 1;
  std::uint8_t scale_bits = 0;
  /// The elements that share a scale. 0: the whole tensor does, and that scale is not counted.
  int block = 0;

  constexpr NumberFormat() = default;
  constexpr NumberFormat(DataType type) : element(type) {}  // NOLINT(*-explicit-*)
  constexpr auto operator<=>(const NumberFormat&) const = default;
};

constexpr std::string_view name_of(NumberFormat format) { return name_of(format.element); }
constexpr bool is_quantized(NumberFormat format) { return is_quantized(format.element); }

/// Of one copy, with its scales. The elements and the scales are each packed into whole bytes.
constexpr Bytes bytes_of(NumberFormat format, std::int64_t elements) {
  const auto packed = [](std::int64_t count, int bits) {
    return Bytes(count / 8) * bits + Bytes((count % 8 * bits + 7) / 8);
  };
  const Bytes values = packed(elements, bits_of(format.element));
  if (format.block == 0) return values;
  return values + packed(divide_up(elements, format.block), format.scale_bits);
}

constexpr Bytes element_size(DataType type) { return bytes_of(type, 1); }

}  // namespace stepcast
