#pragma once

#include <vector>

#include "core/units.h"

namespace stepcast {

struct LinkShare {
  int link = 0;
  double share = 0;
};

/// The links that a message crosses, each with the share of the message that it carries.
struct Route {
  std::vector<LinkShare> links;
  Duration latency;
};

}  // namespace stepcast
