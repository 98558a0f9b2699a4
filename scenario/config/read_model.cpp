#include <fmt/format.h>

#include "core/lists.h"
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

void forbid_expert_keys(const Settings& settings) {
  forbid(settings, {"parallel.expert_tp", "training.routing_skew", "training.capacity_factor"},
         "model.experts");
  if (settings.is("training.expert_load", "natural"))
    forbid(settings, {"training.expert_load"}, "model.experts");
}

/// The router's keys are the whole model's.
void read_router(Settings& settings, Model& model) {
  if (settings.has("model.router.groups")) {
    settings.set_default("model.router.top_groups", settings.text("model.router.groups"));
    model.router_top_groups = settings.count("model.router.top_groups");
  } else {
    forbid(settings, {"model.router.top_groups"}, "model.router.groups");
  }
  if (model.has_experts()) return;
  forbid_expert_keys(settings);
  for (const std::string& key : settings.names_under("model.router"))
    drop_unused_key(settings, "model.router." + key, "model.experts");
}

std::vector<int> read_tower_layers(const Settings& settings, const std::string& key, int layers) {
  std::vector<int> listed;
  if (!settings.has(key)) return listed;
  for (const std::string& item : split(settings.text(key), ", ")) {
    listed.push_back(at_location(settings.at(key).where, [&] {
      return checked_count("an item of " + key, item, 0, layers - 1);
    }));
  }
  sort_unique(listed);
  return listed;
}

VisionTower read_tower(const Settings& settings) {
  if (settings.names_under("model.vision").empty()) return {};
  for (const char* key : {"layers", "hidden", "ffn_hidden", "heads"})
    settings.require(std::string("model.vision.") + key);
  require_divisor(settings, "model.vision.heads", "model.vision.hidden");
  auto tower = settings.read<VisionTower>();
  if (tower.window == 0) forbid(settings, {"model.vision.full_layers"}, "model.vision.window");
  tower.full_layers = read_tower_layers(settings, "model.vision.full_layers", tower.layers);
  tower.deepstack_layers =
      read_tower_layers(settings, "model.vision.deepstack_layers", tower.layers);
  return tower;
}

}  // namespace

Model read_model(Settings& settings) {
  if (const Model* known = settings.known_model()) {
    if (!known->has_experts()) forbid_expert_keys(settings);
    return *known;
  }
  set_family_defaults(settings);
  if (!settings.has("model.layer_pattern")) settings.require("model.layers");
  Model model = settings.read(Model{.hidden = settings.count("model.hidden"),
                                    .positions = settings.choice<Positions>("model.positions"),
                                    .tied_embeddings = settings.flag("model.tied_embeddings"),
                                    .norm = settings.choice<Norm>("model.norm"),
                                    .dropout = settings.flag("model.dropout"),
                                    .mtp_layers = settings.count("model.mtp_layers"),
                                    .vision = read_tower(settings)});
  read_layers(settings, model);
  model.vocab = settings.count("model.vocab");
  model.max_positions = read_max_positions(settings, model.positions);
  read_router(settings, model);
  return model;
}

void remember_model(Settings& settings) {
  auto model = std::make_shared<const Model>(read_model(settings));
  settings = Settings(settings.source(), settings.values());
  settings.set_known_model(std::move(model));
}

}  // namespace stepcast
