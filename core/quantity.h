#pragma once

// Quantities as people write and read them. A parser throws an InputError whose text continues
// "KEY is 'VALUE', ", so that the caller can put the key and its location in front.

#include <cstdint>
#include <string>
#include <string_view>

#include "core/units.h"

namespace stepcast {

/// "0.8", "1e-3".
double parse_number(std::string_view text);
/// A whole number: "4096", "1e9", "15T" (M, B and T are powers of ten), "16_384".
std::int64_t parse_count(std::string_view text);
/// "80 GiB", "100MB". GB is 10^9 bytes.
Bytes parse_bytes(std::string_view text);
/// "450 GB/s", "400 Gb/s", "400Gbps".
Bandwidth parse_bandwidth(std::string_view text);
/// "5 us", "1.5ms".
Duration parse_duration(std::string_view text);
/// "989 TFLOP/s", "989 TFLOPS".
FlopRate parse_flop_rate(std::string_view text);
/// In seconds, because a Duration ends at 106 days: "10 min", "50000 h", "30 days".
double parse_period(std::string_view text);
/// In watts: "700 W", "1.2 kW".
double parse_power(std::string_view text);

/// Four significant digits in a fitting unit: "12.35 s", "850.0 us".
std::string pretty(Duration time);
/// "1.50 GiB", "512 B".
std::string pretty(Bytes bytes);
/// "16,384".
std::string with_commas(std::int64_t count);
/// "1 rank", or "8 ranks".
std::string counted(std::int64_t count, std::string_view one, std::string_view many);

}  // namespace stepcast
