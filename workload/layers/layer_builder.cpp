#include "workload/layers/layer_builder.h"

#include "workload/ops/add.h"
#include "workload/ops/einsum.h"
#include "workload/ops/norm.h"

namespace stepcast {

LayerBuilder::LayerBuilder(std::string name, const Model& of_model, const LayerSpec& of_layer,
                           const Training& training, const Framework& of_framework)
    : Builder(std::move(name), training.precision),
      model(of_model),
      spec(of_layer),
      framework(of_framework),
      documents(training.documents),
      batch(dim("batch", training.micro_batch, Split::replicated, Dimension::Meaning::sample)),
      seq(dim("seq", training.seq_len, Split::replicated, Dimension::Meaning::token)),
      hidden(dim("hidden", model.hidden, Split::replicated)) {}

Dim LayerBuilder::dim(const std::string& name, std::int64_t size, Split split,
                      Dimension::Meaning meaning) {
  const Dim made = Builder::dim(name, size, meaning);
  if (graph().dims[made].size != size)
    throw std::logic_error("a layer has two dimensions that are named " + name);
  graph().dims[made].weight_axis = name_of(split);
  return made;
}

Tensors LayerBuilder::linears(Tensor x, const std::vector<Projection>& projections, bool bias) {
  const Dims before = dims_of(x);
  const bool of_experts =
      length(before) > 2 && graph().dims[before[2]].meaning == Dimension::Meaning::expert_slot;
  const auto kept_end = before.begin() + (of_experts ? 3 : 2);
  const auto joined = [](Dims dims, const Dims& more) {
    dims.insert(dims.end(), more.begin(), more.end());
    return dims;
  };
  const auto new_weight = [&](const std::string& name, const Dims& dims, MatrixDims matrix = {}) {
    return weight(name, of_experts ? joined({before[1]}, dims) : dims, matrix);
  };
  const MatrixDims shape{static_cast<std::uint8_t>(of_experts ? 1 : 0),
                         static_cast<std::uint8_t>(before.end() - kept_end)};

  const int pack = projections.size() > 1 ? new_pack() : 0;
  Tensors results;
  for (const auto& [name, features] : projections) {
    const Tensor matrix =
        new_weight(name + ".weight", joined({kept_end, before.end()}, features), shape);
    results.push_back(
        ops::einsum(*this, name, x, matrix, joined({before.begin(), kept_end}, features)));
    graph().ops.back().tags.emplace_back("linear");
    graph().ops.back().pack = pack;
  }
  for (int i = 0; bias && i < length(results); ++i) {
    const auto& [name, features] = projections[i];
    results[i] =
        ops::add(*this, name + ".biased", results[i], new_weight(name + ".bias", features));
  }
  return results;
}

Tensor LayerBuilder::linear(const std::string& name, Tensor x, const Dims& features, bool bias) {
  return linears(x, {{name, features}}, bias).front();
}

Tensor LayerBuilder::latent(const std::string& name, Tensor x, int width) {
  return norm(name + "_norm", linear(name, x, {dim(name, width, Split::replicated)}, false));
}

Tensor LayerBuilder::norm(const std::string& name, Tensor x, std::optional<Norm> kind) {
  const Dims row{dims_of(x).back()};
  const Tensor gain = weight(name + ".gain", row);
  if (kind.value_or(static_cast<Norm>(spec["norm"])) == Norm::rms_norm)
    return ops::rms_norm(*this, name, x, gain);
  const Tensor y = ops::layer_norm(*this, name, x, gain);
  return ops::add(*this, name + ".biased", y, weight(name + ".bias", row));
}

}  // namespace stepcast
