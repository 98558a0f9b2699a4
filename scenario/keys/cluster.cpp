#include "collectives/tuning.h"
#include "scenario/keys/sections.h"
#include "scenario/scenario.h"
#include "topology/designs.h"

namespace stepcast {
namespace {

// clang-format off
Keys device_keys() {
  using namespace key_type;
  Keys peaks;
  for (const DataType type : arithmetic_types) {
    peaks.emplace_back("cluster.device.flops." + std::string(name_of(type)), ValueType{Kind::flop_rate, "1 MFLOP/s", "1e9 PFLOP/s"}, "", KeyLevel::everyday, used_by::model_and_replay,
                       "The dense peak rate of matmuls in this number format. Required if the job uses the format.");
  }
  return join_keys({{
    {"cluster.device.name", text(), "custom device", used_by::model_and_replay, "The device's label in results."},
    {"cluster.device.like", text(), "", used_by::model_and_replay,
     "The preset of a [related device](how-it-works/costs.md#devices-without-measurements). It gives the fitted keys and the chip's design where this device leaves them out, with its rates scaled to this device's peak and power."},
    {"cluster.device.memory", {Kind::bytes, "1 B", "1024 TiB"}, "", Presence::required, KeyLevel::everyday, used_by::all, member<&Device::memory>,
     "The memory capacity that a process can use, as PyTorch reports it."},
    {"cluster.device.memory_bandwidth", bandwidth(), "", Presence::required, KeyLevel::everyday, used_by::model_and_replay, member<&Device::memory_bandwidth>,
     "The peak bandwidth of the device's memory."},
    {"cluster.device.host_bandwidth", bandwidth(), "", used_by::model_and_replay, member<&Device::host_bandwidth>,
     "The bandwidth between the device and the host's memory, in each direction. Required for any offload."},
    // A DGX H100's 16 channels of DDR5-4800 peak at 614 GB/s. Streaming reaches about two thirds of such a peak, and 8 devices share it.
    {"cluster.device.host_memory_bandwidth", bandwidth(), "50 GB/s", Presence::hidden_default, used_by::model_and_replay, member<&Device::host_memory_bandwidth>,
     "One device's share of the rate at which the host's CPUs read and write their memory. It sets the time of an optimizer's update on the CPU."},
    {"cluster.device.transposed_operands", flag(), "",
     "Whether matmuls in 8 bits or fewer can read their operands transposed, so that one copy of a tensor serves both passes. The default is true from `compute_capability` 10 on."},
    {"cluster.device.block_scaling", flag(), "",
     "Whether the matrix units apply a scale to each small block of values, as MXFP8 and NVFP4 need. The default is true from `compute_capability` 10 on."},
    {"cluster.device.power", {Kind::power, "0 W", "1000 kW"}, "", KeyLevel::everyday, used_by::model_and_replay,
     "The device's rated power. Without it, results have no `energy_mwh`."},
    {"cluster.device.power_limit", {Kind::power, "1 W", "1000 kW"}, "", used_by::model_and_replay,
     "A cap below the rated `power`. It [slows matmuls and attention](how-it-works/costs.md#power), and replaces `power` in `energy_mwh`."},
    {"cluster.device.host_speed", speed(), "1", Presence::hidden_default, used_by::model_and_replay, Fit{"0.2", "3", 0.2},
     "The speed of one core of the host's CPU, relative to those of a DGX H100. It divides the profile's costs of launches and passes."},
    {"cluster.device.mtbf", period("1 h", "1e12 h"), "50000 h", used_by::run_only,
     "The mean time between the failures that one device causes, with its share of the host and the network."},
  }, peaks, kernel_keys(), {
    {"cluster.device.measured_rates", text(), "", used_by::model_and_replay,
     "The peak rates that the device had when `calibrate` measured it. It counts as measured only while its data sheet still has these rates."},
  }});
}

Keys scale_up_keys() {
  using namespace key_type;
  using used_by::all;
  return {
    {"cluster.scale_up.topology", choice({"switch", "ring", "full-mesh", "mesh", "torus", "pcie"}), "switch", KeyLevel::everyday, all,
     "How the devices within a scale-up domain, such as a node or an NVLink rack, are connected."},
    {"cluster.scale_up.shape", list(), "", all, "The sides of a `mesh` or `torus`, as in 4x4x8. The default is the most even shape for the job's devices in a domain."},
    {"cluster.scale_up.dimensions", count("1", "6"), "3", all, "The number of dimensions of a `mesh` or `torus` whose `shape` is not given."},
    {"cluster.scale_up.wraps_every", count("1", "65536"), "1", Presence::hidden_default, all,
     "A `torus` wraps around only along the sides that are a multiple of this, as a slice of TPUs does. Its default `shape` has such sides if it can."},
    {"cluster.scale_up.size", count("1", "65536"), "", KeyLevel::everyday, all, "The number of devices in a scale-up domain. Required if the config has a `scale_up`, and otherwise 1."},
    {"cluster.scale_up.aligned", flag(), "false", all, "Whether a job that spans several switched domains leaves up to a quarter of each idle, so that no parallel group is split unevenly between them."},
    {"cluster.scale_up.bandwidth", bandwidth(), "", KeyLevel::everyday, all,
     "One device's bandwidth within its domain, over all its links and in each direction. Required if a domain holds several of the job's devices."},
    {"cluster.scale_up.latency", delay(), "", KeyLevel::everyday, all, Fit{"0.1 us", "100 us", 0.7, "1 us"},
     "The latency from a device to a neighbour in its domain. The default is 0, with a warning."},
    {"cluster.scale_up.efficiency", efficiency(), "0.8", all, Fit{"0.05", "1", 0.3}, "The share of the scale-up bandwidth that collectives reach."},
    {"cluster.scale_up.nvls_efficiency", number("0", "1"), "0", all, Fit{"0.05", "1", 0.3, "0.65", true},
     "The share of the scale-up bandwidth that an all-reduce inside the switch (NVLS) reaches. 0 means that the switch can't reduce."},
  };
}

Keys nic_keys() {
  using namespace key_type;
  using used_by::all;
  return {
    {"cluster.scale_out.topology", choice({"switch", "fat-tree", "rail", "rail-optimised", "rail-optimized", "rail-only", "dragonfly", "mesh", "torus", "custom"}), "switch", KeyLevel::everyday, all,
     "The [fabric](guides/fabrics.md) between the scale-up domains. A `switch` is non-blocking, and becomes a `fat-tree` if it is oversubscribed."},
    {"cluster.scale_out.bandwidth", bandwidth(), "", KeyLevel::everyday, all, "The bandwidth of each NIC, in each direction. Required if the job spans several domains."},
    {"cluster.scale_out.latency", delay(), "", KeyLevel::everyday, all, Fit{"1 us", "10 ms", 0.4, "5 us"},
     "The latency from a device to one in another domain. The default is 0, with a warning."},
    {"cluster.scale_out.efficiency", efficiency(), "0.92", all, Fit{"0.02", "0.98", 1}, "The share of a NIC's bandwidth that collectives reach."},
    {"cluster.scale_out.speed_spread", number("0", "0.5"), "0", Presence::hidden_default, used_by::model_and_replay, Fit{"0.001", "0.2", 0.5, "0.03"},
     "The relative standard deviation of the speed among whole domains, such as TPU slices, which each run a program of their own. A job runs at the speed of its slowest domain."},
  };
}

Keys fabric_keys() {
  using namespace key_type;
  using used_by::all;
  using used_by::run_only;
  const ValueType ratio{Kind::ratio, "1", "1024"};
  const ValueType price = number("0", "1e9");
  return {
    {"cluster.scale_out.devices_per_nic", count("1", "65536"), "1", all, member<&FabricDesign::devices_per_nic>, "The number of neighbouring devices in a domain that share one NIC."},
    {"cluster.scale_out.oversubscription", ratio, "1", KeyLevel::everyday, all, member<&FabricDesign::oversubscription>,
     "The ratio of a leaf switch's NICs to its uplinks, written as 3 or 3:1. In a dragonfly, the ratio of a router's NICs to its global links."},
    {"cluster.scale_out.core_oversubscription", ratio, "1", all, member<&FabricDesign::core_oversubscription>, "In a tree of three levels, the ratio of a spine switch's downlinks to its uplinks."},
    {"cluster.scale_out.radix", count("2", "4096"), "64", all, member<&FabricDesign::radix>, "The number of ports on a switch, each at a NIC's bandwidth."},
    {"cluster.scale_out.leaf_size", count("1", "4096"), "", all, member<&FabricDesign::leaf_size>,
     "The number of NICs on a leaf switch. The default is the largest power of two that leaves ports for the uplinks, or in a dragonfly a quarter of the radix."},
    {"cluster.scale_out.levels", count("2", "3"), "", all, member<&FabricDesign::levels>, "The number of levels of switches in a tree. The default is 2 if the radix allows it."},
    {"cluster.scale_out.group_size", count("1", "4096"), "", all, member<&FabricDesign::group_size>, "The number of routers in a dragonfly's group. The default is twice `leaf_size`."},
    {"cluster.scale_out.shape", list(), "", all, "The sides of a `mesh` or `torus`, counted in domains, as in 8x8. The default is the most even shape."},
    {"cluster.scale_out.dimensions", count("1", "6"), "2", all, "The number of dimensions of a `mesh` or `torus` whose `shape` is not given."},
    {"cluster.scale_out.switch_latency", delay(), "", all, member<&FabricDesign::switch_latency>,
     "The latency that each switch on a path adds after the first. The default is [130 ns](how-it-works/routing.md#routing), or `latency` if that is less."},
    {"cluster.scale_out.links", path(), "", all, "For the `custom` topology, a CSV file with a list of links or a matrix of bandwidths."},
    {"cluster.scale_out.price_per_switch_hour", price, "", run_only, "The hourly price of a switch. It is added to `cost` for each switch that the fabric needs."},
    {"cluster.scale_out.price_per_cable_hour", price, "", run_only, "The hourly price of a cable. It is added to `cost` for each cable that the fabric needs."},
    {"cluster.sites.size", devices(), "", all, "The number of devices in one site (data centre), which must be whole domains. By default all devices are in one site."},
    {"cluster.sites.bandwidth", bandwidth(), "", all, "The bandwidth between a whole site and all the others, in each direction. Required with several sites."},
    {"cluster.sites.latency", delay(), "", all, "The latency that is added between two sites. Required with several sites."},
    {"cluster.degraded", {.kind = Kind::records, .choices = {"devices", "compute", "scale_up", "scale_out", "between", "bandwidth"}}, "", all,
     "A list of [slow devices and links](guides/uneven.md), as in `[{devices: [3], compute: 0.8}]`."},
    {"cluster.stage_devices", list(), "", used_by::model_and_replay,
     "A list with a device's preset or file for each pipeline stage, or for each equal run of stages. It replaces `device`."},
    {"cluster.price_per_device_hour", price, "", KeyLevel::everyday, run_only, "The hourly price of a rented device. Without this or `price_per_device`, results have no `cost`."},
    {"cluster.price_per_device", count("0", "1e12"), "", KeyLevel::everyday, run_only, "The price of a bought device, with its share of the host and the fabric. It is written off over `lifetime`."},
    {"cluster.lifetime", period("1 day", "100 years"), "5 years", Presence::hidden_default, run_only, "The time over which bought hardware is written off."},
    {"cluster.storage_bandwidth", bandwidth(), "", run_only, "The rate at which the whole cluster writes checkpoints. The default is 125 MB/s for each device."},
    {"cluster.price_per_kwh", price, "", run_only, "The price of energy, if that is paid separately. It needs `device.power`. The default is 0."},
    {"cluster.power_overhead", number("0.01", "100"), "1", run_only, "The watts that the cluster draws, with its hosts, network and cooling, for each rated watt of its devices."},
  };
}

}  // namespace

Keys cluster_keys() {
  using namespace key_type;
  const auto tuning = [](std::string_view prefix) {
    Keys keys = tuning_keys();
    std::erase_if(keys, [&](const Key& key) { return key.name.substr(0, key.name.rfind('.')) != prefix; });
    return keys;
  };
  return join_keys({{
    {"cluster.name", text(), "custom cluster", used_by::model_and_replay, "The cluster's label in results."},
    {"cluster.caveat", text(), "", used_by::model_and_replay, "A text that is printed as a warning whenever the cluster is used."},
    {"cluster.software", text(), "", used_by::all, "The preset of the software that a config gets if it names none. The default is `megatron`."},
    {"cluster.devices", devices(), "", KeyLevel::everyday, used_by::all,
     "The number of devices in the job. For `search` and `compare`, the most that it may use. The default is dp x tp x pp x sp."},
    {"cluster.unused_devices", count("0", "2097152"), "", used_by::run_only,
     "The number of further devices that the cluster has and the job leaves unused. `cost` pays for them. `search` and `compare` set this key, and its default is 0."},
  }, device_keys(), tuning("cluster"), scale_up_keys(), tuning("cluster.scale_up"), nic_keys(), tuning("cluster.scale_out"), fabric_keys()});
}
// clang-format on

}  // namespace stepcast
