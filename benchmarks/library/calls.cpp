// Prints the seconds that 1,000 calls of the C++ library take.

#include <chrono>
#include <iostream>

#include "stepcast/stepcast.h"

int main() {
  try {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < 1000; ++call) stepcast::run("llama3-70b", {"parallel.tp=8"});
    std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()
              << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
