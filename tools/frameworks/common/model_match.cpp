#include "tools/frameworks/common/model_match.h"

#include "scenario/config/document.h"
#include "scenario/config/read_job.h"
#include "tools/frameworks/common/fields.h"
#include "workload/layers/layer.h"

namespace stepcast {

std::string_view first_difference(const LayerSpec& wanted, const LayerSpec& found) {
  if (wanted.mixer != found.mixer) return "mixer";
  if (wanted.mlp != found.mlp) return "mlp";
  const auto is_idle = [&](std::string_view key) {
    return key == "biases" || key == "router_linear_bias" ||
           (key == "ffn_hidden" && wanted.has("experts")) ||
           (key == "qk_norm_style" && !wanted.has("qk_norm")) ||
           (key == "separate_norms" && !wanted.has("parallel_block")) ||
           (key == "index_head_dim" && !wanted.has("index_heads")) ||
           (key == "v_head_dim" && wanted[key] == wanted["head_dim"] && !found.has(key));
  };
  // Other keys may only be lost along with this one.
  if (wanted["attention_chunk"] != found["attention_chunk"]) return "attention_chunk";
  for (const Key& key : layer_keys()) {
    if (wanted.number(key.name) != found.number(key.name) && !is_idle(key.name)) return key.name;
  }
  return {};
}

bool is_same_model(const Model& wanted, const Model& found) {
  const auto outline = [](const Model& model) {
    return std::tuple(model.layers, model.hidden, model.vocab, model.positions,
                      model.positions == Positions::learned ? model.max_positions : 0,
                      model.tied_embeddings, model.norm, model.dropout, model.mtp_layers,
                      model.mtp_shared, model.residual_streams, model.glu_clamp,
                      model.embedding_norm, model.logit_softcap, model.rope_fraction,
                      model.router_groups, model.router_top_groups);
  };
  if (outline(wanted) != outline(found)) return false;
  for (int layer = 0; layer < wanted.layers; ++layer) {
    if (!first_difference(wanted.specs[wanted.spec_index(layer)],
                          found.specs[found.spec_index(layer)])
             .empty())
      return false;
  }
  return wanted.mtp_layers == 0 ||
         first_difference(wanted.spec_of_mtp(), found.spec_of_mtp()).empty();
}

Model model_in(const std::string& source, Settings::Map keys) {
  keys["training.seq_len"] = {"1"};  // A table of positions takes its default size from it.
  Settings settings = resolve_settings(source, std::move(keys));
  return read_model(settings);
}

Model model_of_keys(std::string_view pairs) {
  Imported keys;
  for (const auto& [name, value] : pairs_in(pairs)) keys.set({"model." + name, value, {"a model"}});
  return model_in("", read_imported(keys));
}

}  // namespace stepcast
