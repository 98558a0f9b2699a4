#include <gmock/gmock.h>

#include <cstdlib>

/// The TBB library isn't built for TSan, so TSan sees its calls of `memcmp` or `delete` but not
/// the atomics that order them. This ignores the library's own calls, not the work that it runs.
// NOLINTNEXTLINE(readability-identifier-naming): TSan looks for this name.
extern "C" const char* __tsan_default_suppressions() { return "called_from_lib:libtbb.so\n"; }

/// On some problems, the solver's presolve (`implied_free_action`) loses a work array of its own.
// NOLINTNEXTLINE(readability-identifier-naming): LSan looks for this name.
extern "C" const char* __lsan_default_suppressions() { return "leak:libCoinUtils.so\n"; }

int main(int argc, char** argv) {
  // Property tests are seeded. Set RC_PARAMS, as in "seed=7 max_success=5000", to look further.
  setenv("RC_PARAMS", "seed=1 max_success=150", 0);
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
