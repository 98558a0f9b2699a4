#include <fmt/format.h>

#include <algorithm>

#include "schema_v1.pb.h"
#include "tools/traces/chakra/records.h"

namespace stepcast::chakra {
namespace {

/// Numbered from 1.
constexpr std::array comm_types{CommType::all_reduce, CommType::all_to_all, CommType::all_gather,
                                CommType::reduce_scatter};

}  // namespace

Node read_v1_node(std::string_view record) {
  v1::Node message;
  if (!message.ParsePartialFromArray(record.data(), static_cast<int>(record.size())) ||
      !message.IsInitialized())
    throw InputError("it is not a message of Chakra v0.0.1.");
  Node node{message.id(), message.name(), {}, {message.parent().begin(), message.parent().end()}};
  if (message.node_type() < 1 || message.node_type() > static_cast<int>(NodeKind::collective) ||
      message.comm_type() < 0 || message.comm_type() > length(comm_types)) {
    throw InputError(fmt::format("{}: its node_type {} or its comm_type {} is unknown.",
                                 describe(node), message.node_type(), message.comm_type()));
  }
  NodeWork& work = node.work;
  work.kind = static_cast<NodeKind>(message.node_type());
  work.duration_micros = static_cast<std::int64_t>(message.simulated_run_time());
  if (message.has_num_ops()) work.num_ops = message.num_ops();
  if (message.has_tensor_size()) work.tensor_size = message.tensor_size();
  if (message.has_comm_size()) work.comm_size = message.comm_size();
  if (message.comm_type() > 0) work.comm_type = comm_types.at(message.comm_type() - 1);
  if (work.kind == NodeKind::send && message.has_comm_dst()) node.peer = message.comm_dst();
  if (work.kind == NodeKind::receive && message.has_comm_src()) node.peer = message.comm_src();
  if (work.kind == NodeKind::send && message.has_comm_src()) node.own_rank = message.comm_src();
  if (work.kind == NodeKind::receive && message.has_comm_dst()) node.own_rank = message.comm_dst();
  node.tag = message.comm_tag();
  node.group = message.communicator_id();
  node.names_group = message.has_communicator_id();
  node.involved_dims.assign(message.involved_dim().begin(), message.involved_dim().end());
  return node;
}

std::string v1_node(const Node& node, Rank rank) {
  const NodeWork& work = node.work;
  v1::Node message;
  message.set_id(node.id);
  message.set_name(node.name);
  message.set_node_type(static_cast<int>(work.kind));
  message.mutable_parent()->Add(node.data_deps.begin(), node.data_deps.end());
  if (work.duration_micros > 0) message.set_simulated_run_time(work.duration_micros);
  if (work.num_ops) message.set_num_ops(*work.num_ops);
  if (work.tensor_size) message.set_tensor_size(*work.tensor_size);
  if (work.comm_size) message.set_comm_size(*work.comm_size);
  if (work.comm_type) {
    message.set_comm_type(
        static_cast<int>(std::ranges::find(comm_types, *work.comm_type) - comm_types.begin()) + 1);
    message.set_communicator_id(node.group);
    for (int dimension = 0; dimension < 3; ++dimension)
      message.add_involved_dim(true);  // As STG does.
  }
  if (node.peer) {
    const bool sends = work.kind == NodeKind::send;
    message.set_comm_src(sends ? rank : *node.peer);
    message.set_comm_dst(sends ? *node.peer : rank);
    message.set_comm_tag(node.tag);
  }
  return message.SerializeAsString();
}

}  // namespace stepcast::chakra
