#include "tools/traces/astra.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/quantity.h"
#include "core/suggestion.h"
#include "formats/yaml_text.h"

namespace stepcast::astra {
namespace {

/// A list has an item for each dimension.
constexpr std::size_t max_list_size = 64;

/// YAML or JSON: one mapping of scalars and lists.
class File {
 public:
  File(std::string path, const std::vector<std::string>& known) : path_(std::move(path)) {
    const std::string text = read_text(path_, 1_MiB);
    try {
      root_ = YAML::Load(text);
    } catch (const YAML::Exception& error) {
      throw yaml_syntax_error(text, error, {path_, 1});
    }
    if (!root_.IsMap())
      throw InputError({path_},
                       fmt::format("it is not a mapping of keys such as {}.", known.front()));
    std::set<std::string> seen;
    for (const auto& entry : root_) {
      const std::string key = entry.first.Scalar();
      if (!seen.insert(key).second) throw InputError(place(entry.first), key + " is given twice.");
      if (contains(known, key)) continue;
      throw InputError(place(entry.first), fmt::format("{} is not a known key.{}", excerpt(key),
                                                       did_you_mean(key, known)));
    }
  }

  [[nodiscard]] bool has(const std::string& key) const { return root_[key].IsDefined(); }

  /// A scalar counts as a list of one.
  [[nodiscard]] std::vector<std::string> list(const std::string& key) const {
    if (!has(key)) throw InputError({path_}, key + " is missing.");
    if (root_[key].IsScalar()) return {trimmed(root_[key].Scalar())};
    if (root_[key].size() > max_list_size)
      throw error(key, 0, fmt::format("in a list longer than the limit of {}.", max_list_size));
    std::vector<std::string> items;
    for (const YAML::Node& item : root_[key])
      items.push_back(root_[key].IsSequence() && item.IsScalar() ? trimmed(item.Scalar()) : "");
    if (items.empty()) throw error(key, 0, "but it needs a value.");
    return items;
  }

  [[nodiscard]] std::string text(const std::string& key) const {
    if (list(key).size() > 1) throw error(key, 1, "but it takes only one value.");
    return list(key).front();
  }

  /// The key's number, or the one at `index` if its value is a list.
  [[nodiscard]] double number(const std::string& key, double least, double most,
                              std::optional<int> index = {}) const {
    const std::string digits = index ? list(key).at(*index) : text(key);
    double value = 0;
    try {
      value = parse_number(digits);
    } catch (const InputError& cause) {
      throw error(key, index.value_or(0), cause.what());
    }
    if (value < least || value > most)
      throw error(key, index.value_or(0), fmt::format("which is not from {} to {}.", least, most));
    return value;
  }

  [[nodiscard]] bool is_on(const std::string& key) const {
    return has(key) && text(key) != "false" && (text(key) == "true" || number(key, 0, 1) != 0);
  }

  [[nodiscard]] InputError error(const std::string& key, int index,
                                 const std::string& cause) const {
    const YAML::Node node =
        root_[key].IsSequence() && root_[key].size() > 0 ? root_[key][index] : root_[key];
    return {place(node), fmt::format("{} is '{}', {}", key,
                                     node.IsScalar() ? excerpt(node.Scalar()) : "", cause)};
  }

 private:
  [[nodiscard]] Location place(const YAML::Node& node) const {
    return {path_, node.Mark().line + 1};
  }

  std::string path_;
  YAML::Node root_;
};

constexpr double max_nanoseconds = 1e10;
constexpr double max_chunks = 1024;
constexpr double min_rate = 1e-6;
constexpr double max_rate = 1e12;

Duration delay(const File& file, const std::string& key, std::optional<int> index = {}) {
  return from_seconds(1e-9 * file.number(key, 0, max_nanoseconds, index));
}

const std::map<CollectiveKind, std::string> implementation_keys{
    {CollectiveKind::all_reduce, "all-reduce-implementation"},
    {CollectiveKind::all_gather, "all-gather-implementation"},
    {CollectiveKind::reduce_scatter, "reduce-scatter-implementation"},
    {CollectiveKind::all_to_all, "all-to-all-implementation"}};

std::vector<Implementation> read_implementations(const File& file, const std::string& key,
                                                 int dimensions,
                                                 std::vector<std::string>& unmodelled) {
  std::vector<Implementation> read;
  for (const std::string& given : file.list(key)) {
    if (length(read) == dimensions)
      throw file.error(key, length(read),
                       fmt::format("for dimension {}, but the network has only {}.",
                                   length(read) + 1, dimensions));
    const bool flat = given.starts_with("one");
    const std::string name = given.substr(flat ? 3 : 0);
    const std::size_t window = name.find_last_not_of("0123456789") + 1;
    const std::optional<Method> method = from_name<Method>(name.substr(0, window));
    if (!method || (window < name.size() && method != Method::direct))
      throw file.error(key, length(read),
                       fmt::format("which is unknown. Use {}.", one_of(all_names<Method>())));
    if (window < name.size())
      unmodelled.push_back(fmt::format("the window of {} in {}", given, key));
    read.push_back({*method, flat});
  }
  return read;
}

/// Whether the key would change what ASTRA-sim does, and changes nothing here.
bool is_unmodelled(const File& file, const std::string& key) {
  if (key == "trace-enabled" || key == "model-shared-bus") return file.is_on(key);
  return key.find("custom") != std::string::npos;
}

}  // namespace

std::vector<Dimension> read_network(const std::string& path) {
  const File file(path, {"topology", "npus_count", "bandwidth", "latency"});
  const std::vector<std::string> shapes = file.list("topology");
  for (const char* key : {"npus_count", "bandwidth", "latency"}) {
    if (file.list(key).size() != shapes.size())
      throw file.error(key, 0,
                       fmt::format("in a list of {}, but topology has {} dimensions.",
                                   file.list(key).size(), shapes.size()));
  }
  std::vector<Dimension> dimensions;
  constexpr double max_npus = 1 << 21;
  double npus = 1;
  for (int index = 0; index < length(shapes); ++index) {
    const std::optional<Shape> shape = from_name<Shape>(shapes[index]);
    if (!shape)
      throw file.error("topology", index,
                       "which is unknown. Use " + one_of(all_names<Shape>()) + ".");
    const double size = file.number("npus_count", 1, std::floor(max_npus / npus), index);
    if (size != std::floor(size))
      throw file.error("npus_count", index, "which is not a whole number.");
    npus *= size;
    // Its "GB/s" are 2^30 bytes a second here, but 10^9 in the other two files.
    dimensions.push_back({*shape,
                          static_cast<int>(size),
                          {0x1p30 * file.number("bandwidth", min_rate, max_rate, index)},
                          delay(file, "latency", index)});
  }
  return dimensions;
}

System read_system(const std::string& path, int dimensions) {
  std::vector<std::string> known{"endpoint-delay",
                                 "local-mem-bw",
                                 "roofline-enabled",
                                 "peak-perf",
                                 "replay-only",
                                 "scheduling-policy",
                                 "preferred-dataset-splits",
                                 "active-chunks-per-dimension",
                                 "collective-optimization",
                                 "trace-enabled",
                                 "track-local-mem",
                                 "local-mem-trace-filename",
                                 "model-shared-bus",
                                 "L",
                                 "o",
                                 "g",
                                 "G",
                                 "local-reduction-delay",
                                 "boost-mode",
                                 "per-node-custom-implementation"};
  for (const auto& [kind, key] : implementation_keys)
    known.insert(known.end(), {key, key + "-custom"});
  const File file(path, known);

  System system{.roofline = file.is_on("roofline-enabled"),
                .replay_only = file.is_on("replay-only")};
  if (file.has("endpoint-delay")) system.endpoint_delay = delay(file, "endpoint-delay");
  for (const auto& [key, count] : {std::pair{"preferred-dataset-splits", &system.chunks},
                                   {"active-chunks-per-dimension", &system.active_chunks}}) {
    if (file.has(key)) *count = std::max(1, static_cast<int>(file.number(key, 0, max_chunks)));
  }
  if (file.has("local-mem-bw"))
    system.memory_bandwidth = {1e9 * file.number("local-mem-bw", min_rate, max_rate)};
  if (file.has("peak-perf") && file.number("peak-perf", 0, max_rate) > 0)
    system.peak = {1e12 * file.number("peak-perf", min_rate, max_rate)};
  for (const auto& [kind, key] : implementation_keys) {
    if (file.has(key))
      system.implementations[kind] = read_implementations(file, key, dimensions, system.unmodelled);
  }
  if (const std::string key = "collective-optimization"; file.has(key)) {
    system.scatters_first = same_name(file.text(key), "localBWAware");
    if (!system.scatters_first && !same_name(file.text(key), "baseline"))
      throw file.error(key, 0, "which is unknown. Use baseline or localBWAware.");
  }
  for (const std::string& key : known) {
    if (file.has(key) && is_unmodelled(file, key)) system.unmodelled.push_back(key);
  }
  return system;
}

RemoteMemory read_remote_memory(const std::string& path) {
  const File file(path, {"memory-type", "remote-mem-latency", "remote-mem-bw", "num-nodes",
                         "num-npus-per-node"});
  const std::string type = file.text("memory-type");
  const std::vector<std::string> types{"NO_MEMORY_EXPANSION", "PER_NPU_MEMORY_EXPANSION",
                                       "PER_NODE_MEMORY_EXPANSION", "MEMORY_POOL"};
  if (!contains(types, type))
    throw file.error("memory-type", 0, "which is unknown. Use " + one_of(types) + ".");
  if (type == types[0]) return {};
  return {Bandwidth{1e9 * file.number("remote-mem-bw", min_rate, max_rate)},
          file.has("remote-mem-latency") ? delay(file, "remote-mem-latency") : Duration(),
          type != types[1]};
}

}  // namespace stepcast::astra
