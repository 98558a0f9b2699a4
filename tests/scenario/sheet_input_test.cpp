// Which sheets are read, and the warnings and errors about them.

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "support/property.h"
#include "support/small_sheets.h"

namespace stepcast::test {
namespace {

using testing::HasSubstr;

TEST(Sheets, ARowThatNothingNeedsRunsOnceWithAWarning) {
  const Scratch scratch;
  const std::string again =
      R"(again,N,normed,w_up,M,"bsm,mf->bsf","Batch/dp, Seq, Dmodel",1,"Dmodel, Dff/tp",1)"
      "\n";
  constexpr int needed = 2 * 8 * (3 * (2 * 768 + 128) + 2 * 128);
  for (const std::string& rows : {std::string(), backward_rows}) {
    write_sheet_job((forward_rows + again).append(rows));
    EXPECT_EQ(answer_of("run job.yaml")["model_flops"], needed + 2 * 8 * 2 * 256);
    EXPECT_THAT(stepcast("run job.yaml").err,
                HasSubstr("layer.csv:12: these rows run, but neither the layer's result nor a "
                          "gradient needs them: again."));
    EXPECT_EQ(stepcast("run job.yaml --set training.forward_only=true").err, "");
  }
  // Once a gradient reads it, it is recomputation.
  write_sheet_job(forward_rows + again + replaced(backward_rows, "d_gated,up,", "d_gated,again,"));
  EXPECT_EQ(answer_of("run job.yaml")["model_flops"], needed);
  EXPECT_EQ(stepcast("run job.yaml").err, "");

  write_sheet_job(forward_rows + R"(grad_y,N,,,T,,"Batch/dp, Seq/tp, Dmodel",1
grad_x,N,grad_y,,E,3,"Batch/dp, Seq/tp, Dmodel",1
)");
  EXPECT_THAT(stepcast("run job.yaml").err,
              HasSubstr("grad_y, grad_x. If they are backward rows, mark them with grad_of"));
}

TEST(Sheets, AColumnMustBeKnown) {
  const Scratch scratch;
  write_sheet_job();
  const auto write_with = [](const std::string& column) {
    write("mlp/layer.csv", replaced(sheet_header, "extra_attr", column) +
                               replaced(forward_rows, "\n", ",,,,remark\n"));
  };
  write_with("extra_attrs");
  EXPECT_THAT(
      refusal_of("run job.yaml"),
      HasSubstr("layer.csv:1: the column extra_attrs is unknown. Did you mean extra_attr?"));
  write_with("");
  EXPECT_THAT(refusal_of("run job.yaml"),
              HasSubstr("layer.csv:2: row x: 'remark' is in a column without a name"));
  write_with("Comment");
  EXPECT_EQ(stepcast("run job.yaml").status, 0);
}

TEST(Sheets, KvHeadsThatNoSheetUsesGetAWarning) {
  const Scratch scratch;
  write_sheet_job();
  const std::string run = "run job.yaml --set model.heads=4 --set model.kv_heads=";
  EXPECT_THAT(stepcast(run + "2").err, HasSubstr("no sheet uses KVHead"));
  EXPECT_EQ(stepcast(run + "4").err, "");
  write_sheet_job(
      replaced(forward_rows, ",E,3,", ",CUSTOM,KVHead,\"Batch/dp, Seq/tp, Dmodel\",1,"));
  EXPECT_EQ(stepcast(run + "2").err, "");
}

TEST(Sheets, StgsFlagsChooseASetAndNotTheSheetsBesideIt) {
  const Scratch scratch;
  write_sheet_job();
  const auto copy_to = [](const std::string& folder, const char* cost) {
    write(folder + "/embedding.csv", sheet_header + embedding_rows);
    write(folder + "/layer.csv", sheet_header + replaced(forward_rows, ",E,3,", cost));
  };
  copy_to("new", ",E,100,");
  copy_to("new/tpsp", ",E,3,");
  copy_to("new/tp_gpt", ",E,4,");
  copy_to("old", ",F,3,");
  copy_to("old/fullset", ",E,5,");
  const std::string sizes = " --num_stacks 1 --dmodel 8 --dff 32 --seq 4 --batch 2";
  const auto work = [&](const std::string& flags) {
    return generated_totals(flags + sizes + " --compat stg-2024")[0].at("num_ops");
  };
  // Without the norm: 9 matmuls of 2048, 3 products of 256, 3 sums of 64 and 3 updates of 256. An
  // end has 3 matmuls of 1024 and an update of 128. The norm runs both ways on 64 elements.
  constexpr int rest = 9 * 2048 + 3 * 256 + 3 * 64 + 3 * 256 + 2 * (3 * 1024 + 128);
  EXPECT_EQ(work("--sheets new --dvocal 16"), rest + 3 * 128);
  EXPECT_EQ(work("--sheets new --dvocal 16 --model_type gpt --tpsp false"), rest + 4 * 128);
  EXPECT_EQ(work("--sheets old --din 16 --dout 16"), rest + 5 * 128);

  const std::string generate = "generate --output_dir o --output_name w" + sizes + " --sheets ";
  EXPECT_THAT(stepcast(generate + "new").err, HasSubstr("new/tpsp is used"));
  EXPECT_THAT(stepcast(generate + "new/tpsp --model_type gpt").err,
              HasSubstr("--model_type has no effect"));
  EXPECT_THAT(refusal_of(generate + "new --model_type gpt"), HasSubstr("but not tpsp_gpt"));
  EXPECT_THAT(refusal_of(generate + "old"), HasSubstr("Use --stg-version 2024"));
  EXPECT_THAT(stepcast("run job.yaml --set model.sheets=new").err,
              HasSubstr("STG reads those of its subfolders"));
}

TEST(Sheets, ABadCellIsNamed) {
  const std::string layer = forward_rows + backward_rows;
  const std::vector<std::array<std::string, 3>> cases{
      {",E,3,", ",F,3,", "layer.csv:3: row normed: op_type is 'F', which is unknown"},
      {",E,3,", ",E,,", "layer.csv:3: row normed: op_attr is empty, but E needs it"},
      {",E,3,", ",E,-3,", "row normed: op_attr is '-3', which is a negative cost"},
      {"normed,N,x,", "normed,N,z,", "layer.csv:3: row normed: x1 names 'z', which is no row"},
      {"normed,N,x,", "normed,N,,", "row normed: x1 is empty, but E reads it"},
      {"normed,N,x,", "normed,N,y,", "which in turn depends on this row"},
      {"w_gate,Y", "w_\xE9,Y", "layer.csv:5: row w_\uFFFD: id is not UTF-8"},
      {"w_gate,Y", "w_up,Y", "layer.csv:5: row w_up: line 4 has this id too"},
      {"w_gate,Y", "w_gate,maybe", "row w_gate: require_grads is 'maybe'"},
      {"Dff/tp", "Dfff/tp",
       "layer.csv:4: row w_up: x1_shape is 'Dmodel, Dfff/tp', but the symbol Dfff has no value"},
      {"Dmodel, Dff/tp", "Dmodel/tp, Dff/tp",
       "row w_up: x1_shape is 'Dmodel/tp, Dff/tp', so tp divides one tensor twice"},
      {"Dff/tp", "Dff/(32*tp)", "row w_up: Dff/32/tp cuts Dff/32 (1) into 2 parts"},
      {"Dff/tp", "Dff/5", "row w_up: the dimension Dff/5 (32/5) is not a whole number"},
      {"Dff/tp", "2*Dff/tp",
       "layer.csv:7: row up: it states [Dmodel (8), Dff (32)] for its input w_up, which is [Dmodel "
       "(8), 2*Dff (64)]"},
      {"bsm,mf->bsf", "bsm,fm->bsf",
       "row up: op_attr is 'bsm,fm->bsf', but m is Dmodel (8) in x1 and Dff (32) in x2"},
      {"bsm,mf->bsf", "bm,mf->bf", "gives x1 2 dimension(s), but its shape has 3"},
      {"bsm,mf->bsf", "bsm,mf->bsz", "but neither input has z"},
      {"1/tp,normed", "1,normed", "row d_normed: A needs x1 and x2 in one layout"},
      {R"(E,3,"Batch/dp, Seq/tp, Dmodel",1)", R"(E,3,"Batch/dp, Seq, Dmodel",1/tp)",
       "row normed: it wants its input x as a partial sum on tp"},
      {"1,w_gate", "1,", "layer.csv:5: row w_gate: it is a weight, but no row has it as grad_of"},
      {"1,w_gate", "1,w_up", "row dw_gate: row dw_up is the gradient of w_up too"},
      {"dx,N", "d_x,N", "layer.csv: it has no row dx, by which it is linked into the layer"},
      {"1,w_gate", "1,w_gate,[1]", "row dw_gate: extra_attr is '[1]', which is not a JSON object"}};
  const Scratch scratch;
  for (const auto& [from, to, message] : cases) {
    write_sheet_job(replaced(layer, from, to));
    EXPECT_THAT(refusal_of("run job.yaml --set parallel.tp=2"), HasSubstr(message));
  }
}

TEST(Sheets, AMisstatedSizeIsCorrectedWithAWarning) {
  const Scratch scratch;
  write_sheet_job();
  const Exit right = stepcast("run job.yaml --format json");
  write_sheet_job(replaced(forward_rows, R"(E,3,"Batch/dp, Seq/tp, Dmodel")",
                           R"(E,3,"Batch/dp, Seq/tp, Dff")"));
  const Exit wrong = stepcast("run job.yaml --format json");
  nlohmann::json corrected = nlohmann::json::parse(wrong.out);
  corrected["warnings"].clear();
  EXPECT_EQ(corrected, nlohmann::json::parse(right.out));
  EXPECT_EQ(right.err, "");
  EXPECT_THAT(wrong.err,
              HasSubstr("layer.csv:3: row normed: it states [Batch (2), Seq (4), Dff (32)]"));
  EXPECT_THAT(stepcast("run job.yaml --set parallel.sp=2").err,
              HasSubstr("no shape of the layer is divided by sp"));
}

TEST(Sheets, NoDamagedSheetCrashes) {
  const std::string layer = forward_rows + backward_rows;
  for_all([&] {
    const Scratch scratch;
    std::string rows = draw_flag() ? layer : forward_rows;
    for (int edit = draw(1, 3); edit > 0; --edit) {
      const auto word = [] {
        return draw_from<std::string>({",x,", ",dy,", ",up,", ",y,", ",normed,", ",w_up,", ",,",
                                       ",N,", ",Y,", ",E,", ",I,", ",A,", ",E2,", ",T,", ",1,",
                                       ",1/tp,"});
      };
      const std::string from = word();
      if (const std::size_t at = rows.find(from, draw(0, length(rows))); at != std::string::npos)
        rows.replace(at, from.size(), word());
    }
    write_sheet_job(rows);
    const Exit exit =
        stepcast("run job.yaml --format json --set parallel.tp=2 --set parallel.pp=2");
    RC_LOG() << rows << exit.err;
    RC_ASSERT(exit.status == 0 || (exit.status == 2 && exit.err.starts_with("mlp/layer.csv")));
  });
}

TEST(Sheets, WhatTheyCannotDoIsRefused) {
  const Scratch scratch;
  write_sheet_job();
  const std::vector<std::pair<std::string, std::string>> cases{
      {"verify job.yaml", "`verify` is not built for a model from sheets"},
      {"search job.yaml --set cluster.devices=2", "a search over layouts is not built"},
      {"run job.yaml --emit megatron", "--emit megatron is not built"},
      {"run job.yaml --set model.dropout=true", "the sheets settle that"},
      {"run job.yaml --set training.precision=fp8", "not built for sheets"},
      {"run job.yaml --set training.recompute=selective", "no attention core"},
      {"run job.yaml --set model.symbols=Dmodel=3", "but Dmodel is model.hidden"},
      {"run job.yaml --set model.symbols=din=3", "no sheet uses din"},
      {"run job.yaml --set model.sheets=.", "holds none of layer.csv"},
      {"run job.yaml --set model.sheets=absent", "absent is not a folder"},
      {"run llama3-8b --set training.forward_only=true", "only with model.sheets"},
      {"run job.yaml --set model.attention_sheets=mlp", "holds no multi_head_attention.csv"},
      {"generate job.yaml --output_dir o --output_name w --compat stg", "Use stg-2024"},
      {"generate job.yaml --output_dir o --output_name w --compat stg-2024 --set "
       "training.precision=bf16",
       "training.precision is bf16, but --compat stg-2024 needs fp32"},
      {"generate job.yaml --output_dir o --output_name w --compat stg-2024 --set "
       "software.fusion=true",
       "software.fusion is true, but --compat stg-2024 needs false"},
      {"generate job.yaml --output_dir o --output_name w --compat stg-2024 --set parallel.zero=3",
       "sheets that shard their weights"},
      {"generate job.yaml --output_dir o --output_name w --compat stg-2024 --set "
       "training.global_batch=4",
       "--compat stg-2024 needs 4"}};
  for (const auto& [command, message] : cases) EXPECT_THAT(refusal_of(command), HasSubstr(message));
}

TEST(Sheets, AndFlagsOf2025GetAWarningUnderStg2024) {
  const Scratch scratch;
  write_expert_sheets();
  const std::string generate = "generate --output_dir o --output_name w --compat stg-2024 ";
  EXPECT_THAT(stepcast(generate + "job.yaml").err, HasSubstr("the sheets are of STG 2025"));
  const Exit exit = stepcast(generate + "--num_stacks 1 --mixed_precision true");
  EXPECT_EQ(exit.status, 0);
  EXPECT_THAT(exit.err, HasSubstr("the flags are of STG 2025"));
}

}  // namespace
}  // namespace stepcast::test
