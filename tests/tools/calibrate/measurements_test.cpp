#include <gmock/gmock.h>

#include "core/error.h"
#include "tools/frameworks/megatron/log_figures.h"

namespace stepcast {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string report(int ms, int batch, int skipped) {
  return " iteration 10/ 99 | elapsed time per iteration (ms): " + std::to_string(ms) +
         ".0 | global batch size:   " + std::to_string(batch) +
         " | number of skipped iterations:   " + std::to_string(skipped) + " |\n";
}

TEST(MegatronLog, GivesTheMedianOfSteadyStepsAndTheFullestRank) {
  const std::string unsteady = report(9000, 64, 0) + report(100, 32, 0) + report(200, 64, 3);
  const megatron::LogFigures figures = megatron::read_log_figures(
      unsteady + report(510, 64, 0) + report(4000, 64, 0) + report(500, 64, 0) +
          "[Rank 0] memory (MB) | allocated: 1.0 | max allocated: 2048.0 | reserved: 1.0 | max "
          "reserved: 3072.0"
          "[Rank 1] memory (MB) | allocated: 1.0 | max allocated: 2560.0 | reserved: 1.0 | max "
          "reserved: 2816.0\n",
      "a.log", 64);
  EXPECT_DOUBLE_EQ(figures.step_seconds, 0.51);
  EXPECT_EQ(figures.allocated_gib, 2.5);
  EXPECT_EQ(figures.reserved_gib, 3);
  EXPECT_THAT([&] { return megatron::read_log_figures(unsteady, "a.log", 64); },
              ThrowsMessage<InputError>(HasSubstr("a.log: none of its 3 reports")));
}

}  // namespace
}  // namespace stepcast
