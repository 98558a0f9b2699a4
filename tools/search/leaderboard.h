#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <set>
#include <vector>

#include "core/integers.h"
#include "core/lists.h"

namespace stepcast {

struct Ranking {
  double score = 0;
  /// Breaks ties.
  std::array<int, 3> order{};
  /// Of the search's node.
  int index = 0;

  auto operator<=>(const Ranking&) const = default;
};

/// The few lowest scores so far.
class Leaderboard {
 public:
  explicit Leaderboard(int capacity) : capacity_(capacity) {}

  [[nodiscard]] const std::set<Ranking>& rows() const { return rows_; }
  [[nodiscard]] double best() const { return rows_.empty() ? HUGE_VAL : rows_.begin()->score; }
  /// No higher score can enter.
  [[nodiscard]] double cutoff() const {
    return length(rows_) == capacity_ ? rows_.rbegin()->score : HUGE_VAL;
  }

  /// Returns the index of the row that drops out, if one does.
  std::optional<int> add(const Ranking& row) {
    rows_.insert(row);
    if (length(rows_) <= capacity_) return std::nullopt;
    return rows_.extract(std::prev(rows_.end())).value().index;
  }
  void remove(const std::vector<int>& indices) {
    std::erase_if(rows_, [&](const Ranking& row) { return contains(indices, row.index); });
  }

 private:
  int capacity_;
  std::set<Ranking> rows_;
};

}  // namespace stepcast
