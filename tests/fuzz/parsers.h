#pragma once

// Every parser of ours behind one signature, for the fuzzer and for the tests of what it found.

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace stepcast::test {

struct Parser {
  /// Throws an InputError for bad input. Anything else that it throws or does is a fault.
  std::function<void(const std::string& bytes)> parse;
  /// Valid inputs to start from, as paths below tests/fixtures/.
  std::vector<std::string> samples;
};

/// By name. Those that read a file write it into the working directory first.
const std::map<std::string, Parser>& parsers();

}  // namespace stepcast::test
