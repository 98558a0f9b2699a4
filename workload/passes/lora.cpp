#include "workload/passes/lora.h"

#include <span>
#include <utility>

#include "workload/ops/add.h"
#include "workload/ops/einsum.h"

namespace stepcast {
namespace {

class LoraPass {
 public:
  LoraPass(Graph graph, const Training& training, bool packs)
      : training_(training), packs_(packs), g_(std::move(graph), training.precision) {
    g_.set_part(ModelPart::lora);
    g_.reuse_weights();
    rank_ = g_.dim("lora_rank", training.lora_rank);
    g_.graph().dims[rank_].weight_axis = "replicated";
  }

  Graph run() && {
    std::vector<Op> all = std::exchange(g_.graph().ops, {});
    for (const Op& op : all) last_pack_ = std::max(last_pack_, op.pack);
    for (auto first = all.begin(); first != all.end();) {
      const auto end = std::find_if(first + 1, all.end(), [&](const Op& op) {
        return first->pack == 0 || op.pack != first->pack;
      });
      const std::span<const Op> pack(first, end);
      g_.graph().ops.insert(g_.graph().ops.end(), first, end);
      if (is_target(*first)) adapt(pack);
      first = end;
    }
    return std::move(g_.graph());
  }

 private:
  [[nodiscard]] bool is_target(const Op& op) const {
    if (!op.has_tag("linear")) return false;
    const ModelPart part = g_.graph()[op.inputs[1]].part;
    if (part == ModelPart::mlp || part == ModelPart::experts)
      return contains(training_.lora_targets, LoraTarget::mlp);
    return part == ModelPart::mixer &&
           contains(training_.lora_targets,
                    op.name.starts_with("out") ? LoraTarget::out : LoraTarget::qkv);
  }

  /// A or B for the matrix `base`.
  Tensor factor(Tensor base, bool is_first) {
    const TensorInfo info = g_[base];
    const auto rows = info.dims.begin() + info.matrix.batch;
    const auto columns = rows + info.matrix.rows;
    Dims dims(info.dims.begin(), is_first ? columns : rows);
    dims.push_back(rank_);
    if (!is_first) dims.insert(dims.end(), columns, info.dims.end());
    const MatrixDims matrix{info.matrix.batch, is_first ? info.matrix.rows : std::uint8_t{1}};
    const Tensor made = g_.weight(info.name + (is_first ? ".lora_a" : ".lora_b"), dims, matrix);
    g_[made].of_experts = info.of_experts;
    return made;
  }

  Tensor narrowed(const Op& op) {
    const TensorInfo& base = g_[op.inputs[1]];
    Dims dims = g_.dims_of(op.outputs[0]);
    dims.resize(dims.size() - (base.dims.size() - base.matrix.batch - base.matrix.rows));
    dims.push_back(rank_);
    return ops::einsum(g_, op.name + ".lora_a", op.inputs[0], factor(op.inputs[1], true), dims);
  }

  /// The pack's operators are the graph's last. Their readers keep their tensors, which the sums
  /// now produce.
  void adapt(std::span<const Op> pack) {
    Graph& graph = g_.graph();
    const int end = length(graph.ops);
    const int first = end - length(pack);
    g_.set_inner_layer(pack.front().inner_layer);
    const int shared_pack = packs_ && pack.size() > 1 ? ++last_pack_ : 0;
    Tensors updates;
    Tensor narrow;
    for (const Op& op : pack) {
      if (!narrow || !packs_) narrow = narrowed(op);
      updates.push_back(ops::einsum(g_, op.name + ".lora_b", narrow, factor(op.inputs[1], false),
                                    g_.dims_of(op.outputs[0])));
      graph.ops.back().pack = shared_pack;
    }
    for (int member = 0; member < length(pack); ++member) {
      const Tensor sum = pack[member].outputs[0];
      const Tensor plain = ops::add(g_, pack[member].name + ".adapted", sum, updates[member]);
      graph[plain].name = pack[member].name + ".frozen";
      graph.ops[first + member].outputs[0] = graph.ops.back().inputs[0] = plain;
      graph.ops.back().outputs[0] = sum;
    }
    // An adapter is recomputed along with its matrix, but never quantized.
    for (const std::string_view tag : pack.front().tags) {
      if (tag != "linear") g_.tag_since(end, tag);
    }
  }

  const Training& training_;
  bool packs_;
  Builder g_;
  Dim rank_ = no_dim;
  int last_pack_ = 0;
};

}  // namespace

void add_lora(Graph& graph, const Training& training, bool packs) {
  graph = LoraPass(std::move(graph), training, packs).run();
}

}  // namespace stepcast
