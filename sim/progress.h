#pragma once

#include <algorithm>

#include "core/units.h"
#include "sim/fair_share.h"

namespace stepcast {

/// The progress of a kernel or a flow whose speed may change. Its work is measured as the time that
/// it would take at full speed.
class Progress {
 public:
  /// In place of an end that is too late to count. The speed may yet rise, so it is an error only
  /// once the simulation gets there.
  static constexpr Duration out_of_reach{INT64_MAX - 1};

  Progress() = default;
  Progress(Duration now, Duration amount) : since_(now), left_(amount.count()) {}

  [[nodiscard]] Fraction speed() const { return speed_; }

  /// The work that was left when the speed last changed, and when that was.
  [[nodiscard]] std::int64_t left() const { return left_; }
  [[nodiscard]] Duration since() const { return since_; }

  /// Returns when the work will end, or `now` if it has.
  Duration set_speed(Duration now, Fraction speed) {
    left_ -= static_cast<std::int64_t>((Int128{(now - since_).count()} * speed_) >> fraction_bits);
    left_ = std::max<std::int64_t>(left_, 0);
    since_ = now;
    speed_ = speed;
    if (speed == whole_share) return now + Duration(left_);
    // Dividing 128 bits takes several times as long.
    const Int128 needed = left_ < whole_share * 4
                              ? divide_up(left_ << fraction_bits, speed)
                              : ((Int128{left_} << fraction_bits) + speed - 1) / speed;
    return Duration(
        static_cast<std::int64_t>(std::min<Int128>(now.count() + needed, out_of_reach.count())));
  }

 private:
  Duration since_;
  std::int64_t left_ = 0;
  Fraction speed_ = 0;
};

}  // namespace stepcast
