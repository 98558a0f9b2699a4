#include "scenario/cluster/read_fabric.h"

#include <fmt/format.h>

#include <algorithm>

#include "scenario/cluster/link_files.h"
#include "scenario/config/checks.h"
#include "topology/designs.h"
#include "topology/lattice.h"
#include "topology/router.h"

namespace stepcast {
namespace {

/// 130 ns: the stated bound from port to port of the Mellanox Quantum QM8790 InfiniBand switch, as
/// the Karolina cluster's documentation gives it. A tier's `latency` includes one switch, so no
/// switch takes longer than that either.
constexpr Duration default_switch_latency{130'000};

std::string up(std::string_view name) { return fmt::format("cluster.scale_up.{}", name); }
std::string out(std::string_view name) { return fmt::format("cluster.scale_out.{}", name); }

bool names_cables(const std::vector<Fault>& faults) {
  return std::ranges::any_of(faults, [](const Fault& fault) { return !fault.between.empty(); });
}

/// Empty if the key is absent.
std::vector<int> read_shape(const Settings& settings, const std::string& key) {
  std::vector<int> shape;
  if (!settings.has(key)) return shape;
  std::int64_t places = 1;
  for (const std::string& side : split(lowercase(settings.text(key)), "x,* ")) {
    shape.push_back(at_location(settings.at(key).where, [&] {
      return checked_count("a side in " + key, side, 1, 65'536);
    }));
    places *= shape.back();
    if (places > 65'536 || length(shape) > 6) break;
  }
  if (shape.empty() || places > 65'536 || length(shape) > 6)
    throw settings.error({key},
                         key + " must have 1 to 6 sides, as in 4x4x8, and at most 65,536 places.");
  return shape;
}

int places_in(const std::vector<int>& shape) { return Lattice(shape, false).mesh().ranks(); }

class FabricReader {
 public:
  FabricReader(Settings& settings, const Mesh& mesh, std::vector<std::string>& warnings)
      : settings_(settings), mesh_(mesh), warnings_(warnings), used_devices_(mesh.ranks()) {
    if (settings.has("parallel.placement")) {
      const Setting& given = settings.at("parallel.placement");
      const auto listed =
          at_location(given.where, [&] { return listed_placement(given.text, mesh.ranks()); });
      fabric_.placement =
          listed ? *listed : settings_.read_named_file("parallel.placement", [&](const auto& path) {
            return read_placement(path, mesh.ranks());
          });
      used_devices_ = std::ranges::max(fabric_.placement) + 1;
    }
    devices_ = std::max(used_devices_, settings_.count_or("cluster.devices", 0));
    // Faults and files of links number the devices of the whole cluster.
    if (settings.has("cluster.degraded") || settings.has(out("links")))
      devices_ = std::max(devices_, settings_.count_or("cluster.devices", 0) +
                                        settings_.count_or("cluster.unused_devices", 0));
  }

  Fabric read(std::vector<Fault>& faults, bool each_cable) && {
    faults = read_faults(settings_, devices_);
    for (const Fault& fault : faults) {
      if (fault.ports.scale_up == 1 && fault.ports.scale_out == 1) continue;
      for (const int device : fault.devices) {
        fabric_.slow_ports[device].scale_up *= fault.ports.scale_up;
        fabric_.slow_ports[device].scale_out *= fault.ports.scale_out;
      }
    }
    read_domain();
    read_routing();
    warn_unless(!fabric_.shape.empty(), {up("shape")});
    warn_unless(fabric_.wiring == Wiring::torus, {up("wraps_every")});
    warn_unless(!fabric_.shape.empty() && !settings_.has(up("shape")), {up("dimensions")});
    if (used_devices_ > fabric_.domain_size) {
      read_scale_out(faults, each_cable);
    } else if (settings_.has(out("links")) || names_cables(faults)) {
      warnings_.emplace_back(
          "the job fits in one scale-up domain, so the scale-out links that the config names are "
          "not read.");
    }
    return std::move(fabric_);
  }

 private:
  [[nodiscard]] double efficiency(const std::string& key) const {
    return settings_.flag("software.peak_rates") ? 1 : settings_.number(key);
  }

  Tier read_tier(std::string (*key)(std::string_view)) {
    const Bandwidth bandwidth = parse_bandwidth(settings_.text(key("bandwidth")));
    if (!settings_.has(key("latency"))) {
      warnings_.push_back(key("latency") + " is not given, and is taken as 0.");
      settings_.set(key("latency"), "0 us");
    }
    return {bandwidth * efficiency(key("efficiency")),
            parse_duration(settings_.text(key("latency")))};
  }

  void read_lattice() {
    fabric_.shape = read_shape(settings_, up("shape"));
    fabric_.wraps_every = settings_.count_or(up("wraps_every"), 1);
    if (fabric_.shape.empty())
      fabric_.shape = balanced_shape(std::min(devices_, settings_.count(up("size"))),
                                     settings_.count(up("dimensions")), fabric_.wraps_every);
    fabric_.domain_size = places_in(fabric_.shape);
    if (fabric_.domain_size <= settings_.count_or(up("size"), fabric_.domain_size)) return;
    throw settings_.error({up("shape")},
                          fmt::format("{} has {} devices, but {} is {}.", up("shape"),
                                      fabric_.domain_size, up("size"), settings_.text(up("size"))));
  }

  void read_domain() {
    const auto is_given = [&](const char* name) { return settings_.is_from_user(up(name)); };
    if (std::ranges::none_of(std::array{"topology", "bandwidth", "latency", "efficiency"},
                             is_given))
      settings_.set_default(up("size"), "1");
    fabric_.nic_behind_port = settings_.is(up("topology"), "pcie");
    if (!fabric_.nic_behind_port) fabric_.wiring = settings_.choice<Wiring>(up("topology"));
    if (fabric_.wiring >= Wiring::mesh) {
      read_lattice();
    } else {
      fabric_.domain_size = settings_.count(up("size"));
    }
    if (fabric_.wiring == Wiring::switched && settings_.flag(up("aligned")) &&
        fabric_.placement.empty())
      fabric_.domain_size = aligned_domain(fabric_.domain_size, mesh_);
    if (fabric_.wiring != Wiring::switched && fabric_.shape.empty() &&
        fabric_.domain_size > max_wired_domain) {
      throw settings_.error(
          {up("size"), up("topology")},
          fmt::format("cluster.scale_up.size is {}, but a {} holds at most {} devices. Use "
                      "topology: switch.",
                      fabric_.domain_size, name_of(fabric_.wiring), max_wired_domain));
    }
    if (std::min(used_devices_, fabric_.domain_size) > 1 ||
        (fabric_.nic_behind_port && used_devices_ > 1))
      fabric_.scale_up = read_tier(up);
  }

  void read_routing() {
    fabric_.has_flows = settings_.is("simulation.network", "flow");
    // Only one link joins two routers of a dragonfly, so real ones always route adaptively.
    if (!settings_.at("simulation.routing").from_user) {
      const bool is_dragonfly =
          from_name<ScaleOut>(settings_.text(out("topology"))) == ScaleOut::dragonfly;
      settings_.set("simulation.routing", is_dragonfly ? "adaptive" : "spread");
    }
    if (!settings_.is("simulation.routing", "ecmp")) return;
    if (!fabric_.has_flows)
      throw settings_.error({"simulation.routing"},
                            "simulation.routing is ecmp, which needs simulation.network: flow.");
    fabric_.ecmp_seed = parse_count(settings_.text("simulation.seed"));
  }

  [[nodiscard]] ScaleOut read_kind() const {
    const std::string& name = settings_.text(out("topology"));
    ScaleOut kind = from_name<ScaleOut>(name).value_or(ScaleOut::rail);
    if (settings_.has(out("links")) != (kind == ScaleOut::custom))
      throw settings_.error(
          {out("links"), out("topology")},
          "cluster.scale_out.links and topology: custom go together. Give both, or neither.");
    for (const char* key : {"oversubscription", "core_oversubscription"}) {
      if (parse_ratio(settings_.text(out(key))) == 1) continue;
      if (kind == ScaleOut::non_blocking) kind = ScaleOut::fat_tree;
      if (kind >= ScaleOut::mesh)
        throw settings_.error(
            {out(key)},
            fmt::format("{} has no meaning for a {} fabric. Remove it.", out(key), name));
    }
    const bool has_rails = kind == ScaleOut::rail || kind == ScaleOut::rail_only;
    if (has_rails && fabric_.wiring != Wiring::switched)
      throw settings_.error(
          {out("topology")},
          "rails need a switch inside each domain, to carry traffic from one rail to another.");
    return kind;
  }

  void read_sites(FabricDesign& design) const {
    const std::string key = "cluster.sites.size";
    if (settings_.has("cluster.sites.bandwidth") || settings_.has("cluster.sites.latency"))
      settings_.require(key);
    if (settings_.count_or(key, devices_) >= devices_) return;
    design.site_size = settings_.count(key);
    if (design.site_size % design.domain_size != 0 || design.kind >= ScaleOut::dragonfly) {
      throw settings_.error({key}, fmt::format("{} is {}, but a site holds whole domains of {}, "
                                               "under a switch, a fat tree or rails.",
                                               key, design.site_size, design.domain_size));
    }
    design.site_rate = parse_bandwidth(settings_.text("cluster.sites.bandwidth")).per_second /
                       parse_bandwidth(settings_.text(out("bandwidth"))).per_second;
    design.site_latency = parse_duration(settings_.text("cluster.sites.latency"));
  }

  [[nodiscard]] FabricDesign read_design(ScaleOut kind) const {
    const int domains = static_cast<int>(divide_up(devices_, fabric_.domain_size));
    FabricDesign design = settings_.read(FabricDesign{
        .kind = kind,
        .devices = domains * fabric_.domain_size,
        .domain_size = fabric_.domain_size,
        .shape = read_shape(settings_, out("shape")),
        .switch_latency = std::min(default_switch_latency, fabric_.scale_out.latency)});
    if (design.domain_size % design.devices_per_nic != 0) {
      throw settings_.error(
          {out("devices_per_nic")},
          fmt::format("{} is {}, which does not divide a domain's {} devices.",
                      out("devices_per_nic"), design.devices_per_nic, design.domain_size));
    }
    if (kind == ScaleOut::mesh || kind == ScaleOut::torus) {
      if (design.shape.empty())
        design.shape = balanced_shape(domains, settings_.count(out("dimensions")));
      if (places_in(design.shape) < domains) {
        throw settings_.error({out("shape")},
                              fmt::format("{} has {} places, but the job needs {} domains.",
                                          out("shape"), places_in(design.shape), domains));
      }
      design.devices = static_cast<int>(std::min<std::int64_t>(
          checked_multiply(places_in(design.shape), design.domain_size), INT32_MAX));
      check_value(*find_key("cluster.devices"), std::to_string(design.devices));
    }
    read_sites(design);
    return design;
  }

  /// The file has all the rates. The devices' own ports are made fast enough to limit nothing.
  SwitchGraph read_custom() {
    SwitchGraph graph = settings_.read_named_file(
        out("links"), [&](const auto& path) { return read_links(path, devices_); });
    std::vector<double> sums(checked_multiply(2, devices_), 1);
    for (const SwitchGraph::Edge& edge : graph.edges) {
      if (edge.from < devices_) sums[edge.from] += edge.rate;
      if (edge.to < devices_) sums[devices_ + edge.to] += edge.rate;
    }
    const double port = std::ranges::max(sums);
    for (SwitchGraph::Edge& edge : graph.edges) edge.rate /= port;
    at_location({settings_.text(out("links"))}, [&] { Router(graph).check_connected(); });

    warn_unless(false, {out("bandwidth"), out("devices_per_nic")});
    settings_.erase(out("bandwidth"));
    settings_.set_default(out("latency"), "0 us");
    fabric_.scale_out = {{port * efficiency(out("efficiency"))},
                         parse_duration(settings_.text(out("latency")))};
    return graph;
  }

  /// Unless the keys apply to this fabric, warns about each that the user has changed.
  void warn_unless(bool applies, const std::vector<std::string>& keys) const {
    for (const std::string& key : keys) {
      if (!applies && settings_.is_from_user(key) && settings_.differs_from_default(key))
        warnings_.push_back(key + " has no effect on this cluster.");
    }
  }

  void warn_of_unused_keys(ScaleOut kind, const SwitchGraph& graph) const {
    const bool is_tree = kind >= ScaleOut::fat_tree && kind <= ScaleOut::rail_only;
    const bool is_lattice = kind == ScaleOut::mesh || kind == ScaleOut::torus;
    const bool has_cores =
        std::ranges::count(graph.edges, LinkTier::spine_core, &SwitchGraph::Edge::tier) > 0;
    warn_unless(is_tree || kind == ScaleOut::dragonfly, {out("radix"), out("leaf_size")});
    warn_unless(is_tree || kind == ScaleOut::dragonfly || is_lattice, {out("switch_latency")});
    warn_unless(has_cores || (is_tree && settings_.count_or(out("levels"), 2) == 2),
                {out("levels")});
    warn_unless(has_cores, {out("core_oversubscription")});
    warn_unless(kind == ScaleOut::dragonfly, {out("group_size")});
    warn_unless(is_lattice, {out("shape")});
    warn_unless(is_lattice && !settings_.has(out("shape")), {out("dimensions")});
    warn_unless(kind != ScaleOut::non_blocking, {"simulation.routing"});
  }

  [[nodiscard]] Location location_of(const std::string& key) const {
    return settings_.is_from_user(key) ? settings_.at(key).where : Location{settings_.source()};
  }

  /// The graph has no nodes if one non-blocking switch joins all the devices' own NICs.
  SwitchGraph generate(ScaleOut kind, bool each_cable) {
    if (!settings_.has(out("bandwidth"))) {
      throw settings_.error(
          {"cluster.devices", up("size")},
          fmt::format("the job has {} devices and a scale-up domain holds {}, but nothing joins "
                      "the domains. Add cluster.scale_out.bandwidth, or name a cluster preset.",
                      used_devices_, fabric_.domain_size));
    }
    fabric_.scale_out = read_tier(out);
    FabricDesign design = read_design(kind);
    design.pools_uplinks = !each_cable && !fabric_.ecmp_seed;
    if (kind == ScaleOut::non_blocking && design.devices_per_nic == 1 && design.site_size == 0)
      return {};
    return at_location(location_of(out("topology")), [&] { return build_fabric(design); });
  }

  void read_scale_out(const std::vector<Fault>& faults, bool each_cable) {
    const ScaleOut kind = read_kind();
    SwitchGraph graph = kind == ScaleOut::custom
                            ? read_custom()
                            : generate(kind, each_cable || names_cables(faults));
    warn_of_unused_keys(kind, graph);
    if (kind == ScaleOut::custom) {
      FabricDesign design{.kind = kind};
      read_sites(design);
    }
    at_location(location_of("cluster.degraded"), [&] {
      if (graph.nodes.empty() && names_cables(faults))
        throw InputError(
            "cluster.degraded names cables, but a `switch` has none. Give a "
            "cluster.scale_out.topology.");
      for (const Fault& fault : faults) {
        if (!fault.between.empty()) degrade_cables(fault, graph);
        if (!graph.nodes.empty() && fault.ports.scale_out < 1) degrade_nics(fault, graph);
      }
      if (names_cables(faults)) Router(graph).check_connected();
    });
    graph.is_adaptive = settings_.is("simulation.routing", "adaptive");
    if (!graph.nodes.empty())
      fabric_.switches = std::make_shared<const SwitchGraph>(std::move(graph));
  }

  Settings& settings_;
  const Mesh& mesh_;
  std::vector<std::string>& warnings_;
  /// The number of devices up to the last one that the job uses.
  int used_devices_;
  /// The number of devices in the cluster.
  int devices_ = 0;
  Fabric fabric_;
};

}  // namespace

int devices_in_domain(const Settings& settings) {
  const std::vector<int> shape = read_shape(settings, up("shape"));
  const bool has_shape =
      settings.is(up("topology"), "torus") || settings.is(up("topology"), "mesh");
  return has_shape && !shape.empty() ? places_in(shape) : settings.count_or(up("size"), 1);
}

Fabric read_fabric(Settings& settings, const Mesh& mesh, std::vector<Fault>& faults,
                   std::vector<std::string>& warnings, bool each_cable) {
  return FabricReader(settings, mesh, warnings).read(faults, each_cable);
}

int aligned_domain(int size, const Mesh& mesh) {
  for (int used = size; mesh.ranks() > size && 4 * used >= 3 * size; --used) {
    bool cuts = false;
    for (Axis axis = 0; axis < mesh.axis_count(); ++axis) {
      const int extent = mesh.stride(axis) * mesh.size(axis);
      cuts = cuts || (used % extent != 0 && extent % used != 0);
    }
    if (!cuts) return used;
  }
  return size;
}

bool aligns_domains(const Settings& settings) {
  return settings.has(up("aligned")) && settings.flag(up("aligned"));
}

}  // namespace stepcast
