#include "sim/fair_share.h"

#include <gmock/gmock.h>

#include <map>

#include "core/integers.h"
#include "support/property.h"

namespace stepcast::test {
namespace {

TEST(FairShare, FillsOneLinkAndThenTheNext) {
  // Link 1 stops B and C at 1/2. B then takes 1/4 of link 0, which leaves A 3/4.
  const std::vector<LinkLoad> a{{0, whole_share}};
  const std::vector<LinkLoad> b{{0, whole_share / 2}, {1, whole_share}};
  const std::vector<LinkLoad> c{{1, whole_share}};
  FairShare shares(2);
  shares.add(0, a);
  shares.add(1, b);
  shares.add(2, c);
  shares.solve();
  EXPECT_EQ(shares.speed(0), whole_share * 3 / 4);
  EXPECT_EQ(shares.speed(1), whole_share / 2);
  EXPECT_EQ(shares.speed(2), whole_share / 2);

  shares.remove(1);
  shares.solve();
  EXPECT_EQ(shares.speed(0), whole_share);
  EXPECT_EQ(shares.speed(2), whole_share);
}

TEST(FairShareProperty, NoLinkOverflowsAndEveryoneHasABottleneck) {
  for_all([] {
    constexpr int links = 5;
    std::vector<std::vector<LinkLoad>> loads(draw(1, 8));
    FairShare shares(links);
    for (std::size_t activity = 0; activity < loads.size(); ++activity) {
      for (int link = draw(0, links - 1); link < links; link += draw(1, links)) {
        loads[activity].push_back({link, to_fraction(draw(1, 20) / 10.0)});
      }
      shares.add(static_cast<int>(activity), loads[activity]);
      if (draw_flag()) shares.solve();
    }
    shares.solve();

    std::array<double, links> used{};
    std::array<Fraction, links> fastest{};
    for (std::size_t activity = 0; activity < loads.size(); ++activity) {
      const Fraction speed = shares.speed(static_cast<int>(activity));
      for (const LinkLoad& load : loads[activity]) {
        used.at(load.link) += 0x1p-60 * static_cast<double>(load.share * speed);
        fastest.at(load.link) = std::max(fastest.at(load.link), speed);
      }
    }
    for (const double share : used) RC_ASSERT(share <= 1 + 1e-12);
    // Max-min: each is at full speed, or among the fastest on a full link.
    for (std::size_t activity = 0; activity < loads.size(); ++activity) {
      const Fraction speed = shares.speed(static_cast<int>(activity));
      RC_ASSERT(speed == whole_share ||
                std::ranges::any_of(loads[activity], [&](const LinkLoad& load) {
                  return used.at(load.link) > 1 - 1e-6 && speed == fastest.at(load.link);
                }));
    }
  });
}

/// By activity.
std::vector<std::vector<LinkLoad>> draw_loads(int links) {
  std::vector<std::vector<LinkLoad>> loads(draw(2, 24));
  for (std::vector<LinkLoad>& own : loads) {
    for (int link = draw(0, links - 1); link < links; link += draw(1, links))
      own.push_back({link, to_fraction(draw(1, 12) / 10.0)});
  }
  return loads;
}

TEST(FairShareProperty, SolvingOnlyWhatChangedEqualsSolvingAnew) {
  for_all([] {
    constexpr int links = 8;
    const std::vector<std::vector<LinkLoad>> loads = draw_loads(links);
    FairShare shares(links);
    // By activity: what it was last told, if it is there.
    std::map<int, Fraction> speeds;
    for (int turn = 0; turn < 40; ++turn) {
      for (int changes = draw(1, 3); changes > 0; --changes) {
        const int activity = draw(0, length(loads) - 1);
        if (speeds.erase(activity) > 0) {
          shares.remove(activity);
        } else {
          shares.add(activity, loads[activity]);
          speeds[activity] = 0;
        }
      }
      for (const int activity : shares.solve()) {
        if (speeds.contains(activity)) speeds[activity] = shares.speed(activity);
      }
      FairShare anew(links);
      for (const auto& [activity, speed] : speeds) anew.add(activity, loads[activity]);
      anew.solve();
      for (const auto& [activity, speed] : speeds) RC_ASSERT(speed == anew.speed(activity));
    }
  });
}

}  // namespace
}  // namespace stepcast::test
