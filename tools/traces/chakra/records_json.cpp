#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/plain_text.h"
#include "formats/json_text.h"
#include "tools/traces/chakra/records.h"

namespace stepcast::chakra {
namespace {

using Json = nlohmann::json;

/// In the order of NodeKind.
constexpr std::array<std::string_view, 7> kind_names{"",
                                                     "mem_load_node",
                                                     "mem_store_node",
                                                     "comp_node",
                                                     "comm_send_node",
                                                     "comm_recv_node",
                                                     "coll_comm_node"};

std::uint64_t whole(const Json& value, const char* key, double limit = 0x1p64) {
  const double number = value.is_number() ? value.get<double>() : -1;
  if (number < 0 || number >= limit || number != std::floor(number))
    throw InputError(fmt::format("its {} is not a whole number from 0 on.", key));
  return value.get<std::uint64_t>();
}

std::optional<std::int64_t> count_at(const Json& object, const char* key) {
  if (!object.contains(key)) return std::nullopt;
  return static_cast<std::int64_t>(whole(object[key], key, 0x1p63));
}

std::vector<std::uint64_t> ids_at(const Json& object, const char* key) {
  std::vector<std::uint64_t> ids;
  if (!object.contains(key)) return ids;
  if (!object[key].is_array()) throw InputError(fmt::format("its {} is not a list.", key));
  const std::string entry = fmt::format("entry in {}", key);
  for (const Json& id : object[key]) ids.push_back(whole(id, entry.c_str()));
  return ids;
}

void read_fields(const Json& object, Node& node) {
  const auto type = object.at("node_type").get<std::string>();
  const auto* const kind = std::ranges::find(kind_names, type);
  if (type.empty() || kind == kind_names.end())
    throw InputError(fmt::format("its node_type '{}' is unknown.", excerpt(type)));
  NodeWork& work = node.work;
  work.kind = static_cast<NodeKind>(kind - kind_names.begin());
  work.num_ops = count_at(object, "num_ops");
  work.tensor_size = count_at(object, "tensor_size");
  work.comm_size = count_at(object, "comm_size");
  work.comm_type = from_name<CommType>(object.value("comm_type", ""));
  node.data_deps = ids_at(object, "data_deps");
  node.ctrl_deps = ids_at(object, "ctrl_deps");
  node.group = count_at(object, "comm_group").value_or(0);
  node.names_group = object.contains("comm_group");
  node.tag = count_at(object, "comm_tag").value_or(0);
  node.peer = count_at(object, work.kind == NodeKind::receive ? "comm_src" : "comm_dst");
  node.own_rank = count_at(object, work.kind == NodeKind::receive ? "comm_dst" : "comm_src");
}

}  // namespace

Trace read_json_trace(const std::string& text, const std::string& source) {
  const Json document = parse_json(text, source);
  Trace trace;
  std::vector<Node>& nodes = trace.nodes;
  std::string place;
  try {
    if (document.contains("schema") && document.contains("pid"))
      throw InputError(
          "it is PyTorch's own host trace, which has no device times. Link it with the profiler's "
          "trace and convert it, with Chakra's chakra_trace_link and chakra_converter.");
    for (const Json& object : document.at("nodes")) {
      place = fmt::format("entry {} of nodes: ", nodes.size() + 1);
      Node& node = nodes.emplace_back(Node{whole(object.at("id"), "id"), object.value("name", "")});
      place = describe(node) + ": ";
      read_fields(object, node);
    }
    if (document.contains("checksum") && document["checksum"].is_string())
      trace.attributes.texts["checksum"] = document["checksum"];
  } catch (const Json::exception& error) {
    throw InputError(
        fmt::format("{}it is not a whole trace in STG's JSON: {}", place, json_cause(error)));
  } catch (const InputError& error) {
    throw InputError(place + error.what());
  }
  return trace;
}

std::string json_node(const Node& node) {
  const NodeWork& work = node.work;
  nlohmann::ordered_json object{{"id", node.id},
                                {"name", node.name},
                                {"node_type", kind_names.at(static_cast<std::size_t>(work.kind))},
                                {"y_tensor_size", node.result_size},
                                {"data_deps", node.data_deps},
                                {"ctrl_deps", node.ctrl_deps}};
  if (work.num_ops) object["num_ops"] = *work.num_ops;
  if (work.tensor_size) object["tensor_size"] = *work.tensor_size;
  if (work.comm_size) object["comm_size"] = *work.comm_size;
  if (work.comm_type) {
    object["comm_type"] = name_of(*work.comm_type);
    object["comm_group"] = node.group;
  }
  if (node.peer) {
    object["comm_tag"] = node.tag;
    object[work.kind == NodeKind::send ? "comm_dst" : "comm_src"] = *node.peer;
  }
  // A name may come from a sheet in another encoding.
  return object.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace stepcast::chakra
