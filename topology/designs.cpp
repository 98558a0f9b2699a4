#include "topology/designs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/error.h"
#include "topology/lattice.h"

namespace stepcast {
namespace {

using Nodes = std::vector<int>;

/// Rounds up, ignoring floating-point noise.
int cables_for(double rate) { return std::max(1, static_cast<int>(std::ceil(rate - 1e-9))); }

class FabricBuilder {
 public:
  explicit FabricBuilder(const FabricDesign& design)
      : design_(design), leaf_size_(design.leaf_size) {
    graph_.node_of_device.resize(design.devices, -1);
    graph_.is_physical = design.kind != ScaleOut::non_blocking;
    graph_.access_cables = design.devices / design.devices_per_nic;
    for (int device = 0; design.devices_per_nic > 1 && device < design.devices; ++device) {
      graph_.node_of_device[device] = device % design.devices_per_nic == 0
                                          ? add("nic", device, 0)
                                          : graph_.node_of_device[device - 1];
    }
  }

  SwitchGraph build() && {
    if (design_.kind == ScaleOut::dragonfly) {
      build_dragonfly();
    } else if (design_.kind == ScaleOut::mesh || design_.kind == ScaleOut::torus) {
      build_lattice();
    } else {
      build_sites();
    }
    return std::move(graph_);
  }

 private:
  /// A node with 0 `switches` is left out of the inventory.
  int add(const std::string& kind, int first_device, int switches = 1) {
    int& number = numbers_[kind];
    const std::string name = switches > 1
                                 ? fmt::format("{0}{1}..{2}", kind, number, number + switches - 1)
                                 : fmt::format("{}{}", kind, number);
    number += std::max(1, switches);
    return graph_.add_node({name, first_device, switches});
  }

  /// A switch for `nics` NICs, which lie `stride` devices apart from `first` on, and before `end`.
  int add_leaf(const char* kind, int first, int nics, int stride, int end) {
    const int leaf = add(kind, first, design_.kind == ScaleOut::non_blocking ? 0 : 1);
    for (int device = first; device < end && nics > 0; device += stride, --nics) {
      int& node = graph_.node_of_device[device];
      if (node < 0) {
        node = leaf;
      } else {
        graph_.join({node, leaf, 1, {}, LinkTier::shared_nic});
      }
    }
    return leaf;
  }

  Nodes add_leaves(const char* kind, int first, int end, int nics) {
    Nodes leaves;
    for (int device = first; device < end; device += nics * design_.devices_per_nic)
      leaves.push_back(add_leaf(kind, device, nics, design_.devices_per_nic, end));
    return leaves;
  }

  // Fat trees

  [[nodiscard]] int rails() const { return design_.domain_size / design_.devices_per_nic; }
  [[nodiscard]] int pod_leaves() const { return design_.radix / 2; }

  void size_leaves() {
    const auto ports = [&](int size) { return size + cables_for(size / design_.oversubscription); };
    if (leaf_size_ == 0) {
      for (leaf_size_ = 1; ports(2 * leaf_size_) <= design_.radix;) leaf_size_ *= 2;
    }
    if (ports(leaf_size_) <= design_.radix) return;
    throw InputError(fmt::format(
        "a leaf with {} NICs and their uplinks needs {} ports, but the radix is {}. Lower "
        "leaf_size, or raise radix.",
        leaf_size_, ports(leaf_size_), design_.radix));
  }

  struct Uplinks {
    const char* kind;
    LinkTier tier;
    /// The cables and the total rate of each lower switch.
    int cables = 0;
    double rate = 0;
    /// Each lower node stands for this many switches, each in a plane of its own.
    int planes = 1;
  };

  /// The fewest switches that have the ports, and among which the cables divide evenly.
  [[nodiscard]] int min_switches(int lower, int cables) const {
    if (lower > design_.radix) {
      throw InputError(fmt::format(
          "{} devices need {} switches or pods under the top level, but the radix is {}. Raise "
          "radix or levels.",
          design_.devices, lower, design_.radix));
    }
    int count = 1;
    while (cables % count != 0 || lower * (cables / count) > design_.radix) ++count;
    return count;
  }

  Nodes add_level(const Nodes& lower, const Uplinks& up, int count) {
    const int first = graph_.nodes[lower.front()].first_device;
    Nodes upper;
    if (design_.pools_uplinks) upper.push_back(add(up.kind, first, count * up.planes));
    while (!design_.pools_uplinks && length(upper) < count) upper.push_back(add(up.kind, first));
    const int links = design_.pools_uplinks ? 1 : up.cables;
    for (const int node : lower) {
      for (int link = 0; link < links; ++link) {
        graph_.join({node, upper[link % length(upper)], up.rate * up.planes / links,
                     design_.switch_latency, up.tier, up.cables * up.planes / links});
      }
    }
    return upper;
  }

  /// A few more uplinks may divide among far fewer spines: 12 among 6, where 11 need 11.
  Nodes add_only_spines(const Nodes& leaves, Uplinks up) {
    const int max_cables = std::min(design_.radix - leaf_size_, up.cables + (up.cables + 3) / 4);
    for (int cables = up.cables + 1; cables <= max_cables; ++cables) {
      if (min_switches(length(leaves), cables) < min_switches(length(leaves), up.cables))
        up.cables = cables;
    }
    return add_level(leaves, up, min_switches(length(leaves), up.cables));
  }

  /// Returns its top switches.
  Nodes add_fat_tree(const Nodes& leaves) {
    if (length(leaves) == 1 && design_.site_size == 0) return leaves;
    const double rate = leaf_size_ / design_.oversubscription;
    const Uplinks to_spines{"spine", LinkTier::leaf_spine, cables_for(rate), rate};
    const bool has_pods = design_.levels == 0
                              ? length(leaves) > design_.radix
                              : design_.levels == 3 && length(leaves) > pod_leaves();
    if (!has_pods) return add_only_spines(leaves, to_spines);

    has_pods_ = true;
    std::vector<Nodes> planes;
    for (int first = 0; first < length(leaves); first += pod_leaves()) {
      const Nodes pod(leaves.begin() + first,
                      leaves.begin() + std::min(first + pod_leaves(), length(leaves)));
      const Nodes spines = add_level(pod, to_spines, to_spines.cables);
      planes.resize(spines.size());
      for (int plane = 0; plane < length(spines); ++plane) planes[plane].push_back(spines[plane]);
    }
    const double cables = pod_leaves() / design_.core_oversubscription;
    const Uplinks to_cores{"core", LinkTier::spine_core, cables_for(cables),
                           cables * rate / to_spines.cables, to_spines.cables / length(planes)};
    Nodes cores;
    for (const Nodes& plane : planes) {
      for (const int core :
           add_level(plane, to_cores, min_switches(length(plane), to_cores.cables)))
        cores.push_back(core);
    }
    return cores;
  }

  /// Returns its top switches.
  Nodes add_site(int first, int end) {
    if (design_.kind == ScaleOut::non_blocking)
      return add_leaves("fabric", first, end, end - first);
    if (design_.kind == ScaleOut::fat_tree)
      return add_fat_tree(add_leaves("leaf", first, end, leaf_size_));
    std::vector<Nodes> trees(design_.kind == ScaleOut::rail_only ? rails() : 1);
    for (int block = first; block < end; block += leaf_size_ * design_.domain_size) {
      for (int rail = 0; rail < rails(); ++rail) {
        trees[rail % length(trees)].push_back(add_leaf(
            "leaf", block + rail * design_.devices_per_nic, leaf_size_, design_.domain_size, end));
      }
    }
    Nodes tops;
    for (const Nodes& leaves : trees) {
      for (const int top : add_fat_tree(leaves)) tops.push_back(top);
    }
    return tops;
  }

  void build_sites() {
    if (design_.kind != ScaleOut::non_blocking) size_leaves();
    if (design_.kind == ScaleOut::rail || design_.kind == ScaleOut::rail_only)
      graph_.rail_domain = design_.domain_size;
    const int size =
        design_.site_size > 0 ? std::min(design_.site_size, design_.devices) : design_.devices;
    Nodes gateways;
    for (int first = 0; first < design_.devices; first += size) {
      const Nodes tops = add_site(first, std::min(first + size, design_.devices));
      if (size == design_.devices) break;
      gateways.push_back(add("site", first, 0));
      for (const int top : tops)
        graph_.join({top, gateways.back(), HUGE_VAL, {}, LinkTier::site, 0});
    }
    if (!gateways.empty()) {
      const int hub = graph_.add_node({"wan"});
      for (const int gateway : gateways)
        graph_.join(
            {gateway, hub, design_.site_rate, design_.site_latency.scaled(0.5), LinkTier::site});
    }
    graph_.is_tree = design_.pools_uplinks;
    if (graph_.is_tree) note_branch_sizes(size);
  }

  void note_branch_sizes(int site) {
    std::vector<int> sizes{design_.devices_per_nic, design_.domain_size, site};
    const bool has_rails = graph_.rail_domain > 0;
    const std::int64_t leaf =
        std::int64_t{leaf_size_} * (has_rails ? design_.domain_size : design_.devices_per_nic);
    const int parallel_leaves = design_.kind == ScaleOut::rail ? rails() : 1;
    if (has_pods_ && pod_leaves() % parallel_leaves != 0) return;
    if (design_.kind != ScaleOut::non_blocking && leaf < site)
      sizes.push_back(static_cast<int>(leaf));
    if (has_pods_) sizes.push_back(static_cast<int>(leaf * pod_leaves() / parallel_leaves));
    std::ranges::sort(sizes);
    const auto cuts = [](int part, int whole) { return whole % part != 0; };
    if (std::ranges::adjacent_find(sizes, cuts) == sizes.end()) graph_.branch_sizes = sizes;
  }

  // Direct networks

  /// Kim, Dally, Scott and Abts's balanced sizes (ISCA 2008): p NICs, 2p routers, p global links.
  void build_dragonfly() {
    if (leaf_size_ == 0) leaf_size_ = std::max(1, design_.radix / 4);
    const int size = design_.group_size > 0 ? design_.group_size : 2 * leaf_size_;
    const double global_rate = leaf_size_ / design_.oversubscription;
    const int global = cables_for(global_rate);
    const Nodes routers = add_leaves("router", 0, design_.devices, leaf_size_);
    const int groups = static_cast<int>(divide_up(length(routers), size));
    if (leaf_size_ + size - 1 + global > design_.radix || groups - 1 > size * global) {
      throw InputError(fmt::format(
          "a dragonfly of {} groups of {} routers, each with {} NICs and {} global links, has too "
          "few of those, or too few ports at a radix of {}. Change leaf_size, group_size or radix.",
          groups, size, leaf_size_, global, design_.radix));
    }
    const auto members = [&](int group) { return std::min(size, length(routers) - group * size); };
    for (int one = 0; one < length(routers); ++one) {
      graph_.nodes[routers[one]].group = one / size;
      const int count = members(one / size);
      for (int other = one + 1; other < one / size * size + count; ++other) {
        const int cables = (size - 1) / (count - 1);
        graph_.join({routers[one], routers[other], 1.0 * cables, design_.switch_latency,
                     LinkTier::local, cables});
      }
    }
    std::vector<int> ports_used(groups);
    const auto next_router = [&](int group) {
      return routers[group * size + ports_used[group]++ % members(group)];
    };
    for (int one = 0; one < groups; ++one) {
      for (int other = one + 1; other < groups; ++other) {
        for (int cable = std::max(1, members(other) * global / (groups - 1)); cable > 0; --cable)
          graph_.join({next_router(one), next_router(other), global_rate / global,
                       design_.switch_latency, LinkTier::global});
      }
    }
  }

  void build_lattice() {
    const Lattice lattice(design_.shape, design_.kind == ScaleOut::torus);
    const Nodes routers = add_leaves("router", 0, design_.devices, rails());
    const double rate = 1.0 * rails() / lattice.ports();
    for (int node = 0; node < length(routers); ++node) {
      for (int port = 0; port < lattice.ports(); port += 2) {
        if (const std::optional<int> next = lattice.neighbour(node, port))
          graph_.join({routers[node], routers[*next], rate, design_.switch_latency,
                       LinkTier::neighbour, cables_for(rate)});
      }
    }
  }

  const FabricDesign& design_;
  int leaf_size_;
  bool has_pods_ = false;
  std::map<std::string, int> numbers_;
  SwitchGraph graph_;
};

}  // namespace

SwitchGraph build_fabric(const FabricDesign& design) { return FabricBuilder(design).build(); }

}  // namespace stepcast
