#include "workload/sheets/link_specs.h"

#include <fmt/format.h>

namespace stepcast {
namespace {

namespace names = sheet_names;

class LinkSpecBuilder {
 public:
  LinkSpecBuilder(const Job& job, std::string name)
      : job_(job), set_(*job.model.sheets), symbols_(symbols_of(job)), spec_{std::move(name)} {}

  LinkSpec embedding() && {
    add("embedding.", names::embedding).symbols["Dout"] = symbols_.at("Dmodel");
    return finish("embedding.x", "embedding.y", "embedding.dy", "");
  }

  LinkSpec head() && {
    const char* sheet = set_.has(names::head) ? names::head : names::embedding;
    add("head.", sheet).symbols["Din"] = symbols_.at("Dmodel");
    if (!set_.has(names::loss)) {
      spec_.gradient_links = {{{"head.y"}, "head.dy"}};
      return finish("head.x", "head.y", "head.dy", "head.dx");
    }
    const bool names_loss = add("loss.", names::loss).sheet->find("loss") >= 0;
    spec_.links = {{{"head.y"}, "loss.y"}};
    spec_.gradient_links = {{{"loss.dy"}, "head.dy"}};
    const bool has_gradient = set_.sheets.at(names::loss).find("dy") >= 0;
    return finish("head.x", names_loss || !has_gradient ? "loss.loss" : "loss.y", "loss.dy",
                  "head.dx");
  }

  LinkSpec layer() && {
    if (set_.has(names::layer)) {
      add("", names::layer);
      return finish("x", "y", "dy", "dx");
    }
    if (set_.has(names::attention)) {
      add("mha.", names::attention);
      add("ffn.", names::mlp);
      link_both_ways({"mha.norm", "ffn.x0"}, {"ffn.dx0", "mha.d_norm"});
      return finish("mha.x", "ffn.norm", "ffn.dnorm", "mha.d_x");
    }
    branch("input_norm.", "mha_res.", [&] { return attention(); });
    branch("post_attn_norm.", "ffn_res.",
           [&] { return job_.model.has_experts() ? mixture() : mlp("ffn."); });
    link_both_ways({"mha_res.y", "post_attn_norm.x"}, {"post_attn_norm.dx", "mha_res.dy"});
    return finish("input_norm.x", "ffn_res.y", "ffn_res.dy", "input_norm.dx");
  }

 private:
  struct Ends {
    std::string x, y, dy, dx;
  };
  using FromTo = std::pair<std::string, std::string>;

  LinkSpec::Part& add(const std::string& prefix, const char* sheet) {
    spec_.parts.push_back({prefix, &set_.sheets.at(sheet), symbols_});
    return spec_.parts.back();
  }

  /// A link, and the one that takes its gradient back.
  void link_both_ways(const FromTo& forward, const FromTo& backward) {
    spec_.links.push_back({{forward.first}, forward.second});
    spec_.gradient_links.push_back({{backward.first}, backward.second});
  }

  LinkSpec finish(const char* x, const char* y, const char* dy, const char* dx) {
    spec_.input = x;
    spec_.output = y;
    spec_.output_gradient = dy;
    spec_.input_gradient = dx;
    return std::move(spec_);
  }

  /// x + body(norm(x)).
  template <class Body>
  void branch(const std::string& norm, const std::string& sum, Body add_body) {
    add(norm, names::norm);
    const Ends body = add_body();
    add(sum, names::residual);
    spec_.links.push_back({{norm + "y"}, body.x});
    spec_.links.push_back({{norm + "x"}, sum + "x2"});
    link_both_ways({body.y, sum + "x1"}, {sum + "dx1", body.dy});
    spec_.gradient_links.push_back({{body.dx, sum + "dx2"}, norm + "dy"});
  }

  Ends attention() {
    add("mha.", names::projections);
    add("mha.attn_kernel.", set_.has(names::fused_kernel) ? names::fused_kernel : names::kernel);
    for (const char operand : {'q', 'k', 'v'}) {
      link_both_ways(
          {fmt::format("mha.{}", operand), fmt::format("mha.attn_kernel.{}", operand)},
          {fmt::format("mha.attn_kernel.d{}", operand), fmt::format("mha.d{}", operand)});
    }
    link_both_ways({"mha.attn_kernel.qkv", "mha.attn"}, {"mha.dattn", "mha.attn_kernel.dqkv"});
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
    LinkSpec::Link results{{}, "moe.yrouted"};
    LinkSpec::Link gradients{{}, "moe.dxrouted"};
    for (int expert = 0; expert < held; ++expert) {
      const auto row = [&](const char* id) { return fmt::format("moe.{}.{}", expert, id); };
      add(row(""), names::expert).symbols = local;
      const Ends body = mlp(row("ffn."));
      spec_.parts.back().symbols["Seq"] = evaluate("Seq*KExperts/(Experts*ep)", local);
      spec_.parts.back().of_experts = true;
      link_both_ways({"moe.xrouted", row("x")}, {"moe.dyrouted", row("dy")});
      link_both_ways({row("x_expert"), body.x}, {body.dx, row("dx_expert")});
      link_both_ways({body.y, row("y_expert")}, {row("dy_expert"), body.dy});
      results.from.push_back(row("y"));
      gradients.from.push_back(row("dx"));
    }
    spec_.links.push_back(results);
    spec_.gradient_links.push_back(gradients);
    return {"moe.x", "moe.y", "moe.dy", "moe.dx"};
  }

  const Job& job_;
  const SheetSet& set_;
  Symbols symbols_;
  LinkSpec spec_;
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

LinkSpec embedding_links(const Job& job) { return LinkSpecBuilder(job, "embedding").embedding(); }
LinkSpec layer_links(const Job& job) { return LinkSpecBuilder(job, "layer").layer(); }
LinkSpec head_links(const Job& job) { return LinkSpecBuilder(job, "head").head(); }

}  // namespace stepcast
