#include "scenario/cluster/faults.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <set>

#include "core/plain_text.h"
#include "core/suggestion.h"
#include "scenario/config/checks.h"

namespace stepcast {
namespace {

std::vector<std::string> items_of(const YAML::Node& node) {
  if (!node.IsSequence()) return {node.Scalar()};
  std::vector<std::string> items;
  for (const YAML::Node& item : node) items.push_back(item.Scalar());
  return items;
}

/// Each item is a number, or a range such as 8-15.
std::vector<int> read_devices(const YAML::Node& node, int devices) {
  const auto number = [&](const std::string& text) {
    return checked_count("a device in cluster.degraded", trimmed(text), 0, devices - 1);
  };
  std::set<int> all;
  for (const std::string& item : items_of(node)) {
    const std::size_t dash = item.find('-', 1);
    const int first = number(item.substr(0, dash));
    const int end = dash == std::string::npos ? first : number(item.substr(dash + 1));
    if (end < first)
      throw InputError(
          fmt::format("cluster.degraded has the range {}, which runs backwards.", item));
    for (int device = first; device <= end; ++device) all.insert(device);
  }
  return {all.begin(), all.end()};
}

double read_share(const std::string& key, const YAML::Node& node) {
  const std::string name = key + " in cluster.degraded";
  check_value({name, key_type::number("0", "1")}, node.Scalar());
  const double share = parse_number(node.Scalar());
  if (share == 0 && key != "bandwidth") {
    throw InputError(fmt::format(
        "{} is 0, which leaves a device disconnected or dead, so no step would end.", name));
  }
  if (share > 0) check_value({name, key_type::efficiency()}, node.Scalar());
  return share;
}

Fault read_fault(const YAML::Node& record, int devices) {
  Fault fault;
  const std::map<std::string, double*> shares{{"compute", &fault.compute},
                                              {"scale_up", &fault.ports.scale_up},
                                              {"scale_out", &fault.ports.scale_out},
                                              {"bandwidth", &fault.bandwidth}};
  std::set<std::string> keys;
  for (const auto& entry : record) {
    const std::string key = trimmed(entry.first.Scalar());
    if (!keys.insert(key).second)
      throw InputError(fmt::format("cluster.degraded has {} twice in one entry.", excerpt(key)));
    if (key == "devices") {
      fault.devices = read_devices(entry.second, devices);
    } else if (key == "between") {
      fault.between = items_of(entry.second);
    } else if (shares.contains(key)) {
      *shares.at(key) = read_share(key, entry.second);
    } else {
      throw InputError(fmt::format("cluster.degraded has the unknown key {}.{}", excerpt(key),
                                   did_you_mean(key, find_key("cluster.degraded")->type.choices)));
    }
  }
  const bool is_cable_fault =
      keys == std::set<std::string>{"bandwidth", "between"} && length(fault.between) == 2;
  const bool is_device_fault = !fault.devices.empty() && length(keys) > 1 &&
                               !keys.contains("between") && !keys.contains("bandwidth");
  if (is_cable_fault || is_device_fault) return fault;
  throw InputError(
      fmt::format("cluster.degraded has the entry {}. Give `devices` with compute, scale_up or "
                  "scale_out, or `between` two switches with their bandwidth.",
                  excerpt(YAML::Dump(record))));
}

}  // namespace

std::vector<Fault> read_faults(const Settings& settings, int devices) {
  std::vector<Fault> faults;
  if (!settings.has("cluster.degraded")) return faults;
  const Setting& given = settings.at("cluster.degraded");
  at_location(given.where, [&] {
    for (const YAML::Node& record : YAML::Load(given.text))
      faults.push_back(read_fault(record, devices));
  });
  return faults;
}

void degrade_cables(const Fault& fault, SwitchGraph& graph) {
  std::vector<std::string> names;
  names.reserve(graph.nodes.size());
  for (const SwitchGraph::Node& node : graph.nodes) names.push_back(node.name);
  std::vector<int> ends;
  for (const std::string& end : fault.between) {
    const auto found = std::ranges::find_if(names, [&](const std::string& name) {
      return same_name(name, end) || name == "device" + end;
    });
    if (found == names.end() && lowercase(end).starts_with("device")) {
      throw InputError(fmt::format(
          "cluster.degraded has '{}' under `between`, which takes switches. To slow a device's "
          "cable, give `devices` and `scale_out`.",
          excerpt(end)));
    }
    if (found == names.end()) {
      throw InputError(
          fmt::format("cluster.degraded names '{}', which is no switch of the fabric.{}",
                      excerpt(end), did_you_mean(end, names)));
    }
    ends.push_back(static_cast<int>(found - names.begin()));
  }
  bool any = false;
  for (SwitchGraph::Edge& edge : graph.edges) {
    if (std::minmax(edge.from, edge.to) != std::minmax(ends[0], ends[1]) || edge.cables == 0)
      continue;
    edge.rate *= fault.bandwidth;
    any = true;
  }
  if (!any) {
    throw InputError(
        fmt::format("cluster.degraded names {} and {}, but no cable joins them. `stepcast "
                    "topology` shows the cables.",
                    names[ends[0]], names[ends[1]]));
  }
}

void degrade_nics(const Fault& fault, SwitchGraph& graph) {
  std::set<int> nodes;
  for (const int device : fault.devices) nodes.insert(graph.node_of_device[device]);
  // Without sharing, a device's node is its leaf, which has no edge of these tiers.
  for (SwitchGraph::Edge& edge : graph.edges) {
    const bool is_own = edge.tier == LinkTier::shared_nic || edge.tier == LinkTier::custom;
    if (is_own && (nodes.contains(edge.from) || nodes.contains(edge.to)))
      edge.rate *= fault.ports.scale_out;
  }
}

std::vector<double> slowness_of_ranks(const std::vector<Fault>& faults, const Fabric& fabric,
                                      int ranks) {
  std::map<int, double> by_device;
  for (const Fault& fault : faults) {
    if (fault.compute == 1) continue;
    for (const int device : fault.devices)
      by_device.try_emplace(device, 1).first->second /= fault.compute;
  }
  std::vector<double> slowness;
  for (int rank = 0; rank < ranks && !by_device.empty(); ++rank) {
    const auto slow = by_device.find(fabric.device_of(rank));
    slowness.push_back(slow == by_device.end() ? 1 : slow->second);
  }
  return slowness;
}

}  // namespace stepcast
