#include "sim/runtime.h"

#include <boost/math/special_functions/digamma.hpp>
#include <numbers>

namespace stepcast {

Duration Runtime::delay_before_step(int ranks) const {
  // The longest of n exponential delays has the mean 1 + 1/2 + ... + 1/n.
  return step_overhead +
         host_jitter.scaled(boost::math::digamma(ranks + 1.0) + std::numbers::egamma);
}

}  // namespace stepcast
