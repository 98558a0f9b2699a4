#include "workload/sheets/plans.h"

#include <fmt/format.h>

namespace stepcast {
namespace {

namespace names = sheet_names;

class Planner {
 public:
  Planner(const Job& job, std::string name)
      : job_(job), set_(*job.model.sheets), symbols_(symbols_of(job)), plan_{std::move(name)} {}

  ModulePlan embedding() && {
    add("embedding.", names::embedding).symbols["Dout"] = symbols_.at("Dmodel");
    return finish("embedding.x", "embedding.y", "embedding.dy", "");
  }

  ModulePlan head() && {
    const char* sheet = set_.has(names::head) ? names::head : names::embedding;
    add("head.", sheet).symbols["Din"] = symbols_.at("Dmodel");
    if (!set_.has(names::loss)) {
      plan_.gradient_links = {{{"head.y"}, "head.dy"}};
      return finish("head.x", "head.y", "head.dy", "head.dx");
    }
    const bool names_loss = add("loss.", names::loss).sheet->find("loss") >= 0;
    plan_.links = {{{"head.y"}, "loss.y"}};
    plan_.gradient_links = {{{"loss.dy"}, "head.dy"}};
    const bool has_gradient = set_.sheets.at(names::loss).find("dy") >= 0;
    return finish("head.x", names_loss || !has_gradient ? "loss.loss" : "loss.y", "loss.dy",
                  "head.dx");
  }

  ModulePlan layer() && {
    if (set_.has(names::layer)) {
      add("", names::layer);
      return finish("x", "y", "dy", "dx");
    }
    if (set_.has(names::attention)) {
      add("mha.", names::attention);
      add("ffn.", names::mlp);
      pair({"mha.norm", "ffn.x0"}, {"ffn.dx0", "mha.d_norm"});
      return finish("mha.x", "ffn.norm", "ffn.dnorm", "mha.d_x");
    }
    branch("input_norm.", "mha_res.", [&] { return attention(); });
    branch("post_attn_norm.", "ffn_res.",
           [&] { return job_.model.has_experts() ? mixture() : mlp("ffn."); });
    pair({"mha_res.y", "post_attn_norm.x"}, {"post_attn_norm.dx", "mha_res.dy"});
    return finish("input_norm.x", "ffn_res.y", "ffn_res.dy", "input_norm.dx");
  }

 private:
  struct Ends {
    std::string x, y, dy, dx;
  };
  using FromTo = std::pair<std::string, std::string>;

  ModulePlan::Part& add(const std::string& prefix, const char* sheet) {
    plan_.parts.push_back({prefix, &set_.sheets.at(sheet), symbols_});
    return plan_.parts.back();
  }

  /// A link, and the one that takes its gradient back.
  void pair(const FromTo& forward, const FromTo& backward) {
    plan_.links.push_back({{forward.first}, forward.second});
    plan_.gradient_links.push_back({{backward.first}, backward.second});
  }

  ModulePlan finish(const char* x, const char* y, const char* dy, const char* dx) {
    plan_.input = x;
    plan_.output = y;
    plan_.output_gradient = dy;
    plan_.input_gradient = dx;
    return std::move(plan_);
  }

  /// x + body(norm(x)).
  template <class Body>
  void branch(const std::string& norm, const std::string& sum, Body add_body) {
    add(norm, names::norm);
    const Ends body = add_body();
    add(sum, names::residual);
    plan_.links.push_back({{norm + "y"}, body.x});
    plan_.links.push_back({{norm + "x"}, sum + "x2"});
    pair({body.y, sum + "x1"}, {sum + "dx1", body.dy});
    plan_.gradient_links.push_back({{body.dx, sum + "dx2"}, norm + "dy"});
  }

  Ends attention() {
    add("mha.", names::projections);
    add("mha.attn_kernel.", set_.has(names::fused_kernel) ? names::fused_kernel : names::kernel);
    for (const char operand : {'q', 'k', 'v'}) {
      pair({fmt::format("mha.{}", operand), fmt::format("mha.attn_kernel.{}", operand)},
           {fmt::format("mha.attn_kernel.d{}", operand), fmt::format("mha.d{}", operand)});
    }
    pair({"mha.attn_kernel.qkv", "mha.attn"}, {"mha.dattn", "mha.attn_kernel.dqkv"});
    return {"mha.x", "mha.o", "mha.do", "mha.dx"};
  }

  Ends mlp(const std::string& prefix) {
    add(prefix, names::gated_mlp);
    return {prefix + "x0", prefix + "xdown", prefix + "dxdown", prefix + "dx0"};
  }

  Ends mixture() {
    add("moe.", names::router);
    // The wrapper divides a rank's routed tokens by `Experts`, so there that is the rank's own
    // experts. With all of them, as in STG, only one token in ep would reach an expert.
    const int held = job_.model.max("experts") / job_.layout.ep;
    Symbols local = symbols_;
    local["Experts"].numerator = held;
    if (job_.layout.ep > 1) local["Experts"].name = "LocalExperts";
    ModulePlan::Link results{{}, "moe.yrouted"};
    ModulePlan::Link gradients{{}, "moe.dxrouted"};
    for (int expert = 0; expert < held; ++expert) {
      const auto row = [&](const char* id) { return fmt::format("moe.{}.{}", expert, id); };
      add(row(""), names::expert).symbols = local;
      const Ends body = mlp(row("ffn."));
      plan_.parts.back().symbols["Seq"] = evaluate("Seq*KExperts/(Experts*ep)", local);
      plan_.parts.back().of_experts = true;
      pair({"moe.xrouted", row("x")}, {"moe.dyrouted", row("dy")});
      pair({row("x_expert"), body.x}, {body.dx, row("dx_expert")});
      pair({body.y, row("y_expert")}, {row("dy_expert"), body.dy});
      results.from.push_back(row("y"));
      gradients.from.push_back(row("dx"));
    }
    plan_.links.push_back(results);
    plan_.gradient_links.push_back(gradients);
    return {"moe.x", "moe.y", "moe.dy", "moe.dx"};
  }

  const Job& job_;
  const SheetSet& set_;
  Symbols symbols_;
  ModulePlan plan_;
};

}  // namespace

Symbols symbols_of(const Job& job) {
  Symbols symbols;
  for (const auto& [name, size] : job.model.sheets->sizes) symbols[name] = {name, size};
  symbols["Batch"] = {"Batch", checked_multiply(job.training.micro_batch, job.layout.dp)};
  symbols["MicroBatch"] = symbols["Batch"];
  symbols["Seq"] = {"Seq", job.training.seq_len};
  for (int axis = 0; axis < length(sheet_axes); ++axis)
    symbols[sheet_axes.at(axis)].powers.at(axis) = 1;
  symbols["cp"] = symbols["sp"];
  symbols["fsdp"] = job.model.sheets->fsdp ? symbols["dp"] : Extent();
  return symbols;
}

ModulePlan embedding_plan(const Job& job) { return Planner(job, "embedding").embedding(); }
ModulePlan layer_plan(const Job& job) { return Planner(job, "layer").layer(); }
ModulePlan head_plan(const Job& job) { return Planner(job, "head").head(); }

}  // namespace stepcast
