#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <vector>

namespace stepcast::test {

/// Fails the running test unless `property` holds for every case that RapidCheck draws.
template <class Property>
void for_all(Property property) {
  EXPECT_TRUE(rc::check(property));
}

/// What a count of `usual` in the usual 150 cases comes to, if `RC_PARAMS` asks for fewer.
inline int for_fewer_cases(int usual) {
  return usual * std::min(rc::detail::configuration().testParams.maxSuccess, 150) / 150;
}

/// Inside a property: from `least` to `most`, shrinking towards the first.
inline int draw(int least, int most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

inline bool draw_flag() { return draw(0, 1) == 1; }

template <class Value>
Value draw_from(const std::vector<Value>& values) {
  return values[draw(0, static_cast<int>(values.size()) - 1)];
}

}  // namespace stepcast::test
