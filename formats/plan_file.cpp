#include "formats/plan_file.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <ostream>

#include "core/error.h"
#include "core/lists.h"
#include "core/plain_text.h"
#include "core/suggestion.h"
#include "core/text.h"
#include "formats/json_text.h"

namespace stepcast {
namespace {

using Json = nlohmann::json;

constexpr int plan_version = 1;
constexpr Bytes max_plan_size = 16_MiB;

/// A value in the file, with its path for messages.
class JsonField {
 public:
  JsonField(const Json& json, std::string path) : json_(json), path_(std::move(path)) {}

  /// It must be an object with just these members.
  void require_members(const std::vector<std::string>& names) const {
    for (const auto& [name, member] : members()) {
      if (contains(names, name)) continue;
      throw InputError(
          fmt::format("{} is unknown.{}", excerpt(member.path_), did_you_mean(name, names)));
    }
  }

  JsonField operator[](const std::string& name) const {
    if (!json_.contains(name)) throw InputError(path_of(name) + " is missing.");
    return {json_.at(name), path_of(name)};
  }

  [[nodiscard]] std::vector<std::pair<std::string, JsonField>> members() const {
    require(json_.is_object(), "an object");
    std::vector<std::pair<std::string, JsonField>> all;
    for (const auto& member : json_.items())
      all.emplace_back(member.key(), JsonField(member.value(), path_of(member.key())));
    return all;
  }

  [[nodiscard]] std::vector<JsonField> items() const {
    require(json_.is_array(), "a list");
    std::vector<JsonField> all;
    for (const Json& item : json_) all.emplace_back(item, fmt::format("{}[{}]", path_, all.size()));
    return all;
  }

  [[nodiscard]] std::string text() const {
    require(json_.is_string() || json_.is_number(), "text");
    return json_.is_string() ? trimmed(json_.get<std::string>()) : json_.dump();
  }

  [[nodiscard]] std::map<std::string, std::string> texts() const {
    std::map<std::string, std::string> all;
    for (const auto& [name, member] : members()) all[name] = member.text();
    return all;
  }

 private:
  [[nodiscard]] std::string path_of(const std::string& name) const {
    return path_.empty() || name.starts_with(path_ + ".") ? name : path_ + "." + name;
  }
  void require(bool holds, const char* kind) const {
    if (!holds) throw InputError(fmt::format("{} must be {}.", excerpt(path_), kind));
  }

  const Json& json_;
  std::string path_;
};

PlanFile read_members(const Json& json) {
  const JsonField root(json, "");
  if (!json.is_object() || !json.contains("format") || root["format"].text() != plan_format)
    throw InputError(
        "it is not a sharding plan. `stepcast shard CONFIG --output FILE` writes one.");
  if (const std::string version = root["version"].text();
      version != std::to_string(plan_version) && json["version"] != plan_version) {
    throw InputError(fmt::format("its version is {}, and this Stepcast reads version {}.",
                                 excerpt(version), plan_version));
  }
  root.require_members({"format", "version", "model", "graph_hash", "cluster", "layout", "axes",
                        "boundary", "blocks", "reshardings", "checksum"});
  PlanFile file{root["model"].text(),
                root["graph_hash"].text(),
                root["cluster"].texts(),
                root["layout"].texts(),
                {.boundary = root["boundary"].text()}};
  for (const JsonField& axis : root["axes"].items()) file.plan.axes.push_back(axis.text());
  for (const auto& [name, block] : root["blocks"].members()) {
    for (const JsonField& op : block.items()) {
      op.require_members({"operator", "strategy"});
      file.plan.blocks[name].push_back({op["operator"].text(), op["strategy"].text()});
    }
  }
  for (const JsonField& route : root["reshardings"].items()) {
    route.require_members({"tensor", "steps"});
    file.plan.routes.push_back({route["tensor"].text(), route["steps"].text()});
  }
  return file;
}

}  // namespace

void write_plan_file(std::ostream& out, const PlanFile& file) {
  const ShardingPlan& plan = file.plan;
  nlohmann::ordered_json json{{"format", plan_format},
                              {"version", plan_version},
                              {"model", file.model},
                              {"graph_hash", file.graph_hash},
                              {"cluster", file.cluster},
                              {"layout", file.layout},
                              {"axes", plan.axes},
                              {"boundary", plan.boundary},
                              {"blocks", nlohmann::ordered_json::object()},
                              {"reshardings", nlohmann::ordered_json::array()}};
  for (const auto& [name, ops] : plan.blocks) {
    for (const PlannedOp& op : ops)
      json["blocks"][name].push_back({{"operator", op.name}, {"strategy", op.strategy}});
  }
  for (const PlannedReshard& route : plan.routes)
    json["reshardings"].push_back({{"tensor", route.tensor}, {"steps", route.steps}});
  out << json.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

PlanFile read_plan_file(const std::filesystem::path& path) {
  const std::string text = read_text(path, max_plan_size);
  return at_location({path.string()},
                     [&] { return read_members(parse_json(text, path.string())); });
}

}  // namespace stepcast
