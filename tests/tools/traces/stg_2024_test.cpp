#include <set>

#include "support/small_sheets.h"

namespace stepcast::test {
namespace {

using nlohmann::json;
using testing::IsSupersetOf;

TEST(Stg2024, CountsElementsWithACollectiveForEachConsumer) {
  const Scratch scratch;
  write_sheet_job(forward_rows + backward_rows);
  const std::vector<TraceTotals> totals = generated_totals(
      "--sheets mlp --compat stg-2024 --num_stacks 2 --din 16 --dout 16 --dmodel 8 --dff 32 --seq "
      "4 --batch 4 --dp 2 --tp 2");
  // A layer: 9 matmuls of 8 x 8 x 16; the norm 2 x 3 x 32; 3 products of 128; sums of 32, 64 and
  // 32; 3 updates of 128. An end: 3 matmuls of 4 x 8 x 16, and an update of 128.
  EXPECT_THAT(totals[3], IsSupersetOf(TraceTotals{
                             {"num_ops", 2 * (9216 + 192 + 384 + 128 + 384) + 2 * (1536 + 128)},
                             {"all_gather_count", 2 * 6},
                             {"all_gather_size", 2 * 6 * 32},
                             {"reduce_scatter_count", 2 * 2},
                             {"reduce_scatter_size", 2 * 2 * 64},
                             // Each weight over dp, and the ends' over tp as well.
                             {"all_reduce_count", 8 + 2},
                             {"all_reduce_size", 10 * 128}}));
  std::set<std::vector<int>> groups;
  for (const json& group : json::parse(read("out/groups.json")))
    groups.insert(group.get<std::vector<int>>());
  EXPECT_EQ(groups, (std::set<std::vector<int>>{{0, 1}, {2, 3}, {0, 2}, {1, 3}}));
}

TEST(Stg2024, DealsLayersOutAndPutsTheHeadsStageSecond) {
  const Scratch scratch;
  write_sheet_job();
  // The embedding, 6 layers and the head are on ranks 0, 2, 3, 1, 0, 2, 3, 1.
  const std::vector<TraceTotals> totals =
      generated_totals("job.yaml --compat stg-2024 --set model.layers=6 --set parallel.pp=4");
  EXPECT_THAT(totals[0], IsSupersetOf(TraceTotals{{"to_2", 128}, {"to_1", 64}, {"send_count", 3}}));
  EXPECT_THAT(totals[1], IsSupersetOf(TraceTotals{{"to_3", 128}, {"to_0", 64}, {"send_count", 3}}));
  EXPECT_THAT(totals[2],
              IsSupersetOf(TraceTotals{{"to_0", 128}, {"to_3", 128}, {"send_count", 4}}));
  EXPECT_GT(
      answer_of("replay --workload-configuration=out/%d.json "
                "--comm-group-configuration=out/groups.json --cluster dgx-h100")["step_time_s"],
      0);
}

TEST(Stg2024, AppliesToBuiltInModelsToo) {
  const Scratch scratch;
  const std::string flags =
      "--stg-version 2024 --num_stacks 2 --din 256 --dout 256 --dmodel 8 --dff 32 --head 2 --seq 4 "
      "--batch 4 --dp 2 --pp 2";
  // Three boundaries, each crossed both ways by 2 x 4 x 8 elements. Otherwise one, in bf16.
  EXPECT_EQ(generated_totals(flags + " --compat stg-2024")[0].at("to_2"), 3 * 64);
  EXPECT_EQ(generated_totals(flags)[0].at("to_2"), 128);
}

}  // namespace
}  // namespace stepcast::test
