// dnn-partitioning's graphs and splits, and PipeDream's mapping.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <ostream>

#include "core/files.h"
#include "core/plain_text.h"
#include "formats/json_text.h"
#include "tools/partition/readers/graph_collector.h"

namespace stepcast {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

/// One object of the file, under the name that errors give it.
class Entry {
 public:
  Entry(const Json& json, std::string name) : json_(json), name_(std::move(name)) {
    if (!json.is_object()) throw InputError(name_ + " is not an object.");
  }

  [[nodiscard]] bool has(const char* key) const {
    return json_.contains(key) && !json_[key].is_null();
  }
  [[nodiscard]] const Json& at(const char* key) const {
    if (!has(key)) throw InputError(fmt::format("{} has no {}.", name_, key));
    return json_[key];
  }
  [[nodiscard]] InputError error(const char* key, std::string_view cause) const {
    return InputError(
        fmt::format("{} of {} is {}, {}", key, name_, excerpt(at(key).dump()), cause));
  }

  [[nodiscard]] std::string text(const char* key) const {
    const Json& value = at(key);
    if (value.is_structured()) throw error(key, "but it must be a number or a text.");
    if (value.is_number_float() && std::trunc(value.get<double>()) == value.get<double>())
      return fmt::format("{:.0f}", value.get<double>());
    return value.is_string() ? value.get<std::string>() : value.dump();
  }
  [[nodiscard]] double number(const char* key) const {
    if (!at(key).is_number()) throw error(key, "but it must be a number.");
    return at(key).get<double>();
  }
  /// The published files have both 1 and true.
  [[nodiscard]] bool flag(const char* key, bool fallback) const {
    if (!has(key)) return fallback;
    if (at(key).is_boolean()) return at(key).get<bool>();
    if (at(key) != 0 && at(key) != 1) throw error(key, "but it must be true or false.");
    return at(key) == 1;
  }
  template <class Amount>
  Amount amount(const char* key, Amount (*convert)(double, Amount), Amount unit) const {
    const double count = number(key);
    try {
      return convert(count, unit);
    } catch (const InputError& cause) {
      throw error(key, cause.what());
    }
  }
  [[nodiscard]] const Json& list(const char* key) const {
    if (!at(key).is_array()) throw error(key, "but it must be a list.");
    return at(key);
  }

 private:
  const Json& json_;
  std::string name_;
};

void read_nodes(const Json& nodes, const Location& where, GraphCollector& collector) {
  std::map<std::string, int> colours;
  int number = 0;
  for (const Json& json : nodes) {
    const std::string id = Entry(json, fmt::format("entry {} of nodes", ++number)).text("id");
    const Entry node(json, "node " + excerpt(id));
    ProfiledOp op{id};
    if (!node.flag("supportedOnFpga", true))
      throw node.error("supportedOnFpga", "but stages on CPUs are not modelled.");
    if (node.has("name")) op.label = node.text("name");
    op.is_backward = node.flag("isBackwardNode", false);
    (op.is_backward ? op.backward : op.forward) = node.amount("fpgaLatency", profiled_time, 1_ms);
    op.resident[MemoryKind::weights] = node.amount("size", profiled_size, Bytes(1));
    if (node.has("colorClass"))
      op.colour = colours.try_emplace(node.text("colorClass"), length(colours)).first->second;
    collector.add(std::move(op), where);
  }
}

void read_edges(const Json& edges, const ProfileOptions& options, GraphCollector& collector,
                Profile& profile) {
  std::string uneven;
  int number = 0;
  for (const Json& json : edges) {
    const Entry edge(json, fmt::format("entry {} of edges", ++number));
    const std::string from = edge.text("sourceId");
    ProfiledTensor& tensor =
        collector.connect(from, 0, edge.text("destId"), {profile.files[0].string()});
    const Duration cost = edge.amount("cost", profiled_time, 1_ms);
    if (tensor.stated_cost.value_or(cost) != cost) uneven = from;
    tensor.stated_cost = std::max(tensor.stated_cost.value_or(cost), cost);
    tensor.bytes = std::max(tensor.bytes,
                            edge.has("size")
                                ? edge.amount("size", profiled_size, Bytes(1))
                                : Bytes(1).scaled(in_seconds(cost) * options.bandwidth.per_second));
  }
  if (uneven.empty()) return;
  profile.warnings.push_back(fmt::format(
      "the edges from node {} differ in cost. A node has one output, so its largest counts.",
      excerpt(uneven)));
}

/// The format has one size for a node's weights and its output, and the published files are of two
/// kinds. In a graph of layers, a size is the sum of the two. In a graph of operators, a weight is
/// a node that reads nothing and takes no time, and what others have beyond their output is a mask
/// or the like. The kind is the one that finds more weights. Without an edge, an output's size is
/// unknown, so such a node counts as all output.
void tell_weights_from_outputs(OperatorGraph& graph) {
  const std::vector<bool> reads = have_inputs(graph);
  std::vector<Bytes> in_layers(graph.ops.size());
  std::vector<Bytes> in_operators(graph.ops.size());
  Bytes of_layers;
  Bytes of_operators;
  for (const ProfiledTensor& tensor : graph.tensors) {
    const ProfiledOp& op = graph.ops[tensor.source];
    if (op.is_backward) continue;
    const Bytes size = op.resident.total();
    of_layers += in_layers[tensor.source] = size - std::min(size, tensor.bytes);
    if (!reads[tensor.source] && op.forward == Duration())
      of_operators += in_operators[tensor.source] = size;
  }
  const std::vector<Bytes>& weights = of_operators > of_layers ? in_operators : in_layers;
  for (int index = 0; index < length(graph.ops); ++index) {
    ProfiledOp& op = graph.ops[index];
    const Bytes size = op.resident.total();
    op.gradients = weights[index];
    op.resident[MemoryKind::weights] = op.gradients;
    op.resident[op.is_backward ? MemoryKind::gradients : MemoryKind::activations] =
        size - op.gradients;
  }
}

void read_limits(const Entry& top, Profile& profile) {
  constexpr int max_devices = 4096;
  if (top.has("maxFPGAs")) {
    const double count = top.number("maxFPGAs");
    if (count < 1 || count > max_devices || std::trunc(count) != count)
      throw top.error("maxFPGAs", "but it must be a whole number from 1 to 4,096.");
    profile.devices = static_cast<int>(count);
  }
  if (top.has("maxSizePerFPGA")) {
    // Some write a huge number for "no limit".
    constexpr double unlimited = 1e15;
    const double size = top.number("maxSizePerFPGA");
    if (size < 1) throw top.error("maxSizePerFPGA", "but it must be at least 1.");
    profile.memory = Bytes(1).scaled(std::min(size, unlimited));
  }
  if (top.has("maxCPUs") && top.number("maxCPUs") > 0)
    profile.warnings.emplace_back("maxCPUs is above 0, but no stage is put on a CPU.");
}

}  // namespace

ProfileFormat format_of_profile(const fs::path& path) {
  const std::string extension = lowercase(path.extension().string());
  if (extension == ".csv" || extension == ".tsv" ||
      (!path_exists(path) && path_exists(path.string() + "_nodes.csv")))
    return ProfileFormat::parmesan;
  if (!path_exists(path) || extension == ".yaml" || extension == ".yml")
    return ProfileFormat::config;
  const std::string text = read_text(path, max_profile_size);
  const auto has = [&](const char* word) { return text.find(word) != std::string::npos; };
  if (has("\"nodes\"") || has("\"maxFPGAs\"")) return ProfileFormat::dnn_partitioning;
  if (has("fore_time")) return ProfileFormat::parmesan;
  return extension == ".txt" || has("compute_time") ? ProfileFormat::pipedream
                                                    : ProfileFormat::config;
}

Profile read_dnn_partitioning(const fs::path& path, const ProfileOptions& options) {
  Profile profile{ProfileFormat::dnn_partitioning, path.stem().string(), {}, {path}};
  const std::string text = read_text(path, max_profile_size);
  const Location where{path.string()};
  at_location(where, [&] {
    const Json json = parse_json(text, path.string());
    const Entry top(json, "the graph");
    GraphCollector collector;
    read_limits(top, profile);
    read_nodes(top.list("nodes"), where, collector);
    read_edges(top.list("edges"), options, collector, profile);
    profile.graph = std::move(collector).finish(where);
  });
  profile.graph.memory_is_static = true;
  tell_weights_from_outputs(profile.graph);
  return profile;
}

void write_dnn_split(std::ostream& out, const Profile& profile, const std::vector<int>& stages,
                     const std::vector<Duration>& loads) {
  Json devices = Json::array();
  for (const Duration load : loads)
    devices.push_back({{"load", in_seconds(load) * 1e3}, {"nodes", Json::array()}});
  for (int op = 0; op < length(stages); ++op) {
    const std::string& id = profile.graph.ops[op].id;
    const Json number = Json::parse(id, nullptr, false);
    devices[stages[op]]["nodes"].push_back(number.is_number() ? number : Json(id));
  }
  const Json split{{"cpus", Json::array()},
                   {"fpgas", devices},
                   {"maxLoad", in_seconds(std::ranges::max(loads)) * 1e3}};
  out << split.dump(2) << '\n';
}

void write_mapping_conf(std::ostream& out, const MappingConf& conf) {
  Json json{{"module_to_stage_map", conf.stage_of_module}};
  for (int stage = 0; stage < length(conf.devices); ++stage) {
    json["stage_to_rank_map"][std::to_string(stage)] = conf.devices[stage];
    json["stage_to_depth_map"][std::to_string(stage)] = conf.depths[stage];
  }
  out << json.dump(2) << '\n';
}

}  // namespace stepcast
