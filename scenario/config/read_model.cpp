#include <fmt/format.h>

#include "scenario/config/checks.h"
#include "scenario/config/read_job.h"
#include "scenario/config/read_layers.h"

namespace stepcast {
namespace {

void set_family_defaults(Settings& settings) {
  const bool is_gpt = settings.choice<Family>("model.family") == Family::gpt;
  settings.set_default("model.norm", is_gpt ? "layernorm" : "rmsnorm");
  settings.set_default("model.positions", is_gpt ? "learned" : "rope");
  for (const char* key : {"model.biases", "model.tied_embeddings", "model.dropout"})
    settings.set_default(key, is_gpt ? "true" : "false");
}

int read_max_positions(Settings& settings, Positions positions) {
  const std::string key = "model.max_positions";
  const int seq_len = settings.count("training.seq_len");
  if (positions != Positions::learned) {
    forbid(settings, {key}, "learned positions");
    return seq_len;
  }
  settings.set_default(key, std::to_string(seq_len));
  if (settings.count(key) >= seq_len) return settings.count(key);
  throw settings.error({"training.seq_len", key},
                       fmt::format("training.seq_len is {}, but {} is only {}. Raise that too.",
                                   seq_len, key, settings.count(key)));
}

/// The router's keys are the whole model's, and cost nothing.
void read_router(Settings& settings, const Model& model) {
  if (settings.has("model.router.groups")) {
    settings.set_default("model.router.top_groups", settings.text("model.router.groups"));
  } else {
    forbid(settings, {"model.router.top_groups"}, "model.router.groups");
  }
  if (model.has_experts()) return;
  forbid(settings, {"parallel.expert_tp", "training.routing_skew", "training.capacity_factor"},
         "model.experts");
  for (const std::string& key : settings.names_under("model.router"))
    drop_unused_key(settings, "model.router." + key, "model.experts");
}

}  // namespace

Model read_model(Settings& settings) {
  set_family_defaults(settings);
  if (!settings.has("model.layer_pattern")) settings.require("model.layers");
  Model model{.hidden = settings.count("model.hidden"),
              .positions = settings.choice<Positions>("model.positions"),
              .tied_embeddings = settings.flag("model.tied_embeddings"),
              .norm = settings.choice<Norm>("model.norm"),
              .dropout = settings.flag("model.dropout"),
              .mtp_layers = settings.count("model.mtp_layers")};
  read_layers(settings, model);
  model.vocab = settings.count("model.vocab");
  model.max_positions = read_max_positions(settings, model.positions);
  read_router(settings, model);
  return model;
}

}  // namespace stepcast
