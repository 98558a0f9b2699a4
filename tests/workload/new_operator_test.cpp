// An operator that no source file knows, taken through gradients, sharding, cost and verification.

#include <gmock/gmock.h>

#include "support/random_job.h"
#include "workload/layers/layer.h"
#include "workload/ops/common.h"
#include "workload/plan/notation.h"
#include "workload/program/kernels.h"
#include "workload/program/module_blocks.h"
#include "workload/verify/verify.h"

namespace stepcast::test {
namespace {

// A projection of each token's prefix sum: y[b, s, h] = sum of x[b, t, f] w[f, h] over f and t <=
// s. So b and h are pass-through, f is a reduction, and the tokens need replication.

enum class ScanOperand : std::uint8_t { x, w, y };

/// The three operands' product, summed over everything, is linear in each. Its derivative by one of
/// them, from the other two as inputs, is y itself, or the gradient of x or w.
template <ScanOperand result>
Results scan_values(const Invocation& call) {
  constexpr int output = static_cast<int>(result);
  std::vector shards{call.input_shard(0), call.input_shard(1)};
  shards.insert(shards.begin() + output, call.output_shard());
  const std::vector<int>& positions = shards[0].indices[1];
  const int tokens = length(positions);
  const int features = shards[1].size(0);
  const int hidden = shards[1].size(1);
  Values sums(shards[output].elements());
  for (int row = 0; row < shards[0].size(0) * tokens; ++row) {
    for (int t = 0; t < tokens; ++t) {
      if (positions[t] > positions[row % tokens]) continue;
      for (int w = 0; w < features * hidden; ++w) {
        const std::array at{(row - row % tokens + t) * features + w / hidden, w,
                            row * hidden + w % hidden};
        sums[at[output]] +=
            call.input(0)[at[output == 0 ? 1 : 0]] * call.input(1)[at[output == 2 ? 1 : 2]];
      }
    }
  }
  return {sums};
}

/// An addition for each element of x, and a multiply-add for each of those and each h.
Kernel scan_kernel(const Graph& graph, const Op& op, Bytes traffic) {
  const auto flops =
      graph.local_elements(op.inputs[0]) * (1 + 2 * graph.local_size(op.inputs[1], 1));
  return Roofline{.flops = {static_cast<double>(flops)}, .traffic = traffic};
}

template <ScanOperand result>
constexpr Operator scan_grad_op(Pattern::opaque, ops::strided_kernel, ops::no_gradient,
                                scan_values<result>, {.is_deferrable = true});

void scan_gradient(Backward& b) {
  b.emit({b.in(0)}, scan_grad_op<ScanOperand::x>, {b.in(1), b.dy()});
  b.emit({b.in(1)}, scan_grad_op<ScanOperand::w>, {b.in(0), b.dy()});
}

constexpr Operator scan_op(Pattern::opaque, scan_kernel, scan_gradient, scan_values<ScanOperand::y>,
                           {.has_reduction = true});

Tensor scan(Builder& g, Tensor x, Tensor w) {
  return g.apply(scan_op, "scan", {x, w}, g.dims_of(x, g.last_dim(x), g.last_dim(w)),
                 {.need_replication = {g.dims_of(x)[1]}});
}

template <class... Parts>
constexpr bool defines_operator = std::is_constructible_v<Operator, Pattern, Parts...>;
using ScanKernel = decltype(&scan_kernel);
using ScanGradient = decltype(&scan_gradient);
using ScanValues = decltype(&scan_values<ScanOperand::y>);

static_assert(defines_operator<ScanKernel, ScanGradient, ScanValues>);
static_assert(!defines_operator<ScanKernel, ScanGradient>);
static_assert(!defines_operator<ScanGradient, ScanValues>);
static_assert(!defines_operator<std::nullptr_t, ScanGradient, ScanValues>);
static_assert(!defines_operator<ScanKernel, std::nullptr_t, ScanValues>);
static_assert(!defines_operator<ScanKernel, ScanGradient, std::nullptr_t>);

/// The operator alone in bf16, with its gradients, on two ranks.
Graph scan_graph(int batch, int tokens, int features, int hidden, bool trainable = true) {
  Builder g("scan", DataType::bf16);
  const Tensor x = g.input({g.dim("b", batch), g.dim("s", tokens), g.dim("f", features)});
  const Tensor y = scan(g, x, g.weight("w", {g.last_dim(x), g.dim("h", hidden)}));
  Graph graph = std::move(g).finish(y);
  graph.mesh = Mesh({{"tp", 2}});
  graph.parameters[0].trainable = trainable;
  add_gradients(graph, DataType::bf16);
  return graph;
}

std::vector<std::string> op_names(const Graph& graph) {
  std::vector<std::string> names;
  names.reserve(graph.ops.size());
  for (const Op& op : graph.ops) names.push_back(op.name);
  return names;
}

TEST(NewOperator, HasValuesAndGradients) {
  const Graph graph = scan_graph(1, 2, 2, 1);
  ASSERT_THAT(op_names(graph), testing::ElementsAre("scan", "scan.dgrad", "scan.wgrad"));
  EXPECT_EQ(graph.ops[2].phase, Phase::weight_gradient);
  const auto result = [&](int op, const Values& first, const Values& second) {
    return evaluate({graph, graph.ops[op], {}, {&first, &second}}).front();
  };
  // The prefix sums of x are (1, 2) and (4, 6). The suffix sums of dy are 3 and 2.
  const Values x{1, 2, 3, 4};
  const Values w{10, 100};
  const Values dy{1, 2};
  EXPECT_EQ(result(0, x, w), (Values{210, 640}));
  EXPECT_EQ(result(1, w, dy), (Values{30, 300, 20, 200}));
  EXPECT_EQ(result(2, x, dy), (Values{1 + 2 * 4, 2 + 2 * 6}));
}

TEST(NewOperator, AFrozenWeightGetsNoGradient) {
  const Graph graph = scan_graph(1, 2, 2, 1, false);
  EXPECT_THAT(op_names(graph), testing::ElementsAre("scan", "scan.dgrad"));
  EXPECT_FALSE(graph.parameters[0].gradient);
}

TEST(NewOperator, MayBeSplitAlongAllButItsTokens) {
  const Graph graph = scan_graph(4, 6, 8, 10);
  const Op& op = graph.ops[0];
  std::vector<std::string> names;
  for (const OpStrategy& strategy : strategies_of(graph, op))
    names.push_back(Notation(graph.mesh, {"tp"}).name(op.kind, strategy.operands(graph, op)));
  EXPECT_THAT(names, testing::UnorderedElementsAre("RRR = RRR, RR", "S0RR = S0RR, RR",
                                                   "RRR+P0 = RRS0, S0R", "RRS0 = RRR, RS0"));
}

TEST(NewOperator, GetsItsCollectivesAndCostsItsLocalShapes) {
  const Graph whole = scan_graph(4, 6, 8, 10);
  Strategy strategy{.mesh = whole.mesh};
  strategy.annotations.resize(whole.tensors.size());
  strategy.annotations[whole.input.id] = Placement{{{}, {}, {0}}};
  strategy.annotations[whole.parameters[0].weight.id] = Placement{{{0}, {}}};
  strategy.annotations[whole.output.id] = Placement{{{}, {0}, {}}};
  const Graph local = shard(whole, strategy);
  EXPECT_THAT(op_names(local),
              testing::UnorderedElementsAre("scan", "reduce_scatter scan", "all_gather scan.grad",
                                            "scan.dgrad", "scan.wgrad"));

  const Block forward = lower_module(local, {.stream_of = [](Phase) { return 0; },
                                             .slot_of = [](const AxisList&, int) { return 0; }})
                            .at(Phase::forward);
  ASSERT_EQ(forward.tasks.size(), 2U);
  // A rank holds x [4, 6, 4] and w [4, 10], and writes a partial y [4, 6, 10].
  const auto& kernel = std::get<Kernel>(forward.tasks[0].work);
  EXPECT_EQ(flops_of(kernel).count, 96 * 21);
  EXPECT_EQ(std::get<Roofline>(kernel).traffic, Bytes(2 * (96 + 40 + 240)));
  EXPECT_EQ(std::get<Communication>(forward.tasks[1].work).bytes, Bytes(2 * 240));
}

/// A model whose MLP is a linear layer and then the operator, with f split over tp and the tokens
/// over sp. `spoil` may change the operator once it has been added.
template <void (*spoil)(Op&)>
Verification verify_scan() {
  static const LayerKind kind{
      .name = "scan", .part = LayerPart::mlp, .forward = [](LayerBuilder& g, Tensor x) {
        const Dim features = g.dim("features", 4, Split::tp);
        const Tensor up = g.linear("up", x, {features}, false);
        const Tensor y = scan(g, up, g.weight("down", {features, g.hidden}));
        spoil(g.graph().ops.back());
        return y;
      }};
  Job job{model_of("family=llama layers=2 hidden=4 ffn_hidden=4 heads=2 vocab=8"),
          {8, 4},
          {.dp = 2, .tp = 2, .pp = 2, .sp = 2, .sequence_parallel = true, .zero = 1}};
  job.model.specs[0].mlp = &kind;
  return verify(job, 1);
}

void leave_as_is(Op& /*op*/) {}
void forget_rule(Op& op) { op.rule = pass_through; }
void double_gradient(Op& op) {
  static constexpr Operator wrong(
      Pattern::opaque, scan_kernel,
      [](Backward& b) {
        scan_gradient(b);
        scan_gradient(b);
      },
      scan_values<ScanOperand::y>);
  op.kind = &wrong;
}

TEST(NewOperator, IsVerifiedInAWholeTrainingStep) {
  const Verification result = verify_scan<leave_as_is>();
  EXPECT_TRUE(result.passed()) << result.max_error << " in " << result.worst;
}

TEST(NewOperator, VerificationCatchesAWrongShardingRuleOrGradient) {
  EXPECT_GT(verify_scan<forget_rule>().max_error, 1e-3);
  EXPECT_GT(verify_scan<double_gradient>().finite_difference_error, 1e-3);
}

}  // namespace
}  // namespace stepcast::test
