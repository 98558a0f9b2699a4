#include <gmock/gmock.h>

#include <cstdlib>

int main(int argc, char** argv) {
  // Property tests are seeded. Set RC_PARAMS, as in "seed=7 max_success=5000", to look further.
  setenv("RC_PARAMS", "seed=1 max_success=150", 0);
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
