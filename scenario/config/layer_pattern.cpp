#include "scenario/config/layer_pattern.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "core/plain_text.h"
#include "core/text.h"
#include "scenario/config/document.h"

namespace stepcast {
namespace {

/// The pattern has the same range as `model.layers`.
void check_layer_count(const std::string& subject, const std::string& text) {
  check_value({subject, find_key("model.layers")->type}, text);
}

void append_repeated(std::vector<int>& layers, const std::vector<int>& run,
                     const std::string& count) {
  check_layer_count("a count in model.layer_pattern", count);
  const std::int64_t copies = parse_count(count);
  check_layer_count("the length of model.layer_pattern",
                    std::to_string(std::ssize(layers) + copies * std::ssize(run)));
  for (int copy = 0; copy < copies; ++copy) layers.insert(layers.end(), run.begin(), run.end());
}

void append_run(std::vector<int>& layers, const std::string& run,
                const std::vector<std::string>& types) {
  const std::size_t star = run.find('*');
  const std::string name = trimmed(run.substr(0, star));
  const auto type = std::ranges::find(types, name);
  if (type == types.end()) {
    throw InputError(
        fmt::format("model.layer_pattern has '{}', which is not in model.layer_types. Use {}, or "
                    "a run as in {}*3.",
                    excerpt(name), one_of(types), types.front()));
  }
  append_repeated(layers, {static_cast<int>(type - types.begin())},
                  star == std::string::npos ? "1" : trimmed(run.substr(star + 1)));
}

std::vector<int> expand_pattern(const YAML::Node& node, const std::vector<std::string>& types) {
  std::vector<int> layers;
  if (node.IsScalar()) {
    for (const std::string& run : split(node.Scalar(), ",")) append_run(layers, run, types);
  } else if (node.IsSequence()) {
    for (const YAML::Node& item : node) append_repeated(layers, expand_pattern(item, types), "1");
  } else if (node.IsMap() && node.size() == 2 && node["repeat"] && node["layers"]) {
    append_repeated(layers, expand_pattern(node["layers"], types), node["repeat"].Scalar());
  }
  if (!layers.empty()) return layers;
  throw InputError(
      fmt::format("model.layer_pattern has '{0}', which names no layers. Write a type's name, a "
                  "run as in {1}*3, or {{repeat: 3, layers: [{1}]}}.",
                  excerpt(YAML::Dump(node)), types.front()));
}

}  // namespace

std::vector<int> parse_layer_pattern(const std::string& text,
                                     const std::vector<std::string>& types) {
  const bool is_yaml = text.starts_with('[') || text.starts_with('{');
  return expand_pattern(
      is_yaml ? parse_document(text, {"model.layer_pattern", {}, true, false}) : YAML::Node(text),
      types);
}

}  // namespace stepcast
