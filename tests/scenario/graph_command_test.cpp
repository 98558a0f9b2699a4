#include "support/small_sheets.h"

namespace stepcast::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST(Graph, DrawsSheetsAndBuiltInModels) {
  const Scratch scratch;
  write_sheet_job();
  EXPECT_THAT(stepcast("graph job.yaml --set parallel.tp=2").out,
              AllOf(testing::StartsWith("digraph"),
                    HasSubstr("all_gather normed over tp\\nbf16 [Batch 2, Seq 4, Dmodel 8]"),
                    HasSubstr("down\\nbf16 [Batch 2, Seq 4, Dmodel 8], partial on tp"),
                    HasSubstr("up.wgrad")));
  // One operator, and the two tensors that it reads.
  const std::string alone = stepcast("graph mlp/embedding.csv").out;
  EXPECT_THAT(alone, AllOf(HasSubstr("1->0"), HasSubstr("2->0"), Not(HasSubstr("3["))));
  EXPECT_EQ(stepcast("graph mixtral-8x7b --output layer.dot").status, 0);
  EXPECT_THAT(read("layer.dot"), HasSubstr("all_to_all dispatch over ep"));
  EXPECT_THAT(refusal_of("graph llama3-8b --module expert-layer"), HasSubstr("no experts"));
  EXPECT_THAT(refusal_of("graph job.yaml --output job.yaml"), HasSubstr("a .dot or .gv file"));
}

}  // namespace
}  // namespace stepcast::test
