#include "tools/traces/kineto/expected.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/text.h"
#include "scenario/config/document.h"
#include "sim/isolated_time.h"

namespace stepcast::kineto {

std::string cluster_of(const RankProfile& profile) {
  const std::vector<std::string> words = split(lowercase(profile.device), " -");
  // Those have other clocks and links than the parts of the presets.
  if (contains(words, "pcie") || contains(words, "nvl")) return "";
  constexpr std::array<std::pair<const char*, const char*>, 15> presets{{{"v100", "dgx-v100"},
                                                                         {"a100", "dgx-a100"},
                                                                         {"h100", "dgx-h100"},
                                                                         {"h200", "dgx-h200"},
                                                                         {"h800", "dgx-h800"},
                                                                         {"h20", "hgx-h20"},
                                                                         {"gh200", "gh200"},
                                                                         {"b200", "dgx-b200"},
                                                                         {"b300", "dgx-b300"},
                                                                         {"gb200", "gb200-nvl72"},
                                                                         {"gb300", "gb300-nvl72"},
                                                                         {"mi250x", "mi250x"},
                                                                         {"mi300x", "mi300x"},
                                                                         {"mi325x", "mi325x"},
                                                                         {"mi355x", "mi355x"}}};
  if (contains(words, "a100") && contains(words, "40gb")) return "dgx-a100-40gb";
  for (const auto& [word, preset] : presets) {
    if (contains(words, word)) return preset;
  }
  return "";
}

std::optional<Settings> machine_of(const RankProfile& profile,
                                   const std::vector<std::string>& overrides) {
  Settings::Map values;
  if (const std::string own = cluster_of(profile); !own.empty()) values["cluster.base"] = {own};
  for (const std::string& assignment : overrides) apply_override(values, assignment);
  const Settings machine = resolve_settings("--cluster", std::move(values));
  return machine.has("cluster.device.memory") ? std::optional(machine) : std::nullopt;
}

std::string other_device_warning(const RankProfile& profile, const Settings& machine) {
  const std::optional<Settings> own = machine_of(profile, {});
  const std::string& name = machine.text("cluster.device.name");
  if (!own || own->text("cluster.device.name") == name) return "";
  return fmt::format("{} is from '{}', but the cluster's device is {}.", profile.source,
                     excerpt(profile.device), name);
}

Expectation::Expectation(Settings machine, int ranks, std::vector<std::string>& warnings)
    : cluster_(machine.text("cluster.name")), device_(read_device(machine)) {
  machine.set("cluster.devices", std::to_string(ranks));
  const Interconnect interconnect = read_interconnect(machine, Mesh({{"ranks", ranks}}), warnings);
  topology_ = std::make_unique<const Topology>(interconnect.fabric);
  library_ = std::make_unique<CollectiveLibrary>(*topology_, interconnect.collectives);
}

std::optional<double> Expectation::seconds_of(const MatmulShape& shape) const {
  // PyTorch may run an fp32 matmul in TF32, and the trace doesn't tell.
  if (!device_.peak.contains(shape.type) || shape.type == DataType::fp32) return std::nullopt;
  return in_seconds(kernel_time(shape, device_));
}

PlacedGroup Expectation::group_of(const CollectiveCall& call) const {
  // A send's peer isn't recorded, and in a pipeline it is the next rank of the group.
  std::vector<Rank> members(call.kind == CollectiveKind::send ? std::min(call.ranks, 2)
                                                              : call.ranks);
  for (int index = 0; index < length(members); ++index)
    members[index] = call.first + index * call.stride;
  return place_group(members, *topology_);
}

std::optional<double> Expectation::seconds_of(const CollectiveCall& call) {
  if (call.first == none || call.ranks == 1) return std::nullopt;
  const PlacedGroup group = group_of(call);
  return in_seconds(isolated_time(*library_->choose(call.kind, group.shape, call.bytes).plan, group,
                                  *topology_, call.bytes));
}

void Expectation::limit_to_transfers(const RankProfile& profile,
                                     std::vector<double>& transfer_times) {
  constexpr double max_excess = 3;
  for (int index = 0; index < length(transfer_times); ++index) {
    const CollectiveCall& call = profile.calls[index];
    if (call.kind < CollectiveKind::send && call.bytes >= smallest_bulk_call) continue;
    const std::optional<double> expected = seconds_of(call);
    if (expected && transfer_times[index] > max_excess * *expected)
      transfer_times[index] = *expected;
  }
}

int Expectation::domains_of(const CollectiveCall& call) const {
  return group_of(call).shape.domains;
}

}  // namespace stepcast::kineto
