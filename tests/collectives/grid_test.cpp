#include "topology/grid.h"

#include <gmock/gmock.h>

#include <numeric>

#include "collectives/grid_plans.h"
#include "core/error.h"
#include "support/property.h"

namespace stepcast::test {
namespace {

using Kind = CollectiveKind;
using A = Algorithm;

constexpr Bytes gigabyte(1'000'000'000);

/// Of a gigabyte, on all NPUs unless `members` are given.
double grid_seconds(const std::vector<GridDimension>& dimensions, Kind kind,
                    const GridOptions& options = {}, std::vector<Rank> members = {}) {
  const Topology topology{Grid(dimensions)};
  if (members.empty()) {
    members.resize(topology.fabric().domain_size);
    std::iota(members.begin(), members.end(), 0);
  }
  return plan_on_grid(kind, place_group(members, topology).shape, topology, options, Bytes())
      .seconds(gigabyte);
}

GridOptions by(Kind kind, std::vector<Algorithm> algorithms, bool flat = false) {
  return {.algorithms = {{kind, {std::move(algorithms), flat}}}};
}

const std::vector<GridDimension> three{
    {Wiring::ring, 2, 100_GBps}, {Wiring::full_mesh, 8, 10_GBps}, {Wiring::switched, 4, 1_GBps}};

TEST(Grid, AMessagePaysForEveryDimensionThatItCrosses) {
  const std::vector<GridDimension> torus{{Wiring::ring, 8, 4_GBps, 1_us},
                                         {Wiring::ring, 4, 1_GBps, 10_us}};
  // From (0, 0) to (6, 0) is two hops downwards. To (6, 1) is one more, on the slower link.
  EXPECT_NEAR(grid_seconds(torus, Kind::send, {}, {0, 6}), 0.25 + 2e-6, 1e-12);
  EXPECT_NEAR(grid_seconds(torus, Kind::send, {}, {0, 14}), 1 + 12e-6, 1e-12);
  EXPECT_NEAR(grid_seconds(torus, Kind::send, {}, {0, 8}), 1 + 10e-6, 1e-12);
}

TEST(Grid, DimensionsRunInTurnOnWhatTheInnerOnesLeave) {
  // Each ring passes (n - 1) / n of its buffer, which is 1, 1/2 and 1/16.
  const double scatter = 0.5 / 100 + 0.875 / 2 / 10 + 0.75 / 16;
  EXPECT_NEAR(grid_seconds(three, Kind::reduce_scatter), scatter, 1e-12);
  EXPECT_NEAR(grid_seconds(three, Kind::all_gather), scatter, 1e-12);
  EXPECT_NEAR(grid_seconds(three, Kind::all_reduce), 2 * scatter, 1e-12);
  EXPECT_NEAR(grid_seconds(three, Kind::all_reduce, {.scatters_first = false}),
              2 * (0.5 / 100 + 0.875 / 10 + 0.75), 1e-12);
  // `direct` uses all seven links of the full mesh.
  EXPECT_NEAR(grid_seconds(three, Kind::all_gather,
                           by(Kind::all_gather, {A::ring, A::direct, A::halving_doubling})),
              0.5 / 100 + 0.125 / 2 / 10 + 0.75 / 16, 1e-12);
  // One ring of 64 leaves through a single switch port.
  EXPECT_NEAR(grid_seconds(three, Kind::all_gather, by(Kind::all_gather, {A::ring}, true)),
              63.0 / 64, 1e-12);
}

TEST(Grid, ASubgroupUsesTheAlgorithmsOfItsOwnDimensions) {
  // 2 x 1 x 4, so the last dimension gets a half.
  EXPECT_NEAR(grid_seconds(three, Kind::reduce_scatter, {}, {0, 1, 16, 17, 32, 33, 48, 49}),
              0.5 / 100 + 0.75 / 2, 1e-12);
  EXPECT_NEAR(grid_seconds(three, Kind::all_gather, by(Kind::all_gather, {A::ring, A::direct}),
                           {0, 2, 4, 6}),
              0.25 / 10, 1e-12);
  // No sub-grid: one ring of three, two of whose edges cross the switch.
  EXPECT_NEAR(grid_seconds(three, Kind::all_gather, {}, {0, 1, 16}), 2.0 / 3, 1e-12);
}

TEST(Grid, StepsAndReductionsCostWhatTheSystemSays) {
  const GridDimension ring{Wiring::ring, 4, 1_GBps, 5_us};
  const GridOptions costs{.step_delay = 1_us, .reduction_seconds_per_byte = 1e-10};
  // A delay to start, and six steps of a hop and a delay. Three quarters are added up.
  EXPECT_NEAR(grid_seconds({ring}, Kind::all_reduce, costs), 1.5 + 37e-6 + 0.075, 1e-12);
  EXPECT_NEAR(grid_seconds({ring}, Kind::all_gather, costs), 0.75 + 19e-6, 1e-12);
  EXPECT_NEAR(grid_seconds({ring}, Kind::all_gather, {.rings_run_both_ways = true}), 0.375 + 15e-6,
              1e-12);
}

TEST(Grid, NoAlgorithmBeatsASwitchPort) {
  // 2 x 7/8 GB through 50 GB/s. A tree's inner nodes send the whole buffer twice.
  const GridDimension port{Wiring::switched, 8, 50_GBps};
  for (const A algorithm : {A::ring, A::direct, A::halving_doubling})
    EXPECT_NEAR(grid_seconds({port}, Kind::all_reduce, by(Kind::all_reduce, {algorithm})), 0.035,
                1e-12);
  EXPECT_NEAR(grid_seconds({port}, Kind::all_reduce, by(Kind::all_reduce, {A::tree})), 0.04, 1e-12);
  EXPECT_NEAR(grid_seconds({port}, Kind::all_reduce, {.rings_run_both_ways = true}), 0.035, 1e-12);
  EXPECT_NEAR(grid_seconds({{Wiring::switched, 6, 1_GBps}}, Kind::all_gather,
                           by(Kind::all_gather, {A::halving_doubling})),
              5.0 / 6, 1e-12);
}

TEST(Grid, TooManyLinksOrRoutesAreRefused) {
  EXPECT_THROW(Grid({{Wiring::full_mesh, 4096, 1_GBps}}), InputError);
  EXPECT_THROW(grid_seconds({{Wiring::ring, 1024, 1_GBps}}, Kind::all_to_all,
                            by(Kind::all_to_all, {A::direct})),
               InputError);
}

TEST(GridProperty, EveryRankGetsTheOthersShardsNoFasterThanItsLinksAllow) {
  for_all([] {
    std::vector<GridDimension> dimensions;
    GridOptions options = by(Kind::all_gather, {}, draw_flag());
    options.rings_run_both_ways = draw_flag();
    double intake = 0;
    int npus = 1;
    for (int count = draw(1, 4); count > 0; --count) {
      const GridDimension& added = dimensions.emplace_back(
          GridDimension{static_cast<Wiring>(draw(0, 2)), draw(2, 4), 1_GBps * draw(1, 9)});
      options.algorithms[Kind::all_gather].by_dimension.push_back(
          draw_from<A>({A::ring, A::direct, A::halving_doubling, A::tree}));
      intake += added.bandwidth.per_second * (added.wiring == Wiring::switched ? 1 : added.ports());
      npus *= added.size;
    }
    RC_ASSERT(grid_seconds(dimensions, Kind::all_gather, options) >=
              1e9 * (npus - 1) / npus / intake * (1 - 1e-12));
  });
}

}  // namespace
}  // namespace stepcast::test
