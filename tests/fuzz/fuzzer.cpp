// Fuzzes the parser that STEPCAST_PARSER names. Without it, lists each parser with its samples.

#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "core/error.h"
#include "fuzz/parsers.h"

namespace {

const stepcast::test::Parser* chosen = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer calls these.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  if (const char* const name = std::getenv("STEPCAST_PARSER"); name != nullptr) {
    chosen = &stepcast::test::parsers().at(name);
    return 0;
  }
  for (const auto& [name, parser] : stepcast::test::parsers()) {
    std::cout << name;
    for (const std::string& sample : parser.samples) std::cout << ' ' << sample;
    std::cout << '\n';
  }
  std::exit(0);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    chosen->parse({data, data + size});
  } catch (const stepcast::InputError&) {
    return 0;
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)

// Most comparisons of 8 bytes are UBSan's checks of pointers, and tracing them took half the time.
// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier): the linker's names.
extern "C" void __wrap___sanitizer_cov_trace_cmp8(std::uint64_t /*a*/, std::uint64_t /*b*/) {}
extern "C" void __wrap___sanitizer_cov_trace_const_cmp8(std::uint64_t /*a*/, std::uint64_t /*b*/) {}
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)
