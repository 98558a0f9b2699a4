#include "tools/frameworks/torchtitan/python_module.h"

#include <fmt/ranges.h>

#include "tools/frameworks/common/fields.h"

namespace stepcast::torchtitan {
namespace {

/// Python for the converters that quantise the model.
std::vector<std::string> titan_converters(const Scenario& scenario, const std::string& recipe) {
  const Job& job = scenario.job;
  const std::string compiled =
      fmt::format("model_compile_enabled={}", job.framework.compiles ? "True" : "False");
  const bool head = job.training.fp8_head;
  const char* kind = recipe == "rowwise" ? "Float8" : "MXFP8";
  const std::string layers =
      recipe == "rowwise"
          ? fmt::format(R"(filter_fqns=["router.gate"{}])", head ? "" : R"(, "lm_head")")
          : fmt::format(R"(fqns=["attention", "feed_forward", "shared_experts"{}])",
                        head ? R"(, "lm_head")" : "");
  std::vector<std::string> all{fmt::format("quantization.{}LinearConverter.Config({}, {})",
                                           recipe == "nvfp4" ? "NVFP4" : kind, layers, compiled)};
  if (!job.model.has_experts()) return all;
  if (recipe == "nvfp4")
    throw missing_flag_error(scenario.settings, "torchtitan", "training.precision");
  all.push_back(fmt::format("quantization.{}GroupedExpertsConverter.Config({}{})", kind, compiled,
                            recipe == "mxfp8" ? ", pad_multiple=128" : ""));
  return all;
}

}  // namespace

std::string backend_of(const Job& job) {
  const Dispatcher chosen = job.framework.experts.dispatcher;
  return job.layout.ep == 1 || chosen == Dispatcher::alltoall ? "standard"
                                                              : std::string(name_of(chosen));
}

void write_module(const Scenario& scenario, const Flavor& flavor, const ConfigFunction& start,
                  Emitted& out) {
  const Job& job = scenario.job;
  const std::string recipe = job.training.recipe ? job.training.recipe->name : "";
  std::string options;
  if (backend_of(job) != "standard")
    options += fmt::format(", moe_comm_backend=\"{}\"", backend_of(job));
  if (job.layout.sp > 1) options += ", attn_backend=\"flex\"";
  if (job.model.mtp_layers > 0) options += fmt::format(", num_mtp_layers={}", job.model.mtp_layers);
  if (!recipe.empty())
    options += fmt::format(", converters=[\n        {},\n    ]",
                           fmt::join(titan_converters(scenario, recipe), ",\n        "));
  out.script = fmt::format(
      "cat > {0}.py <<'EOF'\n"
      "from torchtitan.components import quantization\n"
      "from torchtitan.models import {1} as family\n"
      "from torchtitan.models.common import config_utils, token_dispatcher\n"
      "from torchtitan.models.{1} import config_registry\n\n\n"
      "def {2}():\n"
      "    config = config_registry.{2}()\n"
      "    config.model_spec = family.model_registry(\"{3}\"{4})\n"
      "    vocab = config_utils.decoder_vocab_size(config.model_spec)\n"
      "    {5}\n",
      emitted_module, flavor.model, start.name, flavor.name, options,
      job.model.mtp_layers > 0 ? "config.loss = family.mtp.MTPLoss.Config(global_vocab_size=vocab)"
                               : "config.loss.loss_fn.global_vocab_size = vocab");
  if (backend_of(job) == "hybridep" && job.framework.experts.sync_free) {
    out.script +=
        "    hybridep = token_dispatcher.HybridEPTokenDispatcher.Config\n"
        "    for _, dispatcher, _, _ in config.model_spec.model.traverse(hybridep):\n"
        "        dispatcher.non_blocking_capacity_factor = 1.0\n";
    out.caveats.emplace_back(
        "hybridep gets buffers for the worst routing, so that the host needn't wait. Their "
        "memory is not modelled.");
    out.keys_in_code.emplace_back("software.sync_free");
  }
  out.script += "    return config\nEOF\n";
  for (const auto& [name, value] : pairs_in(flavor.keys)) out.keys["model." + name] = value;
  if (job.model.mtp_layers > 0) out.keys["model.mtp_layers"] = std::to_string(job.model.mtp_layers);
  if (!recipe.empty()) {
    out.keys["training.precision"] = name_of(job.training.matmul_type());
    out.keys["training.precision_recipe.base"] = recipe;
  }
  out.keys_in_code.insert(out.keys_in_code.end(),
                          {"training.precision", "training.fp8_head", "software.dispatcher"});
}

}  // namespace stepcast::torchtitan
