#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace stepcast {

/// A share of a link, or of full speed, in fixed point. Integers make every sum exact, so a result
/// can't depend on the order of ranks or on how many of them are folded together.
using Fraction = std::int64_t;
inline constexpr int fraction_bits = 30;
inline constexpr Fraction whole_share = Fraction{1} << fraction_bits;

/// Rounds, but never down to nothing.
Fraction to_fraction(double share);

/// How much of a link an activity takes at its full speed.
struct Load {
  int link = 0;
  Fraction share = 0;
};

/// What `FairShare` gives an activity that has its links to itself. Each may occur only once.
Fraction speed_alone(std::span<const Load> loads);

/// Max-min fair speeds for activities that share links.
///
/// All speeds rise together. When a link is full its users stop rising, and nothing runs above its
/// full speed. If A fills link 1, and B and C each fill link 2 while B also takes half of link 1,
/// then link 2 stops B and C at 1/2, and A rises on to 3/4.
class FairShare {
 public:
  explicit FairShare(int links) : links_(links) {}

  /// `loads` must stay valid until the activity is removed. Its number is then free again.
  void add(int activity, std::span<const Load> loads);
  void remove(int activity);

  [[nodiscard]] bool has_changed() const { return !added_.empty() || !affected_links_.empty(); }
  /// Solves again as far as what was added or removed reaches through links that are asked for more
  /// than they have, and through activities that are fast enough to feel it. Returns those.
  const std::vector<int>& solve();
  [[nodiscard]] Fraction speed(int activity) const { return activities_[activity].speed; }

 private:
  struct User {
    int activity = 0;
    Fraction share = 0;
  };
  struct Link {
    std::vector<User> users;
    /// What they take at full speed. Up to `whole_share`, the link holds nobody back.
    Fraction demand = 0;
    bool affected = false;
    /// While solving: the capacity left by users that have stopped, and the load of the others.
    std::int64_t room = 0;
    Fraction rising = 0;
  };
  struct Activity {
    std::span<const Load> loads;
    Fraction speed = 0;
    bool affected = false;
  };

  void affect(int link);
  void affect_user(int activity);
  void spread_to_neighbours();
  /// The speed at which its rising users would fill it.
  [[nodiscard]] Fraction limit_of(int link) const;
  void queue_limit(int link);
  /// Stops the activities that reach a limit next, if any do.
  void raise_to_next_limit();

  std::vector<Link> links_;
  std::vector<Activity> activities_;
  std::vector<int> added_;
  /// Up to this speed, all rise and stop as they did before the changes since the last solution.
  Fraction lowest_change_ = whole_share;
  std::vector<int> affected_links_;
  std::vector<int> affected_activities_;
  std::vector<int> stopping_;
  /// A heap of links, by a limit that each had. A limit only ever rises.
  std::vector<std::pair<Fraction, int>> limits_;
};

}  // namespace stepcast
