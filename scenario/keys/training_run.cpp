#include "scenario/keys/sections.h"
#include "scenario/scenario.h"

namespace stepcast {

Keys training_run_keys() {
  using namespace key_type;
  using used_by::run_only;
  // clang-format off
  return {
    {"training.tokens", count("1", "1e18"), "", KeyLevel::everyday, run_only, "The number of tokens in the whole run, as in `15T`. With it, results have `days`."},
    {"training.checkpoint_time", period("0 s", "1 day"), "", run_only, "The time for which saving a checkpoint stops the training. The default is the size of the trained weights and their optimizer state, over `cluster.storage_bandwidth`."},
    {"training.restart_time", period("0 s", "30 days"), "10 min", run_only, "The time from a failure until training resumes from the last checkpoint."},
    {"training.checkpoint_interval", period("1 s", "100 years"), "", run_only, "The training time between two checkpoints. The default is the interval that makes the run shortest."},
    {"training.deadline", period("1 s", "100 years"), "", run_only, "Makes `compare` name the cheapest option that finishes within this time."},
    {"training.budget", count("1", "1e18"), "", run_only, "Makes `compare` name the fastest option that costs at most this much."},
    {"training.batch_tolerance", number("0", "0.5"), "0", Presence::hidden_default, run_only,
     "The share by which `search` and `compare` may [change `global_batch`](guides/search.md#the-batch), so that it suits the number of devices."},
    {"training.memory_margin", number("0", "0.99"), "0.05", member<&Scenario::memory_margin>,
     "The share of a device's memory that a layout must leave free for `search` and `compare` to choose it."},
  };
  // clang-format on
}

Keys purchase_keys() {
  using namespace key_type;
  using used_by::run_only;
  // clang-format off
  return {
    {"purchase.capital", count("1", "1e18"), "", KeyLevel::everyday, run_only, "What the hardware may cost to buy, as in `150M`. `compare` gives each entry without `devices` as many whole nodes or racks as this and `power` allow."},
    {"purchase.power", {Kind::power, "1 W", "1000 GW"}, "", KeyLevel::everyday, run_only, "What the cluster may draw, with its `power_overhead`, as in `5 MW`."},
    {"purchase.currency", text(), "USD", Presence::hidden_default, KeyLevel::everyday, run_only, "The currency of all prices. It only labels the results."},
  };
  // clang-format on
}

}  // namespace stepcast
