#pragma once

// Time, bytes, FLOPs and their rates are types, so only meaningful arithmetic compiles:
//   const Duration wire_time = 64_MiB / 400_Gbps;

#include <compare>
#include <cstdint>

#include "core/integers.h"

namespace stepcast {

/// An integer count of some unit, with overflow-checked arithmetic.
template <class Unit>
class Amount {
 public:
  constexpr Amount() = default;
  constexpr explicit Amount(std::int64_t count) : count_(count) {}

  [[nodiscard]] constexpr std::int64_t count() const { return count_; }

  constexpr Amount& operator+=(Amount other) { return *this = *this + other; }
  constexpr Amount& operator-=(Amount other) { return *this = *this - other; }
  friend constexpr Amount operator+(Amount a, Amount b) {
    return Amount(checked_add(a.count_, b.count_));
  }
  friend constexpr Amount operator-(Amount a, Amount b) {
    return Amount(checked_subtract(a.count_, b.count_));
  }
  friend constexpr Amount operator*(Amount a, std::int64_t times) {
    return Amount(checked_multiply(a.count_, times));
  }
  [[nodiscard]] Amount scaled(double factor) const {
    return Amount(checked_round(static_cast<double>(count_) * factor));
  }
  constexpr auto operator<=>(const Amount&) const = default;

 private:
  std::int64_t count_ = 0;
};

using Duration = Amount<struct Picosecond>;
using Bytes = Amount<struct Byte>;

/// Floating-point operations. A step has more than 64 bits can count.
struct Flops {
  double count = 0;

  Flops& operator+=(Flops other) {
    count += other.count;
    return *this;
  }
  friend Flops operator*(Flops flops, double times) { return {flops.count * times}; }
};

template <class Quantity>
struct Rate {
  double per_second = 0;

  friend constexpr Rate operator*(Rate rate, double share) { return {rate.per_second * share}; }
  constexpr auto operator<=>(const Rate&) const = default;
};

using Bandwidth = Rate<Bytes>;
using FlopRate = Rate<Flops>;

inline constexpr double picoseconds_per_second = 1e12;

inline Duration from_seconds(double seconds) {
  return Duration(checked_round(seconds * picoseconds_per_second));
}
constexpr double in_seconds(Duration time) {
  return static_cast<double>(time.count()) / picoseconds_per_second;
}
constexpr double in_gib(Bytes bytes) { return static_cast<double>(bytes.count()) / 0x1p30; }

inline Duration operator/(Bytes bytes, Bandwidth rate) {
  return from_seconds(static_cast<double>(bytes.count()) / rate.per_second);
}
inline Duration operator/(Flops flops, FlopRate rate) {
  return from_seconds(flops.count / rate.per_second);
}

constexpr Duration operator""_us(unsigned long long n) {
  return Duration(1'000'000) * static_cast<std::int64_t>(n);
}
constexpr Duration operator""_ms(unsigned long long n) {
  return 1000_us * static_cast<std::int64_t>(n);
}
constexpr Bytes operator""_MB(unsigned long long n) {
  return Bytes(1'000'000) * static_cast<std::int64_t>(n);
}
constexpr Bytes operator""_MiB(unsigned long long n) {
  return Bytes(1 << 20) * static_cast<std::int64_t>(n);
}
constexpr Bandwidth operator""_GBps(unsigned long long n) { return {static_cast<double>(n) * 1e9}; }
constexpr Bandwidth operator""_Gbps(unsigned long long n) {
  return {static_cast<double>(n) * 1e9 / 8};
}

}  // namespace stepcast
