#include "scenario/planned_network.h"

#include <algorithm>
#include <deque>

namespace stepcast {
namespace {

/// Layouts may use different parts of a rack, and so have different networks.
constexpr int max_networks = 4;
/// A plan lists the links of a domain, so this limit on shapes times links keeps a network's plans
/// to a few MB.
constexpr std::int64_t max_planned_links = 10'000;

}  // namespace

std::shared_ptr<PlannedNetwork> recent_network(const Interconnect& interconnect) {
  // Switches are large, and compare by their address, which is new for each scenario.
  if (interconnect.fabric.switches) return std::make_shared<PlannedNetwork>(interconnect);
  thread_local std::deque<std::shared_ptr<PlannedNetwork>> recent;
  std::erase_if(recent, [](const auto& each) {
    return each->library.planned_shapes() * std::ssize(each->topology.links()) > max_planned_links;
  });
  const auto known = std::ranges::find_if(recent, [&](const auto& each) {
    return each->topology.fabric() == interconnect.fabric &&
           each->library.options() == interconnect.collectives;
  });
  if (known != recent.end()) return *known;
  if (length(recent) == max_networks) recent.pop_front();
  return recent.emplace_back(std::make_shared<PlannedNetwork>(interconnect));
}

}  // namespace stepcast
