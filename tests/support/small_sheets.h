#pragma once

// A gated MLP as sheets, small enough to count by hand, and sums over the traces of `generate`.

#include <fmt/format.h>

#include <map>

#include "support/json_results.h"

namespace stepcast::test {

inline const std::string sheet_header =
    "id,require_grads,x1,x2,op_type,op_attr,x1_shape,x1_hidden,x2_shape,x2_hidden,grad_of,"
    "extra_attr\n";

inline const std::string embedding_rows = R"csv(x,N,,,T,,"Batch/dp, Seq/tp, Din",1
w,Y,,,T,,"Din, Dout",1
y,N,x,w,M,"bsi,io->bso","Batch/dp, Seq/tp, Din",1,"Din, Dout",1
)csv";

inline const std::string forward_rows = R"csv(x,N,,,T,,"Batch/dp, Seq/tp, Dmodel",1
normed,N,x,,E,3,"Batch/dp, Seq/tp, Dmodel",1
w_up,Y,,,T,,"Dmodel, Dff/tp",1
w_gate,Y,,,T,,"Dmodel, Dff/tp",1
w_down,Y,,,T,,"Dff/tp, Dmodel",1
up,N,normed,w_up,M,"bsm,mf->bsf","Batch/dp, Seq, Dmodel",1,"Dmodel, Dff/tp",1
gate,N,normed,w_gate,M,"bsm,mf->bsf","Batch/dp, Seq, Dmodel",1,"Dmodel, Dff/tp",1
gated,N,up,gate,E2,1,"Batch/dp, Seq, Dff/tp",1,"Batch/dp, Seq, Dff/tp",1
down,N,gated,w_down,M,"bsf,fm->bsm","Batch/dp, Seq, Dff/tp",1,"Dff/tp, Dmodel",1
y,N,down,x,A,,"Batch/dp, Seq/tp, Dmodel",1,"Batch/dp, Seq/tp, Dmodel",1
)csv";

inline const std::string backward_rows = R"csv(dy,N,,,T,,"Batch/dp, Seq/tp, Dmodel",1,,,y
d_gated,N,dy,w_down,M,"bsm,fm->bsf","Batch/dp, Seq, Dmodel",1,"Dff/tp, Dmodel",1,gated
dw_down,N,dy,gated,M,"bsm,bsf->fm","Batch/dp, Seq, Dmodel",1,"Batch/dp, Seq, Dff/tp",1,w_down
d_up,N,d_gated,gate,E2,1,"Batch/dp, Seq, Dff/tp",1,"Batch/dp, Seq, Dff/tp",1,up
d_gate,N,d_gated,up,E2,1,"Batch/dp, Seq, Dff/tp",1,"Batch/dp, Seq, Dff/tp",1,gate
dw_up,N,d_up,normed,M,"bsf,bsm->mf","Batch/dp, Seq, Dff/tp",1,"Batch/dp, Seq, Dmodel",1,w_up
dw_gate,N,d_gate,normed,M,"bsf,bsm->mf","Batch/dp, Seq, Dff/tp",1,"Batch/dp, Seq, Dmodel",1,w_gate
by_up,N,d_up,w_up,M,"bsf,mf->bsm","Batch/dp, Seq, Dff/tp",1,"Dmodel, Dff/tp",1
by_gate,N,d_gate,w_gate,M,"bsf,mf->bsm","Batch/dp, Seq, Dff/tp",1,"Dmodel, Dff/tp",1
d_normed,N,by_up,by_gate,A,,"Batch/dp, Seq, Dmodel",1/tp,"Batch/dp, Seq, Dmodel",1/tp,normed
by_norm,N,d_normed,,E,3,"Batch/dp, Seq/tp, Dmodel",1
dx,N,by_norm,dy,A,,"Batch/dp, Seq/tp, Dmodel",1,"Batch/dp, Seq/tp, Dmodel",1,x
)csv";

/// A micro-batch's activation is 2 x 4 x 8 = 64 elements, and a layer's weights 3 x 256.
inline const std::string sheet_job =
    R"(model: {sheets: mlp, layers: 2, hidden: 8, ffn_hidden: 32, vocab: 16}
cluster: dgx-h100
training: {seq_len: 4, global_batch: 2, micro_batch: 2}
software: ideal
)";

/// Writes job.yaml and the folder mlp.
inline void write_sheet_job(const std::string& layer_rows = forward_rows) {
  write("job.yaml", sheet_job);
  write("mlp/embedding.csv", sheet_header + embedding_rows);
  write("mlp/layer.csv", sheet_header + layer_rows);
}

/// The forward rows of a pre-norm block with experts, as STG 2025 names its sheets and their rows.
inline void write_expert_sheets() {
  const auto sheet = [](const std::string& name, const std::string& rows) {
    write("mlp/" + name + ".csv", sheet_header + rows);
  };
  const auto tokens = [](const std::string& rows) {
    return fmt::format(fmt::runtime(rows), fmt::arg("all", R"("Batch/dp, Seq, Dmodel",1)"),
                       fmt::arg("routed", R"("Batch/dp, Seq*KExperts/ep, Dmodel",1)"),
                       fmt::arg("own", R"csv("Batch/dp, Seq*KExperts/(Experts*ep), Dmodel",1)csv"));
  };
  write_sheet_job();
  std::filesystem::remove("mlp/layer.csv");
  sheet("layer_norm", tokens("x,N,,,T,,{all}\ny,N,x,,E,4,{all}\n"));
  sheet("residual", tokens("x1,N,,,T,,{all}\nx2,N,,,T,,{all}\ny,N,x1,x2,A,,{all},{all}\n"));
  sheet("group_query_attention_surrounding",
        tokens("x,N,,,T,,{all}\nq,N,x,,I,,{all}\nk,N,x,,I,,{all}\nv,N,x,,I,,{all}\nattn,N,,,T,,{"
               "all}\no,N,attn,,I,,{all}\n"));
  sheet("group_query_attention_kernel",
        tokens("q,N,,,T,,{all}\nk,N,,,T,,{all}\nv,N,,,T,,{all}\nqk,N,q,k,E2,1,{all},{all}\nqkv,N,"
               "qk,v,E2,1,{all},{all}\n"));
  sheet("llama_feed_forward_network", tokens(R"(x0,N,,,T,,{all}
w,Y,,,T,,"Dmodel, Dmodel",1
xdown,N,x0,w,M,"bsm,mn->bsn",{all},"Dmodel, Dmodel",1
)"));
  sheet("moe_frame", tokens(R"(x,N,,,T,,{all}
copies,N,x,,B,1*KExperts,"Batch/dp, Seq, Dmodel/ep",1
xrouted,N,copies,,I,,{routed}
yrouted,N,,,T,,{routed}
y,N,yrouted,,B,1*1/KExperts,"Batch/dp, Seq*KExperts, Dmodel/ep",1
)"));
  sheet("expert_wrapper", tokens(R"(x,N,,,T,,{routed}
x_expert,N,x,,SLICE,1:Seq*KExperts/(Experts*ep),{routed}
y_expert,N,,,T,,{own}
y,N,y_expert,,SLICE,1:Seq*KExperts/ep,{own}
)"));
}

/// With the first `from` changed.
inline std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

/// Named as the columns of STG's totals: "num_ops", "all_gather_count", "send_size". Also the
/// elements sent to each rank, as "to_3". Those that are 0 are absent.
using TraceTotals = std::map<std::string, std::int64_t>;

/// Runs `generate` with these flags, and sums each rank's nodes.
inline std::vector<TraceTotals> generated_totals(const std::string& flags,
                                                 const std::vector<std::string>& more = {}) {
  std::filesystem::remove_all("out");
  const int ranks = answer_of(
      "generate --output_dir out --output_name %d.json --chakra_schema_version json " + flags,
      more)["devices"];
  std::vector<TraceTotals> all(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    const auto trace = nlohmann::json::parse(read("out/" + std::to_string(rank) + ".json"));
    for (const nlohmann::json& node : trace.at("nodes")) {
      const auto add = [&](const std::string& total, const char* field) {
        all[rank][total] += node.at(field).get<std::int64_t>();
      };
      if (node.at("node_type") == "comp_node") {
        ++all[rank]["comp_nodes"];
        add("num_ops", "num_ops");
        add("tensor_size", "tensor_size");
        continue;
      }
      const std::string kind =
          lowercase(node.value("comm_type", node.contains("comm_dst") ? "send" : "recv"));
      ++all[rank][kind + "_count"];
      add(kind + "_size", "comm_size");
      if (kind == "send") add("to_" + node.at("comm_dst").dump(), "comm_size");
    }
  }
  return all;
}

}  // namespace stepcast::test
