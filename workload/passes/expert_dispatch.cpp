#include "workload/passes/expert_dispatch.h"

#include <algorithm>

#include <ranges>
#include "workload/ops/collective.h"
#include "workload/ops/routing.h"

namespace stepcast {
namespace {

/// fp8 with a scale of 4 bytes for 128 values, against 16 bits.
constexpr double fp8_token_share = (1 + 4.0 / 128) / 2;

bool is_exchange(const Op& op) { return op.is_collective() && op.of_experts; }
bool is_of_shared_experts(const Op& op) { return op.has_tag("shared_experts"); }

/// Moves the `wanted` operators of a pass, from the index `first` on, to that index. Each takes
/// along what it reads, and stays unless all of that is `movable`.
template <class Wanted, class Movable>
void pull_up(Graph& graph, int first, Wanted wanted, Movable movable) {
  std::vector<Op>& ops = graph.ops;
  std::vector<int> ready;
  std::vector<bool> is_late(graph.tensors.size());
  for (int index = first;
       index < length(ops) && is_backward(ops[index].phase) == is_backward(ops[first].phase);
       ++index) {
    const Op& op = ops[index];
    if (movable(op) &&
        std::ranges::none_of(op.inputs, [&](Tensor x) -> bool { return is_late[x.id]; })) {
      ready.push_back(index);
    } else {
      for (const Tensor output : op.outputs) is_late[output.id] = true;
    }
  }
  std::vector<bool> is_needed(graph.tensors.size());
  std::vector<int> moved;
  for (const int index : ready | std::views::reverse) {
    const Op& op = ops[index];
    if (!wanted(op) &&
        std::ranges::none_of(op.outputs, [&](Tensor y) -> bool { return is_needed[y.id]; }))
      continue;
    for (const Tensor input : op.inputs) is_needed[input.id] = true;
    moved.push_back(index);
  }
  for (const int index : moved | std::views::reverse)
    std::rotate(ops.begin() + first++, ops.begin() + index, ops.begin() + index + 1);
}

class DispatchPass {
 public:
  DispatchPass(Graph& graph, const LayerSpec& spec, const Job& job)
      : graph_(graph), ops_(graph.ops), spec_(spec), job_(job), options_(job.framework.experts) {}

  void run() {
    for (Op& op : ops_) {
      if (is_exchange(op)) describe(op);
    }
    for (int index = 0; index + 1 < length(ops_); ++index) {
      // The gates travel along with their tokens.
      if (begins_run(index)) pull_up(graph_, index + 1, is_exchange, is_exchange);
    }
    if (options_.dispatcher == Dispatcher::alltoall && options_.matmul != ExpertMatmul::dense)
      add_sorts();
    for (int index = 0, previous = 0; index < length(ops_); ++index) {
      if (!begins_run(index)) continue;
      overlap(previous, index);
      previous = index = end_of_run(previous);
    }
  }

 private:
  [[nodiscard]] bool begins_run(int index) const {
    return is_exchange(ops_[index]) && (index == 0 || !is_exchange(ops_[index - 1]));
  }

  /// The end of the first run of exchanges from this index on.
  [[nodiscard]] int end_of_run(int index) const {
    const auto first = std::find_if(ops_.begin() + index, ops_.end(), is_exchange);
    return static_cast<int>(std::find_if_not(first, ops_.end(), is_exchange) - ops_.begin());
  }

  [[nodiscard]] bool moves_tokens(const Op& op) const {
    return graph_[op.inputs.front()].dims.size() == 4;
  }

  [[nodiscard]] bool is_over_ep(const Op& op) const {
    return op.movement.kind == CollectiveKind::all_to_all &&
           op.movement.axes == graph_.mesh.nontrivial_axes({"ep"});
  }

  void describe(Op& op) const {
    const Movement& movement = op.movement;
    ops::TokenExchange exchange{.to_experts = is_over_ep(op)
                                                  ? movement.cut == 1
                                                  : movement.kind == CollectiveKind::all_gather,
                                .kind = movement.kind};
    if (is_over_ep(op)) exchange.dispatch = token_dispatch(spec_, job_.model, options_);
    if (is_over_ep(op) && options_.dispatcher == Dispatcher::allgather) {
      // Every rank gets each token once, with its gates for all experts, and picks out its own.
      const Training& training = job_.training;
      const double tokens =
          1.0 * training.micro_batch * training.seq_len / (job_.layout.sp * job_.layout.tp);
      const std::vector<std::int64_t> shape = graph_.local_shape(op.inputs.front());
      exchange.kind =
          exchange.to_experts ? CollectiveKind::all_gather : CollectiveKind::reduce_scatter;
      exchange.scale = tokens * job_.layout.ep /
                       static_cast<double>(shape[0] * shape[1] * shape[2]) *
                       (moves_tokens(op) ? 1 : spec_["experts"]);
    }
    if (exchange.to_experts && moves_tokens(op) && options_.dispatch_precision == DataType::fp8 &&
        bits_of(graph_[op.inputs.front()].type.element) == 16)
      exchange.scale *= fp8_token_share;
    op.attributes = exchange;
    op.graph_part = GraphPart::moe;
  }

  /// With several experts on a rank, tokens arrive in the order of their senders.
  void add_sorts() {
    if (spec_["experts"] == job_.layout.ep) return;
    for (int index = length(ops_) - 1; index >= 0; --index) {
      if (!is_exchange(ops_[index]) || !is_over_ep(ops_[index]) || !moves_tokens(ops_[index]))
        continue;
      const bool follows = ops::exchange_of(ops_[index])->to_experts;
      Tensor& end = follows ? ops_[index].outputs.front() : ops_[index].inputs.front();
      const Tensor sorted = end;
      const Tensor by_rank = end = graph_.add_like(sorted, graph_[sorted].placement);
      graph_[by_rank].memory_share = graph_[sorted].memory_share;
      // It stands outside the run of exchanges, unless one of those makes or reads its tensor.
      const auto passes = [&](int other) {
        return is_exchange(ops_[other]) && ops_[other].inputs.front() != sorted &&
               ops_[other].outputs.front() != sorted;
      };
      int place = follows ? index + 1 : index;
      while (follows && place < length(ops_) && passes(place)) ++place;
      while (!follows && place > 0 && passes(place - 1)) --place;
      ops_.insert(ops_.begin() + place, {.kind = &ops::sort_op,
                                         .name = "sort " + graph_[sorted].name,
                                         .inputs = {follows ? by_rank : sorted},
                                         .outputs = {follows ? sorted : by_rank},
                                         .phase = ops_[index].phase,
                                         .graph_part = GraphPart::moe,
                                         .of_experts = true});
      index = std::min(index, place);
    }
  }

  /// Moves work beside the run of exchanges at `run`. The run before it ends at `previous`.
  void overlap(int previous, int run) {
    const int end = end_of_run(run);
    const bool to_experts = ops::exchange_of(ops_[run])->to_experts;
    const bool of_gradients = ops_[run].phase == Phase::input_gradient;
    const bool delays = of_gradients && !to_experts && options_.delays_weight_gradients;
    const bool shares = options_.overlaps_shared_experts && spec_.has("shared_expert_ffn_hidden") &&
                        (ops_[run].phase == Phase::forward || (of_gradients && to_experts));
    if (!delays && !shares) return;
    for (Op& op : std::span(ops_).subspan(run, end - run))
      std::any_cast<ops::TokenExchange&>(op.attributes).overlaps = true;

    if (delays) {
      std::stable_partition(ops_.begin() + previous, ops_.begin() + end,
                            [](const Op& op) { return op.phase != Phase::weight_gradient; });
    } else if (of_gradients) {
      start_before_shared_experts(previous, run);
    } else {
      // As in Megatron, their last matmul runs beside the combine, and the rest beside the
      // dispatch.
      pull_up(
          graph_, end,
          [&](const Op& op) {
            return is_of_shared_experts(op) && (!to_experts || op.name != "shared.down") &&
                   (op.is_matmul() || op.kind->is_activation || op.name == "shared.gated");
          },
          [](const Op& op) {
            return is_of_shared_experts(op) || (!op.movement.axes.empty() && !op.of_experts);
          });
    }
  }

  /// Backward reaches the shared experts first, so the tokens' gradients move ahead of them.
  void start_before_shared_experts(int previous, int run) {
    const auto first = std::find_if(ops_.begin() + previous, ops_.begin() + run, [](const Op& op) {
      return is_backward(op.phase) && is_of_shared_experts(op) &&
             (op.is_matmul() || op.phase == Phase::recompute);
    });
    if (first == ops_.begin() + run) return;
    pull_up(graph_, static_cast<int>(first - ops_.begin()), is_exchange, [](const Op& op) {
      return !is_of_shared_experts(op) && !(op.of_experts && op.is_matmul());
    });
  }

  Graph& graph_;
  std::vector<Op>& ops_;
  const LayerSpec& spec_;
  const Job& job_;
  const ExpertOptions& options_;
};

}  // namespace

TokenDispatch token_dispatch(const LayerSpec& spec, const Model& model,
                             const ExpertOptions& options) {
  if (!deduplicates(options.dispatcher)) return {};
  const ops::Routing routing = ops::routing_within(
      spec["experts"], {spec["top_k"], model.router_groups, model.router_top_groups});
  return {options.dispatcher, spec["experts"],    routing.top_k,
          routing.groups,     routing.top_groups, options.dispatch_multiprocessors};
}

void apply_dispatcher(Graph& graph, const LayerSpec& spec, const Job& job) {
  DispatchPass(graph, spec, job).run();
}

}  // namespace stepcast
