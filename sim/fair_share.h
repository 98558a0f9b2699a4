#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/small_vector.h"

namespace stepcast {

/// A share of a link, or of full speed, in fixed point. Integers make every sum exact, so a result
/// can't depend on the order of ranks or on how many of them are folded together.
using Fraction = std::int64_t;
inline constexpr int fraction_bits = 30;
inline constexpr Fraction whole_share = Fraction{1} << fraction_bits;

/// Rounds to the nearest fraction above 0.
Fraction to_fraction(double share);

/// The share of a link that a flow uses at its full speed.
struct LinkLoad {
  int link = 0;
  Fraction share = 0;
};

/// The speed that `FairShare` gives a flow with its links to itself. No link may occur twice.
Fraction isolated_speed(std::span<const LinkLoad> loads);

/// Max-min fair speeds for flows that share links, by progressive filling.
///
/// All speeds rise together. When a link is full its users stop rising, and nothing runs above its
/// full speed. If A fills link 1, and B and C each fill link 2 while B also takes half of link 1,
/// then link 2 stops B and C at 1/2, and A rises on to 3/4.
class FairShare {
 public:
  explicit FairShare(int links) : link_count_(links) {}

  /// `loads` must stay valid until the flow is removed. Its number may then be reused.
  void add(int flow, std::span<const LinkLoad> loads);
  void remove(int flow);

  [[nodiscard]] bool has_changed() const { return !added_.empty() || !affected_links_.empty(); }
  /// Solves incrementally. A change spreads only through oversubscribed links, and only to flows
  /// that are fast enough to be affected. Returns the flows that it reached.
  const std::vector<int>& solve();
  [[nodiscard]] Fraction speed(int flow) const { return flows_[flow].speed; }

 private:
  /// In place of the rising load of a link that the changes don't reach.
  static constexpr Fraction unaffected = -1;

  struct User {
    int flow = 0;
    Fraction share = 0;
  };
  /// One cache line.
  struct alignas(64) Link {
    SmallVector<User, 2> users;
    /// The users' load at full speed. The link limits nobody while this is at most `whole_share`.
    Fraction demand = 0;
    /// While solving: the capacity left by users that have stopped, and the load of the others.
    std::int64_t residual = 0;
    Fraction rising = unaffected;
  };
  struct FlowState {
    std::span<const LinkLoad> loads;
    Fraction speed = 0;
    bool affected = false;
  };

  void affect(int link);
  void affect_user(int flow);
  void spread_to_neighbours();
  /// The speed at which its rising users would fill it.
  [[nodiscard]] Fraction limit_of(int link) const;
  void queue_limit(int link);
  /// Raises the speeds to the next link's limit, and stops the flows that cross that link.
  void raise_to_next_limit();

  int link_count_;
  /// Empty until the first flow, since many networks only ever have isolated transfers.
  std::vector<Link> links_;
  std::vector<FlowState> flows_;
  std::vector<int> added_;
  /// Below this speed, the changes since the last solution make no difference.
  Fraction lowest_change_ = whole_share;
  std::vector<int> affected_links_;
  std::vector<int> affected_flows_;
  std::vector<int> stopping_;
  /// A min-heap of links by their limits. An entry may be stale, but a limit only ever rises.
  std::vector<std::pair<Fraction, int>> limits_;
};

}  // namespace stepcast
