#include "core/integers.h"

#include <cmath>

#include "core/error.h"

namespace stepcast {

void throw_overflow() {
  throw InputError(
      "the job is too large to simulate: a size passes 8 EiB, or a time 106 days. Check the "
      "model's sizes, the batch, and the units of the cluster's rates.");
}

std::int64_t checked_round(double value) {
  if (!(std::abs(value) < 0x1p63)) throw_overflow();
  return std::llround(value);
}

}  // namespace stepcast
