#include "workload/sheets/stack.h"

#include <fmt/format.h>

#include <set>

#include "workload/sheets/link_specs.h"

namespace stepcast {
namespace {

using End = SheetModule::End;

/// Either may lack a row, if its gradients are derived.
void check_handover(const End& made, const End& taken) {
  if (made.row == nullptr || taken.row == nullptr || made.layout.same_sizes(taken.layout)) return;
  throw made.row->error(fmt::format("it is {}, but it is handed to row {} ({}), which is {}.",
                                    made.layout.sizes_text(), taken.row->id,
                                    taken.row->where.text(), taken.layout.sizes_text()));
}

void check_ends(const SheetModule& module, const SheetModule& next) {
  check_handover(module.output, next.input);
  check_handover(next.input_gradient, next.input);
  check_handover(module.output, module.output_gradient);
  const End& taken = module.output_gradient;
  if (taken.row != nullptr && !module.graph.output_gradient)
    throw taken.row->error("the next module feeds this row, so it must be a T row.");
}

bool computes_forward(const Op& op) {
  return op.phase == Phase::forward && (op.is_matmul() || op.flops_per_element > 0);
}

void require_work(const SheetModule& module) {
  if (std::ranges::none_of(module.graph.ops, computes_forward))
    throw module.output.row->error("no row up to this result computes anything.");
}

void warn_of_linear_attention(const Job& job, std::vector<std::string>& warnings) {
  const SheetSet& set = *job.model.sheets;
  if (!set.has(sheet_names::fused_kernel)) return;
  const Symbols symbols = symbols_of(job);
  Symbols longer = symbols;
  longer.at("Seq").numerator *= 2;
  for (const SheetRow& row : set.sheets.at(sheet_names::fused_kernel).rows) {
    if (row.id != "qkv" || row.op != RowOp::custom) continue;
    const Extent twice = interpret(row, symbols).cost * Extent{"2", 2};
    if (!twice.same_size(interpret(row, longer).cost)) return;
    warnings.emplace_back(
        row.error("its cost is linear in Seq, and attention's is quadratic. It is used as written.")
            .what());
  }
}

void warn_of_idle_axes(const Job& job, const SheetModule& layer,
                       std::vector<std::string>& warnings) {
  const Layout& layout = job.layout;
  const std::array degrees{layout.dp / layout.ep, layout.sp, layout.tp, layout.ep};
  for (int axis = 0; axis < length(degrees); ++axis) {
    if (degrees.at(axis) == 1 || layer.uses.at(axis)) continue;
    warnings.push_back(fmt::format(
        "no shape of the layer is divided by {}, so its {} ranks repeat each other's work.",
        sheet_axes.at(axis), degrees.at(axis)));
  }
}

/// STG's sheets split the batch over dp alone, and only the experts' part over ep.
void warn_of_repeated_attention(const Job& job, const SheetModule& layer,
                                std::vector<std::string>& warnings) {
  constexpr int ep_axis = 3;
  if (job.layout.ep == 1 || !layer.uses.at(ep_axis)) return;
  const AxisList ep = job.layout.mesh().nontrivial_axes({"ep"});
  const bool repeats = std::ranges::any_of(layer.graph.ops, [&](const Op& op) {
    return op.name.starts_with("mha.") && computes_forward(op) &&
           std::ranges::none_of(op.stated, [&](const RequiredPlacement& each) {
             return each.placement.splits_on_any(ep);
           });
  });
  if (!repeats) return;
  warnings.push_back(fmt::format(
      "attention's shapes are not divided by ep, so each of {0} ep ranks repeats the attention of "
      "its whole group, which is {0} times its own share. So it is with any other sheet without "
      "ep, such as STG's embedding.",
      job.layout.ep));
}

class StackBuilder {
 public:
  StackBuilder(const Job& job, DataType gradient_type)
      : job_(job),
        stack_{Modules(job)},
        embedding_(build_module(embedding_links(job), ModulePlace::first, job, gradient_type,
                                stack_.warnings)),
        layer_(build_module(layer_links(job), ModulePlace::middle, job, gradient_type,
                            stack_.warnings)),
        head_(build_module(head_links(job), ModulePlace::last, job, gradient_type,
                           stack_.warnings)) {}

  SheetStack run() && {
    for (const SheetModule* module : {&embedding_, &layer_, &head_}) {
      require_work(*module);
      stack_.shards_weights = stack_.shards_weights || module->shards_weights;
    }
    check_ends(embedding_, layer_);
    check_ends(layer_, layer_);
    check_ends(layer_, head_);
    add(stack_.modules.embedding(), embedding_);
    add(stack_.modules.base_at(1), layer_);
    add(stack_.modules.head(), head_);
    const AxisList tp = job_.layout.mesh().nontrivial_axes({"tp"});
    stack_.splits_boundary = boundary().splits_on_any(tp) || gradient_boundary().splits_on_any(tp);
    stack_.decodes = job_.training.forward_only && !layer_.input.layout.mentions("Seq");

    warn_of_linear_attention(job_, stack_.warnings);
    warn_of_idle_axes(job_, layer_, stack_.warnings);
    warn_of_repeated_attention(job_, layer_, stack_.warnings);
    // A sheet that is linked twice gives each of its warnings twice.
    std::set<std::string> seen;
    std::erase_if(stack_.warnings,
                  [&](const std::string& text) { return !seen.insert(text).second; });
    return std::move(stack_);
  }

 private:
  /// How activations travel between modules.
  [[nodiscard]] const Placement& boundary() const { return layer_.input.placement; }
  [[nodiscard]] const Placement& gradient_boundary() const {
    return layer_.output_gradient.row != nullptr ? layer_.output_gradient.placement : boundary();
  }

  void add(ModuleId id, const SheetModule& module) {
    const Graph& graph = stack_.modules[id] = module.graph;
    stack_.recomputed[id] = module.recomputed;
    const End& gradient = module.input_gradient;
    stack_.handovers[id] = {module.output.placement,
                            gradient.row != nullptr ? gradient.placement : gradient_boundary()};
    Strategy& strategy = stack_.strategies[id] = module.strategy;
    if (graph.input) {
      strategy.annotations[graph.input.id] = boundary();
      strategy.input_gradient_annotation = gradient_boundary();
    }
    if (graph.output) {
      strategy.annotations[graph.output.id] = boundary();
      strategy.output_gradient_annotation = gradient_boundary();
    }
  }

  const Job& job_;
  SheetStack stack_;
  SheetModule embedding_;
  SheetModule layer_;
  SheetModule head_;
};

}  // namespace

SheetStack build_sheet_stack(const Job& job, DataType weight_gradient_type) {
  if (!job.layout.plan) return StackBuilder(job, weight_gradient_type).run();
  Job whole = job;
  whole.training.micro_batch *= job.layout.dp;
  whole.layout = {.plan = job.layout.plan};
  return StackBuilder(whole, weight_gradient_type).run();
}

Graph build_standalone_sheet(const Sheet& sheet, const Job& job,
                             std::vector<std::string>& warnings) {
  const LinkSpec spec{"sheet", {{"", &sheet, symbols_of(job)}}};
  const SheetModule module =
      build_module(spec, ModulePlace::standalone, job, job.training.precision, warnings);
  return shard(module.graph, module.strategy);
}

}  // namespace stepcast
