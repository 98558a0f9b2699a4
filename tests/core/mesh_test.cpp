#include "core/mesh.h"

#include <gmock/gmock.h>

#include "workload/job.h"

namespace stepcast {
namespace {

using testing::ElementsAre;

TEST(Mesh, RanksFollowMegatronsOrder) {
  // rank = t + tp (c + cp (d + dp p)), so 1 + 2 (2 + 3 (1 + 4 x 4)) = 107.
  const Mesh mesh = Layout{.dp = 4, .tp = 2, .pp = 5, .sp = 3}.mesh();
  EXPECT_EQ(mesh.coordinate(107, mesh.axis("tp")), 1);
  EXPECT_EQ(mesh.coordinate(107, mesh.axis("sp")), 2);
  EXPECT_EQ(mesh.coordinate(107, mesh.axis("dp")), 1);
  EXPECT_EQ(mesh.coordinate(107, mesh.axis("pp")), 4);
}

TEST(Mesh, AGroupsFirstAxisIsItsMostSignificant) {
  const Mesh mesh({{"a", 2}, {"b", 3}, {"c", 2}});
  EXPECT_THAT(mesh.group(9, AxisList{1}), ElementsAre(7, 9, 11));
  EXPECT_THAT(mesh.group(9, AxisList{0, 1}), ElementsAre(6, 8, 10, 7, 9, 11));
  EXPECT_EQ(mesh.coordinate(9, AxisList{0, 1}), 4);
}

}  // namespace
}  // namespace stepcast
