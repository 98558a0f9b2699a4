// STG's own sheets, against the totals that it generated from them.

#include <fmt/format.h>

#include "core/csv_table.h"
#include "support/small_sheets.h"
#include "tools/traces/generate.h"

namespace stepcast::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

const fs::path stg_reference = STEPCAST_SOURCE_DIR "/../shared/reference/chakra";
const std::string stg_sizes =
    "--din 3072 --dout 2048 --dmodel 1024 --dff 4096 --batch 32 --seq 256 --head 16";

class StgSheets : public testing::Test {
 protected:
  void SetUp() override {
    if (!fs::exists(stg_reference)) GTEST_SKIP() << "../shared is absent";
  }

 private:
  Scratch scratch_;
};

TraceTotals totals_in(const CsvTable& table, const CsvTable::Row& row) {
  TraceTotals totals;
  for (const std::string& column : table.columns()) {
    if (column == "num_ops" || column == "comp_nodes" || column.ends_with("_size") ||
        column.ends_with("_count"))
      totals[column] = std::stoll(row.text(column));
  }
  return totals;
}

/// Where dp and sp both shard a weight, STG gathers some over dp alone and all-reduces their
/// gradients over sp, and a chain's second collective has the size of its first.
///
/// The right chains, for a weight of n elements on a tp rank: each of two gathers takes
/// n / (dp sp) and then n / dp, and the scatter n and then n / dp. Attention's weights are gathered
/// over dp first, so there the second is n / sp. All else is as without sharded weights.
void correct_weight_collectives(const CsvTable::Row& row, TraceTotals& totals) {
  const std::int64_t dp = row.count("dp");
  const std::int64_t tp = row.count("tp");
  const std::int64_t sp = row.count("sp");
  const std::int64_t pp = row.count("pp");
  const std::int64_t hidden = row.count("dmodel");
  const std::int64_t stage = std::stoll(row.text("rank")) / (dp * tp * sp);
  const std::int64_t tokens = row.count("batch") / dp * row.count("seq") / sp;
  for (const std::string kind : {"all_reduce", "all_gather", "reduce_scatter"})
    totals[kind + "_count"] = totals[kind + "_size"] = 0;
  const auto add = [&](const std::string& kind, int count, std::int64_t size, std::int64_t ranks) {
    totals[kind + "_count"] += ranks > 1 ? count : 0;
    totals[kind + "_size"] += ranks > 1 ? count * size : 0;
  };
  const auto add_weights = [&](int count, std::int64_t whole, std::int64_t gathered_last) {
    add("all_gather", 2 * count, whole / tp / (dp * sp), dp);
    add("all_gather", 2 * count, whole / tp / gathered_last, sp);
    add("reduce_scatter", count, whole / tp, dp);
    add("reduce_scatter", count, whole / tp / dp, sp);
  };
  const std::int64_t layers = row.count("num_stacks");
  for (std::int64_t module = stage; module < layers + 2; module += pp) {
    if (module == 0 || module == layers + 1) {
      add_weights(1, hidden * row.count(module == 0 ? "din" : "dout"), dp);
      add("all_gather", 2, tokens * (module == 0 ? row.count("din") : hidden) / tp, tp);
      continue;
    }
    add_weights(3, hidden * hidden, sp);
    add_weights(2, hidden * row.count("dff"), dp);
    add("all_gather", 10, tokens * hidden / tp, tp);
    // The last layer also scatters the head's input gradient.
    add("reduce_scatter", module == layers ? 6 : 5, tokens * hidden, tp);
    add("all_gather", 4, tokens * hidden / tp, sp);
    // The context once, and d_q for each of its two readers.
    add("reduce_scatter", 3, tokens * sp * hidden / tp, sp);
  }
}

TEST_F(StgSheets, TotalsOf2024AreReproduced) {
  const CsvTable table =
      CsvTable::read(stg_reference / "results/stg_2024_rank_totals.csv", {"config"});
  std::vector<TraceTotals> ranks;
  int corrected = 0;
  for (const CsvTable::Row& row : table.rows()) {
    const int rank = std::stoi(row.text("rank"));
    if (rank == 0) {
      std::vector<std::string> flags{"--sheets", stg_reference / "stg_sheets/2024"};
      for (const char* flag : {"dp", "tp", "sp", "pp", "weight_sharded", "num_stacks", "din",
                               "dout", "dmodel", "dff", "batch", "seq", "head"})
        flags.push_back(fmt::format("--{}={}", flag, row.text(flag)));
      ranks = generated_totals("--compat stg-2024 --comm_group_file groups.json", flags);
    }
    TraceTotals expected = totals_in(table, row);
    if (row.text("weight_sharded") == "1" && row.count("dp") > 1 && row.count("sp") > 1) {
      correct_weight_collectives(row, expected);
      corrected += rank == 0 ? 1 : 0;
    }
    for (const auto& [total, value] : expected)
      EXPECT_EQ(ranks.at(rank)[total], value)
          << row.text("config") << ", rank " << rank << ": " << total;
  }
  EXPECT_EQ(table.rows().size(), 169);
  EXPECT_EQ(corrected, 3);
}

TEST_F(StgSheets, PrefillAndRecomputeTotalsAreReproduced) {
  const CsvTable table =
      CsvTable::read(stg_reference / "results/stg_2025_sheet_totals.csv", {"sheets"});
  const std::string flags = "--compat stg-2024 --num_stacks 2 --dp 2 --tp 2 --sp 2 " + stg_sizes;
  for (const CsvTable::Row& row : table.rows()) {
    const std::string& name = row.text("sheets");
    const std::vector<std::string> sheets{"--sheets",
                                          stg_reference / "stg_sheets/2025/module" / name};
    if (name.starts_with("decoding")) {
      EXPECT_THAT(refusal_of("generate --output_dir o --output_name w " + flags, sheets),
                  HasSubstr("embedding.csv:2: row x: 1/sp cuts 1 into 2 parts"));
      continue;
    }
    TraceTotals own = generated_totals(flags, sheets).front();
    TraceTotals expected = totals_in(table, row);
    // That version counts only the result, and gives a chain of gathers one size.
    expected.erase("tensor_size");
    if (name.find("sharded") != std::string::npos) expected.erase("all_gather_size");
    for (const auto& [total, value] : expected)
      EXPECT_EQ(own[total], value) << name << ": " << total;
  }
}

TEST_F(StgSheets, GradientsDerivedForPrefillCostWhatTheTrainingSheetsState) {
  const std::string flags = "--compat stg-2024 --num_stacks 2 --dp 2 --tp 2 --sp 2 " + stg_sizes;
  const TraceTotals derived =
      generated_totals(flags + " --set training.forward_only=false",
                       {"--sheets", stg_reference / "stg_sheets/2025/module/prefilling_fullset"})
          .front();
  const TraceTotals written =
      generated_totals(flags, {"--sheets", stg_reference / "stg_sheets/2024/fullset"}).front();
  for (const char* total : {"num_ops", "all_reduce_size", "reduce_scatter_size"})
    EXPECT_EQ(derived.at(total), written.at(total)) << total;
}

TEST_F(StgSheets, EachLoadsOrIsRefusedForItsError) {
  // By the end of the path. The first that matches counts, and "" means that it loads.
  const std::vector<std::pair<std::string, std::string>> errors{
      {"/tp/embedding.csv", "row y: op_attr is 'bsm,mn->bsn', but m is Din/tp in x1 and Din in x2"},
      {"/tp/llama_feed_forward_network.csv", "row dwdown_shard: x1_shape is 'Dff/1 Dmodel/fsdp'"},
      {"tpsp_moe/expert_wrapper.csv", ""},
      {"expert_wrapper.csv", "row dy_expert: it states"},
      {"_gpt/group_query_attention_kernel.csv", "row dv2: grad_of names 'v2'"},
      {"_moe/group_query_attention_kernel.csv", "row dv2: grad_of names 'v2'"},
      {"kernel_2.csv", "row dqkv2: x1 is empty"},
      {"fsdp_merged.csv", "row dattn: it states"},
      {"mamba_mixer.csv", "row projected_states: extra_attr is"},
      {"cross_entropy.csv", "the symbol Dvocab has no value"},
      {".csv", ""}};
  int loaded = 0;
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(stg_reference / "stg_sheets")) {
    const std::string path = entry.path();
    const auto known =
        std::ranges::find_if(errors, [&](const auto& each) { return path.ends_with(each.first); });
    if (known == errors.end()) continue;
    const Exit exit = stepcast("graph", {path});
    EXPECT_EQ(exit.status, known->second.empty() ? 0 : 2) << path << exit.err;
    EXPECT_THAT(exit.err, HasSubstr(known->second)) << path;
    loaded += exit.status == 0 ? 1 : 0;
  }
  EXPECT_GT(loaded, 50);
}

TEST_F(StgSheets, EachFolderWithSoundSheetsLinks) {
  // 2 layers of 1024, with attention's matrices and those of an MLP of 4096, and 2 x 2048 for the
  // ends.
  constexpr int square = 1024 * 1024;
  const std::vector<std::pair<std::string, int>> squares_a_layer{
      {"module/decoding_fullset", 3 + 8}, {"module/decoding_fully_sharded_fullset", 3 + 8},
      {"module/fullset_recomp", 3 + 8},   {"module3/tpsp", 4 + 12},
      {"module3/tpsp_gpt", 4 + 8},        {"module3/tp_gpt", 4 + 8},
      {"module3/tpsp_moe", 4 + 4 * 8}};
  write("job.yaml", R"(model: {layers: 2, hidden: 1024, heads: 16, vocab: 2048}
cluster: dgx-h100
training: {seq_len: 256, global_batch: 32}
parallel: {dp: 4, tp: 2, pp: 2}
)");
  for (const auto& [folder, squares] : squares_a_layer) {
    const bool routes = folder.ends_with("moe");
    const nlohmann::json answer = answer_of(
        routes ? "run job.yaml --set model.experts=4 --set model.top_k=2 --set parallel.ep=2"
               : "run job.yaml",
        {"--set",
         fmt::format("model.sheets={}/stg_sheets/2025/{}", stg_reference.string(), folder)});
    EXPECT_EQ(answer["parameters"], (2 * squares + 4) * square + (routes ? 2 * 1024 * 2 : 0))
        << folder;
    EXPECT_EQ(answer["stages"][0]["optimizer_gib"] == 0,
              folder.find("decoding") != std::string::npos)
        << folder;
  }
}

TEST_F(StgSheets, EveryRowIsNeeded) {
  write("job.yaml", R"(model: {layers: 1, hidden: 1024, heads: 16, vocab: 2048}
cluster: dgx-h100
training: {seq_len: 256, global_batch: 1}
)");
  for (const char* folder :
       {"2024/fullset", "2024/fully_sharded_fullset", "2025/module/fullset_recomp",
        "2025/module3/tpsp", "2025/module3/tpsp_gpt", "2025/module3/tp_gpt"}) {
    const Exit exit = stepcast("generate job.yaml --output_dir o --output_name w --compat stg-2024",
                               {"--sheets", stg_reference / "stg_sheets" / folder});
    EXPECT_EQ(exit.status, 0) << exit.err;
    EXPECT_THAT(exit.err, testing::Not(HasSubstr("these rows run")));
  }
}

TEST_F(StgSheets, ExpertsComeWithTheAttentionOfTheDenseModel) {
  std::vector<std::string> warnings;
  const stg::Flags flags{
      {"sheets", stg_reference / "stg_sheets/2025"}, {"model_type", "moe"}, {"num_stacks", "1"}};
  const Scenario scenario = read_scenario(stg_settings(flags, {}, warnings));
  // 64 heads of queries and of output, 8 of keys and of values, each 128 wide. Then 8 experts of
  // two matrices, a router with 2 outputs, and the ends.
  constexpr std::int64_t parameters =
      std::int64_t{8192} * ((2 * 64 + 2 * 8) * 128 + 8 * 2 * 28672 + 2 + 2 * 32000);
  write("resolved.yaml", scenario.settings.to_yaml());
  EXPECT_EQ(answer_of("run resolved.yaml")["parameters"], parameters);
}

}  // namespace
}  // namespace stepcast::test
