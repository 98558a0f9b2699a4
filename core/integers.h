#pragma once

#include <cstdint>

namespace stepcast {

__extension__ using Int128 = __int128;

/// Throws the InputError that every checked operation shares.
[[noreturn]] void throw_overflow();

constexpr std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) throw_overflow();
  return sum;
}

constexpr std::int64_t checked_subtract(std::int64_t a, std::int64_t b) {
  std::int64_t difference = 0;
  if (__builtin_sub_overflow(a, b, &difference)) throw_overflow();
  return difference;
}

constexpr std::int64_t checked_multiply(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) throw_overflow();
  return product;
}

/// The nearest integer. Throws if it doesn't fit, or if `value` is not a number.
std::int64_t checked_round(double value);

/// For a >= 0 and b > 0.
constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) {
  return a / b + (a % b != 0 ? 1 : 0);
}

constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return checked_multiply(divide_up(value, multiple), multiple);
}

/// A container's size as an index. Indices are plain ints throughout.
template <class Container>
constexpr int length(const Container& container) {
  return static_cast<int>(container.size());
}

}  // namespace stepcast
