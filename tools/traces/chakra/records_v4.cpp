#include <fmt/format.h>

#include <charconv>

#include "core/plain_text.h"
#include "schema_v4.pb.h"
#include "tools/traces/chakra/recording.h"
#include "tools/traces/chakra/records.h"

namespace stepcast::chakra {
namespace {

using Attribute = v4::Attribute;
using Attributes = google::protobuf::RepeatedPtrField<Attribute>;

constexpr std::string_view our_prefix = "stepcast.";

/// Writers disagree on an attribute's type, so any number is taken, and a decimal string.
std::optional<std::int64_t> integer_in(const Attribute& attribute) {
  switch (attribute.value_case()) {
    case Attribute::kInt32Val:
      return attribute.int32_val();
    case Attribute::kInt64Val:
      return attribute.int64_val();
    case Attribute::kUint32Val:
      return attribute.uint32_val();
    case Attribute::kUint64Val:
      return static_cast<std::int64_t>(attribute.uint64_val());
    case Attribute::kSint32Val:
      return attribute.sint32_val();
    case Attribute::kSint64Val:
      return attribute.sint64_val();
    case Attribute::kFixed32Val:
      return attribute.fixed32_val();
    case Attribute::kFixed64Val:
      return static_cast<std::int64_t>(attribute.fixed64_val());
    case Attribute::kSfixed32Val:
      return attribute.sfixed32_val();
    case Attribute::kSfixed64Val:
      return attribute.sfixed64_val();
    case Attribute::kBoolVal:
      return attribute.bool_val() ? 1 : 0;
    case Attribute::kStringVal:
      break;
    default:
      return std::nullopt;
  }
  const std::string& text = attribute.string_val();
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return text.empty() || (error == std::errc() && end == text.data() + text.size())
             ? std::optional(number)
             : std::nullopt;
}

std::int64_t count_in(const Attribute& attribute) {
  const std::optional<std::int64_t> number = integer_in(attribute);
  if (!number || *number < 0)
    throw InputError(
        fmt::format("its {} is not a whole number from 0 on.", excerpt(attribute.name())));
  return *number;
}

void read_own_attribute(const Attribute& attribute, StepcastAttributes& attributes) {
  const std::string name = attribute.name().substr(our_prefix.size());
  if (attribute.has_double_list()) {
    const auto& values = attribute.double_list().values();
    attributes.numbers[name].assign(values.begin(), values.end());
  } else {
    attributes.texts[name] = attribute.string_val();
  }
}

void read_communication(const Attribute& attribute, Node& node) {
  const std::string& name = attribute.name();
  if (name == "comm_size") {
    node.work.comm_size = count_in(attribute);
  } else if (name == "comm_type") {
    if (count_in(attribute) >= std::ssize(enum_names<CommType>))
      throw InputError(fmt::format("its comm_type is {}, which is unknown.", count_in(attribute)));
    node.work.comm_type = static_cast<CommType>(count_in(attribute));
  } else if (name == "pg_name" || (name == "comm_group" && node.group == 0)) {
    node.group = count_in(attribute);
    node.names_group = !attribute.has_string_val() || !attribute.string_val().empty();
  } else if (name == "comm_tag") {
    node.tag = integer_in(attribute).value_or(0);
  } else if (name == (node.work.kind == NodeKind::receive ? "comm_src" : "comm_dst")) {
    node.peer = count_in(attribute);
  } else if (name == "comm_src" || name == "comm_dst") {
    node.own_rank = count_in(attribute);
  } else if (name == "involved_dim") {
    if (!attribute.has_bool_list()) throw InputError("its involved_dim is not a list of booleans.");
    const auto& values = attribute.bool_list().values();
    node.involved_dims.assign(values.begin(), values.end());
  }
}

void read_attribute(const Attribute& attribute, Node& node, bool& is_recorded) {
  const std::string& name = attribute.name();
  if (name == "num_ops") {
    node.work.num_ops = count_in(attribute);
  } else if (name == "tensor_size") {
    node.work.tensor_size = count_in(attribute);
  } else if (name == "is_cpu_op") {
    node.work.on_cpu = count_in(attribute) != 0;
  } else if (name == "rf_id") {
    is_recorded = true;
  } else if (name.starts_with(our_prefix)) {
    read_own_attribute(attribute, node.work.attributes);
  } else if (node.work.kind >= NodeKind::send) {
    read_communication(attribute, node);
  }
}

/// Some converters leave a recording's annotations without a type. Elsewhere it is damage.
void read_untyped(NodeWork& work, bool is_recorded) {
  if (!is_recorded || work.num_ops || work.tensor_size)
    throw InputError("its type is 0, INVALID_NODE.");
  work.kind = NodeKind::compute;
  work.on_cpu = true;
}

template <class Message>
Message parsed(std::string_view record) {
  Message message;
  if (!message.ParseFromArray(record.data(), static_cast<int>(record.size())))
    throw InputError("it is not a message of Chakra v0.0.4.");
  return message;
}

Attribute& add(Attributes& attributes, const std::string& name) {
  Attribute& attribute = *attributes.Add();
  attribute.set_name(name);
  return attribute;
}

void add_attributes(Attributes& attributes, const StepcastAttributes& own) {
  for (const auto& [name, text] : own.texts)
    add(attributes, std::string(our_prefix) + name).set_string_val(text);
  for (const auto& [name, numbers] : own.numbers) {
    add(attributes, std::string(our_prefix) + name)
        .mutable_double_list()
        ->mutable_values()
        ->Add(numbers.begin(), numbers.end());
  }
}

}  // namespace

void read_v4_metadata(std::string_view record, Trace& trace) {
  const auto message = parsed<v4::GlobalMetadata>(record);
  trace.attributes = {};
  for (const Attribute& attribute : message.attr()) {
    if (attribute.name() == "pid") trace.is_recorded = true;
    if (attribute.name().starts_with(our_prefix)) read_own_attribute(attribute, trace.attributes);
  }
}

Node read_v4_node(std::string_view record, bool& is_recorded) {
  const auto message = parsed<v4::Node>(record);
  Node node{message.id(),
            message.name(),
            {},
            {message.data_deps().begin(), message.data_deps().end()},
            {message.ctrl_deps().begin(), message.ctrl_deps().end()}};
  try {
    if (!v4::NodeType_IsValid(message.type()))
      throw InputError(
          fmt::format("its type is {}, which is unknown.", static_cast<int>(message.type())));
    node.work.kind = static_cast<NodeKind>(std::max(0, message.type() - 1));
    node.work.duration_micros = static_cast<std::int64_t>(message.duration_micros());
    if (message.type() == v4::METADATA_NODE) node.definitions = message.inputs().values();
    for (const Attribute& attribute : message.attr()) read_attribute(attribute, node, is_recorded);
    if (message.type() == v4::INVALID_NODE) read_untyped(node.work, is_recorded);
    if (is_recorded && !node.work.on_cpu) {
      add_storages(message.inputs().values(), node.storages);
      add_storages(message.outputs().values(), node.storages);
    }
  } catch (const InputError& error) {
    throw InputError(describe(node) + ": " + error.what());
  }
  return node;
}

std::string v4_metadata(const StepcastAttributes& attributes) {
  v4::GlobalMetadata message;
  message.set_version("0.0.4");
  add(*message.mutable_attr(), "schema").set_string_val("stepcast");
  add_attributes(*message.mutable_attr(), attributes);
  return message.SerializeAsString();
}

// Chakra's older reader takes each attribute in one type only, and reads any other as 0.
std::string v4_work(const Node& node) {
  const NodeWork& work = node.work;
  v4::Node message;
  message.set_id(node.id);
  message.set_name(node.name);
  message.set_type(static_cast<v4::NodeType>(static_cast<int>(work.kind) + 1));
  message.mutable_data_deps()->Add(node.data_deps.begin(), node.data_deps.end());
  message.mutable_ctrl_deps()->Add(node.ctrl_deps.begin(), node.ctrl_deps.end());
  message.set_duration_micros(work.duration_micros);
  if (!node.definitions.empty()) message.mutable_inputs()->set_values(node.definitions);
  Attributes& attributes = *message.mutable_attr();
  add(attributes, "is_cpu_op").set_bool_val(work.on_cpu);
  if (work.num_ops) add(attributes, "num_ops").set_int64_val(*work.num_ops);
  if (work.tensor_size) add(attributes, "tensor_size").set_uint64_val(*work.tensor_size);
  if (work.comm_type) add(attributes, "comm_type").set_int64_val(static_cast<int>(*work.comm_type));
  if (work.comm_size) add(attributes, "comm_size").set_int64_val(*work.comm_size);
  // ASTRA-sim frees a tensor after the last node that has it as an input.
  for (const auto& [name, tensors] :
       {std::pair{"inputs", &node.freed}, {"outputs", &node.allocated}}) {
    v4::StringList& list = *add(attributes, name).mutable_string_list();
    for (const auto& [number, bytes] : *tensors) {
      list.add_values(std::to_string(number));
      list.add_values(std::to_string(bytes));
    }
  }
  return message.SerializeAsString();
}

std::string v4_address(const Node& node, Rank rank) {
  v4::Node message;
  Attributes& attributes = *message.mutable_attr();
  if (node.group != 0 || node.names_group)
    add(attributes, "pg_name").set_string_val(std::to_string(node.group));
  if (node.peer) {
    const bool sends = node.work.kind == NodeKind::send;
    add(attributes, sends ? "comm_src" : "comm_dst").set_int32_val(rank);
    add(attributes, sends ? "comm_dst" : "comm_src").set_int32_val(static_cast<int>(*node.peer));
    add(attributes, "comm_tag").set_int32_val(static_cast<int>(node.tag));
  }
  return message.SerializeAsString();
}

std::string v4_attributes(const Node& node) {
  v4::Node message;
  add_attributes(*message.mutable_attr(), node.work.attributes);
  return message.SerializeAsString();
}

}  // namespace stepcast::chakra
