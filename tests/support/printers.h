#pragma once

#include <ostream>

#include "core/units.h"

namespace stepcast {

template <class Unit>
std::ostream& operator<<(std::ostream& out, Amount<Unit> amount) {
  return out << amount.count();
}

}  // namespace stepcast
