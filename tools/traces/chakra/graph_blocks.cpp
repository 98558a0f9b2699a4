#include "tools/traces/chakra/graph_blocks.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/lists.h"
#include "tools/traces/chakra/task_nodes.h"

namespace stepcast::chakra {
namespace {

/// The streams of a foreign trace. After these, each of a rank's groups has its own.
enum ForeignStream : std::uint8_t {
  cpu_stream = 1,
  receive_stream,
  transfer_stream,
  first_group_stream
};
constexpr int max_streams = 64;

CollectiveKind kind_of(CommType type) {
  switch (type) {
    case CommType::all_reduce:
    case CommType::barrier:
      return CollectiveKind::all_reduce;
    case CommType::all_gather:
      return CollectiveKind::all_gather;
    case CommType::reduce_scatter:
    case CommType::reduce_scatter_block:
      return CollectiveKind::reduce_scatter;
    case CommType::all_to_all:
      return CollectiveKind::all_to_all;
    case CommType::broadcast:
    case CommType::reduce:  // A broadcast backwards.
      return CollectiveKind::broadcast;
    default:
      throw InputError(fmt::format("its collective, {}, is not modelled.", name_of(type)));
  }
}

/// Unsigned fields that overflow arrive as negative numbers.
void check_sizes(const NodeWork& work) {
  constexpr std::int64_t max_micros = 1'000'000'000'000;
  constexpr std::int64_t max_bytes = std::int64_t{1} << 52;
  const auto check = [](std::int64_t value, std::int64_t most, const char* name) {
    if (value < 0 || value > most)
      throw InputError(fmt::format("its {} is {}, and the limit is {}.", name,
                                   static_cast<std::uint64_t>(value), most));
  };
  check(work.duration_micros, max_micros, "duration");
  check(work.num_ops.value_or(0), INT64_MAX, "num_ops");
  check(work.tensor_size.value_or(0), max_bytes, "tensor_size");
  check(work.comm_size.value_or(0), max_bytes, "comm_size");
}

/// Refuses a node whose sizes would be passed over, and so cost nothing.
void check_kind(const NodeWork& work, bool is_recorded) {
  const bool has_size = work.num_ops.value_or(0) > 0 || work.tensor_size.value_or(0) > 0;
  if (work.kind == NodeKind::marker && has_size)
    throw InputError("it is a metadata node, but has num_ops or a tensor_size.");
  if (!work.on_cpu || is_recorded) return;
  if (work.kind >= NodeKind::send)
    throw InputError("it communicates, but has is_cpu_op, as only a recording's launches may.");
  if (has_size && work.duration_micros == 0)
    throw InputError("it has is_cpu_op, and so takes its duration, but it has none.");
}

class GraphBlocks {
 public:
  GraphBlocks(const Trace& trace, const RankGraph& graph, const World& world,
              const ReplayRules& rules, Program& program, std::set<std::string>& warnings)
      : trace_(trace),
        graph_(graph),
        world_(world),
        rules_(rules),
        program_(program),
        remarks_(warnings) {}

  /// One block, whose streams run their lowest ready node first.
  std::vector<Step> unordered() {
    Block block;
    std::map<int, int> group_streams;
    for (int place = 0; place < length(graph_.nodes); ++place) {
      Task& task = block.tasks.emplace_back(task_at(place));
      task.after = graph_.parents[place];
      const NodeWork& work = graph_.nodes[place]->work;
      if (work.on_cpu) {
        task.stream = cpu_stream;
      } else if (work.kind == NodeKind::receive) {
        task.stream = receive_stream;
      } else if (work.kind == NodeKind::collective && !rules_.one_communication) {
        const int own =
            group_streams.try_emplace(graph_.slots[place], length(group_streams)).first->second;
        task.stream = first_group_stream + own;
      } else if (work.kind != NodeKind::compute && work.kind != NodeKind::marker) {
        task.stream = transfer_stream;
      }
    }
    number_collectives(block);
    using Role = Stream::Role;
    constexpr auto order = Stream::Order::lowest_ready_first;
    std::vector<Stream>& streams = program_.streams;
    if (streams.empty())
      streams = {{"compute", order},
                 {"cpu", order, Role::host},
                 {"receive", order, Role::link},
                 {"transfer", order, Role::link}};
    while (length(streams) < first_group_stream + length(group_streams))
      streams.push_back(
          {fmt::format("group {}", length(streams) - first_group_stream + 1), order, Role::link});
    begin_routine({"trace"});
    add_block(std::move(block));
    return steps_;
  }

  /// The blocks and routines that Stepcast wrote it from. A dependency on an earlier block is a
  /// wait.
  std::vector<Step> ordered() {
    if (program_.streams.empty()) {
      for (const std::string& name : split(trace_.attributes.text("streams"), ","))
        program_.streams.push_back({name});
    }
    if (length(program_.streams) > max_streams)
      throw InputError("its stepcast.streams names too many streams.");
    in_stream_.resize(program_.streams.size());
    for (int first = 0, end = 1; first < length(graph_.nodes); first = end++) {
      while (end < length(graph_.nodes) && !graph_.nodes[end]->work.attributes.has("opens_block"))
        ++end;
      add_ordered_block(first, end);
    }
    if (const std::vector<Wait> last = waits_in(trace_.attributes, "last_waits");
        !last.empty() && !steps_.empty())
      add_block({.waits = last});
    return steps_;
  }

 private:
  struct Placed {
    int stream = 0;
    int in_stream = 0;
    int in_block = 0;
  };

  void number_collectives(Block& block) const {
    for (const std::vector<int>& calls : graph_.calls) {
      for (int turn = 0; turn < length(calls); ++turn) {
        auto* call = std::get_if<Communication>(&block.tasks[calls[turn]].work);
        if (call != nullptr && call->kind != CollectiveKind::send) call->sequence_number = turn;
      }
    }
  }

  /// Pairs of a stream and its `max_pending`.
  [[nodiscard]] std::vector<Wait> waits_in(const StepcastAttributes& attributes,
                                           const std::string& name) const {
    if (!attributes.has(name)) return {};
    const std::vector<double>& numbers =
        attributes.list(name, length(attributes.numbers.at(name)) / 2 * 2, INT32_MAX);
    std::vector<Wait> waits;
    for (std::size_t at = 0; at < numbers.size(); at += 2) {
      if (numbers[at] >= length(program_.streams))
        throw InputError(fmt::format("its stepcast.{} names a stream that it lacks.", name));
      waits.push_back({static_cast<int>(numbers[at]), static_cast<int>(numbers[at + 1])});
    }
    return waits;
  }

  void begin_routine(Routine routine) {
    steps_.push_back({length(program_.routines)});
    program_.routines.push_back(std::move(routine));
  }

  void add_block(Block block) {
    program_.routines.back().calls.push_back({length(program_.blocks)});
    program_.blocks.push_back(std::move(block));
  }

  void add_ordered_block(int first, int end) {
    Block block;
    const std::vector<int> before = in_stream_;
    for (int place = first; place < end; ++place) {
      const Node& node = *graph_.nodes[place];
      if (node.work.kind == NodeKind::receive && node.work.attributes.has("ring") &&
          !placed_.empty()) {
        placed_.push_back(placed_.back());  // The send before it stands for the whole hop.
        continue;
      }
      Task task = task_at(place);
      for (const int parent : graph_.parents[place]) {
        if (parent >= place)
          throw InputError(describe(node) +
                           " depends on a later node, which an ordered trace can't. Replay it with "
                           "--compat astra-sim.");
        const Placed& other = placed_[parent];
        if (other.stream == task.stream) continue;
        if (parent >= first) {
          task.after.push_back(other.in_block);
        } else if (other.stream != main_stream) {
          block.waits.push_back({other.stream, before[other.stream] - other.in_stream - 1});
        }
      }
      placed_.push_back({task.stream, in_stream_[task.stream]++, length(block.tasks)});
      block.tasks.push_back(std::move(task));
    }
    const StepcastAttributes& host = graph_.nodes[first]->work.attributes;
    std::ranges::copy(waits_in(host, "waits"), std::back_inserter(block.waits));
    if (host.has("synchronises")) {
      begin_routine({.name = "wait for neighbours", .synchronises_host = true});
      add_block({.waits = block.waits});
    }
    if (steps_.empty() || host.has("synchronises") || host.has("passes"))
      begin_routine({.name = host.has("passes") ? "pass" : "step", .passes = host.whole("passes")});
    add_block(std::move(block));
  }

  Task task_at(int place) {
    const Node& node = *graph_.nodes[place];
    const StepcastAttributes& attributes = node.work.attributes;
    Task task{node.name};
    try {
      check_sizes(node.work);
      check_kind(node.work, trace_.is_recorded);
      if (graph_.slots[place] >= 0 && !rules_.recorded_all) {
        task.work = communication(node.work, graph_.slots[place]);
        if (world_.ranks == 1)
          remarks_.insert("there is only one rank, so its collectives take no time.");
        if (world_.is_cluster && node.work.kind == NodeKind::collective && node.group == 0 &&
            contains(node.involved_dims, false))
          remarks_.insert(fmt::format("involved_dim is taken to name the cluster's {}.",
                                      describe_dimensions(world_)));
      } else {
        task.work = kernel(node.work);
      }
      if (!world_.uses_attributes) return task;
      task.stream = attributes.whole("stream");
      if (task.stream >= length(program_.streams))
        throw InputError("its stepcast.stream is not among stepcast.streams.");
      read_launches(attributes, task);
      task.acquires = memory_in(attributes, "acquires");
      task.releases = memory_in(attributes, "releases");
    } catch (const InputError& error) {
      throw InputError(describe(node) + ": " + error.what());
    }
    return task;
  }

  [[nodiscard]] Communication communication(const NodeWork& work, int slot) const {
    const Endpoint& endpoint = graph_.endpoints[slot];
    Communication call{CollectiveKind::send, Bytes(work.comm_size.value_or(0)), slot};
    if (endpoint.kind != NodeKind::collective) {
      call.receives = work.kind == NodeKind::receive;
      call.eager = !world_.uses_attributes || work.attributes.has("eager");
      call.passive = call.receives && !world_.uses_attributes;
    } else {
      call.kind = work.comm_type ? kind_of(*work.comm_type) : CollectiveKind::send_recv;
      if (call.kind == CollectiveKind::all_to_all && world_.uses_attributes)
        call.dispatch = dispatch_in(work.attributes);
      if (call.kind == CollectiveKind::all_gather)
        call.bytes = call.bytes * length(world_.groups.at(endpoint.other));
    }
    return call;
  }

  Kernel kernel(const NodeWork& work) {
    const Duration recorded = 1_us * work.duration_micros;
    if (work.kind == NodeKind::marker) return Duration();
    if (work.on_cpu) return recorded;
    if (work.kind >= NodeKind::send && !rules_.recorded_all) {
      remarks_.insert(
          "one recorded rank is replayed alone, so its communication takes the recorded durations. "
          "To simulate that of a data-parallel job, add --set cluster.devices=N.");
      return recorded;
    }
    if (work.kind != NodeKind::compute && !rules_.recorded_all) {
      if (!work.tensor_size) throw InputError("it has no tensor_size.");
      if (rules_.remote_memory) return rules_.remote_memory(Bytes(*work.tensor_size));
      const double on_cpu =
          work.attributes.has("cpu_traffic") ? work.attributes.list("cpu_traffic", 1)[0] : 0;
      return HostCopy{Bytes(*work.tensor_size), Bytes(checked_round(on_cpu))};
    }
    if (rules_.recorded_compute || work.kind != NodeKind::compute) {
      if (recorded == Duration() && (work.num_ops || work.comm_size) && !trace_.is_recorded)
        remarks_.insert(
            "compute is costed by recorded durations, but nodes have none, and so TAKE NO TIME. "
            "Use --compute roofline, or set roofline-enabled and peak-perf.");
      return recorded;
    }
    return roofline(work);
  }

  Kernel roofline(const NodeWork& work) {
    // ASTRA-sim's system has one peak, whatever the type and the shape.
    if (const std::optional<Kernel> shape = world_.is_cluster ? kernel_in(work) : std::nullopt)
      return *shape;
    if (!work.num_ops) {
      if (work.duration_micros == 0 && work.tensor_size.value_or(0) > 0)
        throw InputError("it has a tensor_size, but neither num_ops nor a duration.");
      remarks_.insert(
          work.duration_micros > 0 || trace_.is_recorded
              ? "compute nodes without num_ops take their recorded durations, whatever the device."
              : "compute nodes with neither num_ops nor a duration TAKE NO TIME.");
      return 1_us * work.duration_micros;
    }
    if (world_.is_cluster)
      remarks_.insert("the traces give no data type, so their num_ops run at the rate of bf16.");
    return Roofline{
        {static_cast<double>(*work.num_ops)}, DataType::bf16, Bytes(work.tensor_size.value_or(0))};
  }

  const Trace& trace_;
  const RankGraph& graph_;
  const World& world_;
  const ReplayRules& rules_;
  Program& program_;
  std::set<std::string>& remarks_;
  std::vector<Step> steps_;
  /// For an ordered trace: by node, and by stream how many tasks it has so far.
  std::vector<Placed> placed_;
  std::vector<int> in_stream_;
};

}  // namespace

std::vector<Step> add_graph(const Trace& trace, const RankGraph& graph, const World& world,
                            const ReplayRules& rules, Program& program,
                            std::set<std::string>& warnings) {
  GraphBlocks blocks(trace, graph, world, rules, program, warnings);
  return world.uses_attributes ? blocks.ordered() : blocks.unordered();
}

}  // namespace stepcast::chakra
