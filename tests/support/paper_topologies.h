#pragma once

// The families of topology in Parmesan's paper (Liu, Liu, Jiang and Young, IEEE TCAD 2024), as
// bandwidth matrices. The benchmarks use them too.

#include <algorithm>
#include <array>
#include <functional>
#include <sstream>
#include <string>
#include <vector>

#include "topology/router.h"

namespace stepcast::test {

/// In GB/s, from the lower device to the higher. The other way is the same.
using PairRate = std::function<double(int, int)>;

inline std::string matrix_of(int devices, const PairRate& rate) {
  std::ostringstream csv;
  csv << "GByte/s";
  for (int to = 0; to < devices; ++to) csv << ',' << to;
  for (int from = 0; from < devices; ++from) {
    csv << '\n' << from;
    for (int to = 0; to < devices; ++to)
      csv << ',' << (from == to ? 0 : rate(std::min(from, to), std::max(from, to)));
  }
  return csv.str() + '\n';
}

inline PairRate two_level() {
  return [](int low, int high) { return low / 4 == high / 4 ? 11 : 1.1; };
}

/// A DGX-1's hybrid cube mesh is a ring of double NVLinks and a ring of single ones.
inline PairRate dgx_1() {
  return [](int low, int high) {
    const auto are_neighbours = [&](const std::string& ring) {
      const std::string pair{static_cast<char>('0' + low % 8), static_cast<char>('0' + high % 8)};
      return ring.find(pair) != std::string::npos ||
             ring.find(std::string(pair.rbegin(), pair.rend())) != std::string::npos;
    };
    if (low / 8 != high / 8) return 1.4;
    if (are_neighbours("032156740")) return 43.2;
    return are_neighbours("013754620") ? 21.4 : 10.1;
  };
}

/// A mesh or a torus, whose rates fall with the hops.
inline PairRate lattice(const std::vector<int>& sides, bool wraps) {
  return [=](int low, int high) {
    constexpr std::array by_hops{78.1, 39.0, 24.4, 14.6, 9.77, 7.81, 5.86, 4.4,  2.93,  1.46,
                                 0.88, 0.78, 0.68, 0.59, 0.49, 0.39, 0.29, 0.19, 0.098, 0.098};
    int hops = 0;
    for (const int side : sides) {
      const int apart = std::abs(low % side - high % side);
      hops += wraps ? std::min(apart, side - apart) : apart;
      low /= side;
      high /= side;
    }
    if (hops <= 20) return by_hops.at(hops - 1);
    if (hops <= 31) return 0.088;
    return hops <= 51 ? 0.078 : 0.068;
  };
}

/// The paper's random rates are in MB/us, of which it takes 1 GB/s to be this many.
inline constexpr double paper_unit = 1024e-6;

/// Uniform from `least` to 0.01 MB/us, and the same for the same two numbers.
inline double random_rate(double least, int one, int other) {
  const double draw = static_cast<double>(mix(mix(1, one), other) >> 11U) * 0x1p-53;
  return (least + draw * (1e-2 - least)) / paper_unit;
}

/// The paper doesn't give its hosts' sizes. Here a new one starts at one device in eight.
inline int host_of(int device) {
  int host = 0;
  for (int each = 1; each <= device; ++each) host += mix(2, each) % 8 == 0 ? 1 : 0;
  return host;
}

inline PairRate random_blocks_1() {
  return [](int low, int high) {
    return host_of(low) == host_of(high) ? random_rate(1e-4, host_of(low), 0) : 1e-4 / paper_unit;
  };
}

inline PairRate random_blocks_2() {
  return [](int low, int high) {
    constexpr double mean_inside = (1e-5 + 1e-2) / 2 / paper_unit;
    const int apart = host_of(high) - host_of(low);
    return apart == 0 ? random_rate(1e-5, low, high) : mean_inside / 10 / apart;
  };
}

inline PairRate uniform_links() {
  return [](int low, int high) { return random_rate(1e-5, low, high); };
}

}  // namespace stepcast::test
