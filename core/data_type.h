#pragma once

#include <cstdint>

#include "core/names.h"
#include "core/units.h"

namespace stepcast {

enum class DataType : std::uint8_t { fp32, fp16, bf16, fp8, mask, index };

template <>
inline constexpr auto enum_names<DataType> =
    std::array{"fp32", "fp16", "bf16", "fp8", "mask", "index"};

constexpr Bytes element_size(DataType type) {
  constexpr std::array sizes{4, 2, 2, 1, 1, 8};
  return Bytes(sizes.at(static_cast<std::size_t>(type)));
}

}  // namespace stepcast
