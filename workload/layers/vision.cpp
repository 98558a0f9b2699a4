#include "workload/layers/vision.h"

#include <fmt/format.h>

#include "core/lists.h"
#include "workload/layers/strategy.h"
#include "workload/ops/activation.h"
#include "workload/ops/attention.h"
#include "workload/ops/einsum.h"
#include "workload/ops/embedding.h"
#include "workload/ops/pad_tokens.h"
#include "workload/ops/reshape.h"
#include "workload/ops/rope.h"

namespace stepcast {
namespace {

class TowerBuilder {
 public:
  TowerBuilder(LayerBuilder& g, const Training& training)
      : g_(g),
        tower_(g.model.vision),
        image_patches_(training.image_tokens * tower_.merged_patches),
        patch_(whole("patch", training.images * image_patches_)),
        token_(whole("image_token", training.images * training.image_tokens)),
        hidden_(whole("vision_hidden", tower_.hidden)) {}

  /// The images' tokens [batch, image_token, hidden].
  Tensor run() {
    const int first = length(g_.graph().ops);
    Tensor x = embed_patches();
    Tensor tokens;
    const auto merge = [&](const std::string& name, bool normalises_patches) {
      const Tensor merged = merger(name, x, normalises_patches);
      tokens = tokens ? ops::add(g_, name + ".sum", tokens, merged) : merged;
    };
    for (int layer = 0; layer < tower_.layers; ++layer) {
      x = block(layer, x);
      // These join the language model's first layers, which costs as much as joining its input.
      if (contains(tower_.deepstack_layers, layer)) merge(fmt::format("merger{}", layer), false);
    }
    merge("merger", true);
    // Neither a precision recipe nor LoRA applies to the tower.
    for (int op = first; op < length(g_.graph().ops); ++op)
      erase_all(g_.graph().ops[op].tags, "linear");
    return tokens;
  }

 private:
  Dim whole(const std::string& name, std::int64_t size) {
    return g_.dim(name, size, Split::replicated);
  }

  Tensor embed_patches() {
    g_.set_part(ModelPart::vision);
    const Tensor pixels =
        g_.data("pixels", {g_.batch, patch_, whole("pixel", tower_.patch_values)});
    g_[pixels].type = g_[g_.graph().parameters.front().weight].type;
    const Tensor x = g_.linear("vision.patches", pixels, {hidden_}, tower_.patch_bias);
    if (tower_.positions == 0) return x;
    const Tensor table =
        g_.weight("vision.places", {whole("vision_place", tower_.positions), hidden_});
    const Tensor positions = g_.data("vision.positions", {g_.batch, patch_});
    return ops::add(g_, "vision.placed", x, ops::embedding(g_, "vision.places", table, positions));
  }

  /// Every patch sees its whole image, or its window of that.
  Tensor attention(const std::string& prefix, Tensor x, bool is_windowed) {
    const Dim heads = g_.dim("vision_heads", tower_.heads, Split::tp);
    const Dims features{heads, whole("vision_head_dim", tower_.hidden / tower_.heads)};
    const Tensors qkv = g_.linears(
        x, {{prefix + "q", features}, {prefix + "k", features}, {prefix + "v", features}}, true);
    const Dim key = whole("vision_key", g_.size_of(patch_));
    const Tensor q = ops::rope(g_, qkv[0]);
    const Tensor k = ops::rename(g_, ops::rope(g_, qkv[1]), patch_, key);
    const Tensor v = ops::rename(g_, qkv[2], patch_, key);
    const ops::Mask mask{
        .chunk = is_windowed ? std::min(tower_.window, image_patches_) : image_patches_,
        .is_causal = false};
    const Tensor context =
        ops::flash_attention(g_, q, k, v, {mask, 1 / std::sqrt(g_.size_of(features[1]))});
    return g_.linear(prefix + "out", context, {hidden_}, true);
  }

  Tensor mlp(const std::string& prefix, Tensor x) {
    const Dim width = g_.dim("vision_ffn", tower_.ffn_hidden, Split::tp);
    std::vector<LayerBuilder::Projection> first{{prefix + "up", {width}}};
    if (tower_.gated_mlp) first.push_back({prefix + "gate", {width}});
    const Tensors wide = g_.linears(x, first, true);
    const Tensor active = tower_.gated_mlp
                              ? ops::multiply(g_, prefix + "gated", ops::silu(g_, wide[1]), wide[0])
                              : ops::gelu(g_, wide[0]);
    return g_.linear(prefix + "down", active, {hidden_}, true);
  }

  Tensor block(int layer, Tensor x) {
    const std::string prefix = fmt::format("vision{}.", layer);
    g_.set_part(ModelPart::vision);
    g_.set_inner_layer(layer + 1);
    const bool is_windowed = tower_.window > 0 && !contains(tower_.full_layers, layer);
    const Tensor mixed = attention(prefix, g_.norm(prefix + "norm1", x, tower_.norm), is_windowed);
    x = ops::add(g_, prefix + "attention.residual", x, mixed);
    const Tensor y = mlp(prefix, g_.norm(prefix + "norm2", x, tower_.norm));
    x = ops::add(g_, prefix + "mlp.residual", x, y);
    g_.set_inner_layer(0);
    return x;
  }

  /// An MLP on each group of patches. Its norm takes each patch, or else each group.
  Tensor merger(const std::string& name, Tensor x, bool normalises_patches) {
    g_.set_part(ModelPart::merger);
    const std::int64_t width = std::int64_t{tower_.hidden} * tower_.merged_patches;
    if (normalises_patches) x = g_.norm(name + ".norm", x, tower_.norm);
    x = ops::reshape(g_, x, {g_.batch, token_, whole("merged_patches", width)});
    if (!normalises_patches) x = g_.norm(name + ".norm", x, tower_.norm);
    const Tensor wide =
        g_.linear(name + ".up", x, {g_.dim("vision_merger", width, Split::tp)}, true);
    return g_.linear(name + ".down", ops::gelu(g_, wide), {g_.hidden}, true);
  }

  LayerBuilder& g_;
  const VisionTower& tower_;
  int image_patches_;
  Dim patch_;
  Dim token_;
  Dim hidden_;
};

}  // namespace

Tensor add_images(LayerBuilder& g, Tensor x, const Training& training) {
  const Tensor tokens = TowerBuilder(g, training).run();
  return ops::add(g, "with_images", x, ops::pad_tokens(g, "images", tokens, g.seq));
}

void fit_tower_to_layout(Graph& graph, const Layout& layout) {
  for (Dimension& dim : graph.dims) {
    if (dim.name.starts_with("vision_") && dim.size % layout.tp != 0)
      dim.weight_axis = name_of(Split::replicated);
  }
}

void place_tower(const Graph& graph, const Layout& layout, Strategy& strategy) {
  const auto tokens = std::ranges::find(graph.dims, "image_token", &Dimension::name);
  if (tokens == graph.dims.end()) return;
  std::vector<std::string> axes;
  if (tokens->size % layout.sp == 0) axes.emplace_back("sp");
  if (layout.sequence_parallel && tokens->size % (layout.sp * layout.tp) == 0)
    axes.emplace_back("tp");
  const AxesByDim split{{"batch", {"dp"}}, {"patch", axes}, {"image_token", axes}};
  for (Tensor tensor{0}; tensor.id < length(graph.tensors); ++tensor.id) {
    const TensorInfo& info = graph[tensor];
    if (info.role == Role::weight || info.dims.size() < 2) continue;
    const std::string& along = dim_name(graph, tensor, 1);
    const std::string& last = graph.dims[info.dims.back()].name;
    if ((along == "patch" || along == "image_token") &&
        (info.role == Role::data || last == "vision_hidden" || last == "hidden"))
      place_tensor(graph, tensor, split, strategy);
  }
}

VisionTower shrunken_tower(VisionTower tower, int original_tp, int tp) {
  if (tower.layers == 0) return tower;
  const auto small = [&](int size) { return size % original_tp == 0 ? tp : tp + 1; };
  tower.layers = std::min(tower.layers, 2);
  tower.heads = small(tower.heads);
  tower.hidden = 3 * tower.heads;
  tower.ffn_hidden = small(tower.ffn_hidden);
  tower.patch_values = 3;
  tower.merged_patches = std::min(tower.merged_patches, 2);
  tower.positions = std::min(tower.positions, 3);
  tower.window = std::min(tower.window, 2);
  tower.full_layers = {1};
  tower.deepstack_layers.assign(tower.deepstack_layers.empty() ? 0 : 1, 0);
  return tower;
}

}  // namespace stepcast
