// Tables B2 and B3 are in the project's notes on other planners: the corrected costs of a linear
// layer's strategies, and the defects of Colossal-AI's generator of 2022.

#include <fmt/format.h>

#include <set>

#include "support/json_results.h"

namespace stepcast::test {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;
using testing::UnorderedElementsAreArray;

// No two of their products and shares are equal.
constexpr int m = 24;
constexpr int k = 40;
constexpr int n = 56;
constexpr int bf16 = 2;
const std::string linear = "--einsum mk,kn->mn --dims m=24,k=40,n=56 --mesh ";

std::map<std::string, json> strategies_by_name(const std::string& flags) {
  std::map<std::string, json> all;
  const json answer = answer_of("shard " + flags);
  for (const json& strategy : answer.at("strategies"))
    EXPECT_TRUE(all.emplace(strategy.at("name"), strategy).second) << strategy.at("name");
  return all;
}

std::set<std::string> names_of(const std::string& flags) {
  std::set<std::string> names;
  for (const auto& entry : strategies_by_name(flags)) names.insert(entry.first);
  return names;
}

std::string call(const char* pass, const char* kind, int elements, const std::string& axes) {
  return fmt::format("{} {} {} on {}", pass, kind, elements * bf16, axes);
}
std::string forward(int elements, const std::string& axes) {
  return call("forward", "all_reduce", elements, axes);
}
std::string backward(int elements, const std::string& axes) {
  return call("backward", "all_reduce", elements, axes);
}

std::vector<std::string> calls_in(const json& list) {
  std::vector<std::string> all;
  for (const json& each : list) {
    all.push_back(call(each.at("pass").get<std::string>().c_str(),
                       each.at("kind").get<std::string>().c_str(),
                       each.at("bytes").get<int>() / bf16, each.at("axes")));
  }
  return all;
}
std::vector<std::string> calls_of(const json& strategy) {
  return calls_in(strategy.at("collectives"));
}

struct Row {
  std::string name;
  int multiplies = 0;
  std::vector<std::string> collectives;
};

/// On a mesh of 2 x 4, with a bias.
std::vector<Row> table_b2() {
  constexpr int all = m * k * n;
  std::vector<Row> rows{{"S01R = S01R x RR", all / 8, {backward(k * n, "01"), backward(n, "01")}},
                        {"RR = RS01 x S01R", all / 8, {forward(m * n, "01")}},
                        {"RS01 = RR x RS01", all / 8, {backward(m * k, "01")}},
                        {"RR = RR x RR", all, {}}};
  for (const int first : {0, 1}) {
    const std::string a = std::to_string(first);
    const std::string b = std::to_string(1 - first);
    const int size_a = first == 0 ? 2 : 4;
    const int size_b = 8 / size_a;
    const auto name = [&](const char* form) { return fmt::format(fmt::runtime(form), a, b); };
    rows.insert(
        rows.end(),
        {{name("S{0}S{1} = S{0}R x RS{1}"),
          all / 8,
          {backward(m * k / size_a, b), backward(k * n / size_b, a), backward(n / size_b, a)}},
         {name("S{0}R = S{0}S{1} x S{1}R"),
          all / 8,
          {forward(m * n / size_a, b), backward(k * n / size_b, a), backward(n, a)}},
         {name("RS{1} = RS{0} x S{0}S{1}"),
          all / 8,
          {forward(m * n / size_b, a), backward(m * k / size_a, b)}},
         {name("RR = RS{0} x S{0}R"), all / size_a, {forward(m * n, a)}},
         {name("RS{0} = RR x RS{0}"), all / size_a, {backward(m * k, a)}},
         {name("S{0}R = S{0}R x RR"), all / size_a, {backward(k * n, a), backward(n, a)}}});
  }
  return rows;
}

// This also catches defects 1 (forward and backward compute), 4 (the size of dW), 5 (dW reduced,
// and dX not) and 6 (dbias reduced).
TEST(Strategies, EveryRowOfTableB2HasItsCorrectedCosts) {
  const auto strategies = strategies_by_name(linear + "2x4 --bias");
  for (const auto& [name, multiplies, collectives] : table_b2()) {
    ASSERT_TRUE(strategies.contains(name)) << name;
    const json& strategy = strategies.at(name);
    EXPECT_EQ(strategy.at("forward_flops"), 2 * multiplies) << name;
    EXPECT_EQ(strategy.at("backward_flops"), 4 * multiplies) << name;
    EXPECT_THAT(calls_of(strategy), UnorderedElementsAreArray(collectives)) << name;
  }
  // The other 14 scatter each of the 7 partial results along its rows, or its columns.
  EXPECT_EQ(strategies.size(), 16 + 14);
}

TEST(Strategies, AReduceScatterTakesThePlaceOfAnAllReduce) {
  const auto strategies = strategies_by_name(linear + "2x4");
  EXPECT_THAT(
      calls_of(strategies.at("S0S1 = S0S1 x S1R")),
      ElementsAre(call("forward", "reduce_scatter", m * n / 2, "1"),
                  call("backward", "all_gather", m * n / 2, "1"), backward(k * n / 4, "0")));
  // TensorRT-LLM lists the first twice and this never.
  EXPECT_TRUE(strategies.contains("S1S0 = S1R x RS0"));
  EXPECT_TRUE(strategies.contains("S10R = S1S0 x S0R"));
}

TEST(Strategies, Defects2And3EachBufferCountsOnceAtItsOwnSize) {
  const json strategy = strategies_by_name(linear + "2x4 --bias").at("S0S1 = S0R x RS1");
  const int operands = m * k / 2 + k * n / 4 + n / 4;
  EXPECT_EQ(strategy.at("forward_memory_bytes"), bf16 * (operands + m * n / 8));
  EXPECT_EQ(strategy.at("backward_memory_bytes"), bf16 * operands);
  EXPECT_EQ(strategy.at("memory_bytes"), bf16 * (2 * operands + m * n / 8));
}

// Defect 7, the bias that is added before the reduction, is caught on numbers in numbers_test.cpp.

TEST(Strategies, Defect8AFallbackStaysAndWhatCannotBeIsLeftOut) {
  EXPECT_THAT(names_of("--einsum mk,kn->mn --dims m=3,k=5,n=7 --mesh 2x4"),
              ElementsAre("RR = RR x RR"));
  // 6 rows take axis 0, but neither axis 1 nor both.
  EXPECT_THAT(names_of("--einsum mk,kn->mn --dims m=6,k=5,n=7 --mesh 2x4"),
              UnorderedElementsAre("RR = RR x RR", "S0R = S0R x RR"));
  EXPECT_THAT(names_of(linear + "1x4"),
              UnorderedElementsAre("RR = RR x RR", "S1R = S1R x RR", "RS1 = RR x RS1",
                                   "RR = RS1 x S1R", "S1R = RS1 x S1R", "RS1 = RS1 x S1R"));
  EXPECT_THAT(names_of(linear + "1x1x1"), ElementsAre("RR = RR x RR"));
}

TEST(Strategies, Defect9AVectorIsOneRowAndAWeightMayBeTransposed) {
  EXPECT_EQ(strategies_by_name("--einsum k,kn->n --dims k=40,n=56 --mesh 4")
                .at("S0 = R x RS0")
                .at("forward_flops"),
            2 * k * n / 4);
  EXPECT_THAT(calls_of(strategies_by_name("--einsum mk,nk->mn --dims m=24,k=40,n=56 --mesh 2x4")
                           .at("S0S1 = S0R x S1R")),
              ElementsAre(backward(m * k / 2, "1"), backward(k * n / 4, "0")));
}

TEST(Strategies, Defect10DotProductsAndMatrixVectorProducts) {
  const auto dot = strategies_by_name("--einsum k,k-> --dims k=40 --mesh 2x4");
  EXPECT_THAT(calls_of(dot.at("R = R dot R")), IsEmpty());
  EXPECT_THAT(calls_of(dot.at("R = S0 dot S0")), ElementsAre(forward(1, "0")));
  EXPECT_THAT(calls_of(dot.at("R = S1 dot S1")), ElementsAre(forward(1, "1")));
  EXPECT_EQ(dot.at("R = S1 dot S1").at("forward_flops"), 2 * k / 4);

  const auto product = strategies_by_name("--einsum mk,k->m --dims m=24,k=40 --mesh 2x4 --bias");
  EXPECT_EQ(product.at("R = RR x R").at("forward_flops"), 2 * m * k);
  for (const auto& [axis, size] : {std::pair{"0", 2}, {"1", 4}}) {
    const json& rows = product.at(fmt::format("S{0} = S{0}R x R", axis));
    EXPECT_EQ(rows.at("forward_flops"), 2 * m * k / size);
    EXPECT_THAT(calls_of(rows), UnorderedElementsAre(backward(k, axis), backward(1, axis)));
  }
}

TEST(Strategies, Defect10BatchedProducts) {
  const std::string batched = "--einsum bik,bkj->bij --dims b=8,i=24,k=40,j=56 --bias --mesh ";
  const auto all = strategies_by_name(batched + "2x4");
  const auto expect = [&](const std::string& name, const std::vector<std::string>& collectives) {
    EXPECT_EQ(all.at(name).at("forward_flops"), 2 * m * k * n) << name;
    EXPECT_THAT(calls_of(all.at(name)), UnorderedElementsAreArray(collectives)) << name;
  };
  expect("S01RR = S01RR x S01RR", {backward(n, "01")});
  // A rank has 4 of the batch, or with the axes exchanged, 2.
  expect("S0S1R = S0S1R x S0RR", {backward(4 * k * n, "1"), backward(n, "01")});
  expect("S1S0R = S1S0R x S1RR", {backward(2 * k * n, "0"), backward(n, "01")});
  expect("S0RS1 = S0RR x S0RS1", {backward(4 * m * k, "1"), backward(n / 4, "0")});
  expect("S1RS0 = S1RR x S1RS0", {backward(2 * m * k, "0"), backward(n / 2, "1")});
  expect("S0RR = S0RS1 x S0S1R", {forward(4 * m * n, "1"), backward(n, "0")});
  expect("S1RR = S1RS0 x S1S0R", {forward(2 * m * n, "0"), backward(n, "1")});
  EXPECT_EQ(strategies_by_name(batched + "1x4").at("S1RR = S1RR x S1RR").at("forward_flops"),
            2 * 2 * m * k * n);
}

TEST(Strategies, OtherOperatorsKeepWholeWhatTheyMust) {
  EXPECT_THAT(names_of("--operator rms-norm --dims t=8,h=8 --mesh 2"),
              UnorderedElementsAre("RR = RR, R", "S0R = S0R, R"));
  EXPECT_THAT(names_of("--operator gelu --dims expert=8,h=8 --mesh 2"),
              UnorderedElementsAre("RR = RR", "S0R = S0R", "RS0 = RS0"));
  EXPECT_THAT(names_of("--operator reshape --dims t=3,h=8 --into t=3,a=2,d=4 --mesh 2x4"),
              UnorderedElementsAre("RRR = RR", "RS0R = RS0"));
  EXPECT_THAT(names_of("--operator slice --dims t=8,h=8 --into t=8,part=4 --mesh 2"),
              UnorderedElementsAre("RR = RR", "S0R = S0R"));
  EXPECT_THAT(
      calls_of(strategies_by_name("--operator embedding --dims batch=3,seq=5,vocab=8,hidden=7 "
                                  "--mesh 2")
                   .at("RRR = S0R, RR")),
      ElementsAre(forward(3 * 5 * 7, "0")));
  // Causal: half of 2 matmuls of 16 x 16 x 8, for each of a rank's 2 heads.
  const json heads =
      strategies_by_name("--operator attention --dims batch=1,seq=16,heads=4,head_dim=8 --mesh 2")
          .at("RRS0R = RRS0R, RRS0R, RRS0R");
  EXPECT_EQ(heads.at("forward_flops"), 2 * 2 * 16 * 16 * 8);
  EXPECT_THAT(calls_of(heads), IsEmpty());
}

TEST(Resharding, TakesTheCheapestWayThereAndBack) {
  const auto steps = [](const std::string& ends) {
    return calls_in(answer_of("shard --dims m=4096,n=8192 --mesh 2x4 --reshard " + ends)["steps"]);
  };
  constexpr int all = 4096 * 8192;
  // An all-gather counts its result, and not the shard.
  EXPECT_THAT(steps("S01R->RR"), ElementsAre(call("forward", "all_gather", all, "01"),
                                             call("backward", "slice", all / 8, "01")));
  EXPECT_THAT(steps("S1R->RS1"), ElementsAre(call("forward", "all_to_all", all / 4, "1"),
                                             call("backward", "all_to_all", all / 4, "1")));
  // Cutting first leaves a quarter to gather.
  EXPECT_THAT(steps("S0R->RS1"), ElementsAre(call("forward", "slice", all / 8, "1"),
                                             call("forward", "all_gather", all / 4, "0"),
                                             call("backward", "slice", all / 8, "0"),
                                             call("backward", "all_gather", all / 2, "1")));
  EXPECT_THAT(steps("S0R+P1->S0S1"), ElementsAre(call("forward", "reduce_scatter", all / 2, "1"),
                                                 call("backward", "all_gather", all / 2, "1")));
  EXPECT_THAT(steps("S0S1->S0S1"), IsEmpty());
}

TEST(Strategies, BadFlagsAreNamed) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"--einsum ab,bc,cd->ad --dims a=2 --mesh 2", "takes two operands and a result"},
      {"--einsum mm,mn->mn --dims m=2,n=2 --mesh 2", "m appears twice in mm"},
      {"--einsum mk,n->mn --dims m=2,n=2,k=2 --mesh 2", "k must appear in two of its terms"},
      {"--einsum mk,kn->mn --dims m=2,n=2 --mesh 2", "it must give k, m, n"},
      {"--einsum mk,kn->mn --dims m=2,n=0,k=2 --mesh 2", "n of --dims is '0'"},
      {"--einsum mk,kn->mn --dims m=1e9,n=1e9,k=1e9 --mesh 2", "too large"},
      {linear + "2x2x2x2", "one to three axes"},
      {linear + "2x0", "an axis of --mesh is '0'"},
      {linear + "2 --out plan", "--out does not go with --einsum"},
      {linear + "2 --set parallel.tp=2", "parallel.tp has no effect"},
      {linear + "2 --cluster dgx-v100", "no bf16 rate"},
      {"--operator reshape --dims a=4,b=4 --into c=15 --mesh 2", "hold as many elements"},
      {"--operator gelu --dims a=4 --mesh 2 --bias", "--bias does not go with --operator"},
      {"--reshard S0R->S2R --dims a=4,b=4 --mesh 2x2", "names axis 2, which the mesh lacks"},
      {"--reshard S0S0->RR --dims a=4,b=4 --mesh 2x2", "names axis 0 twice"},
      {"--reshard RR->S01R --dims a=2,b=4 --mesh 2x2", "don't divide"},
      {"--reshard RR->RR+P0 --dims a=2,b=4 --mesh 2x2", "no collective makes a partial sum"},
      {"llama3-8b --mesh 2x4", "--mesh does not go with a config"}};
  for (const auto& [flags, cause] : cases)
    EXPECT_THAT(refusal_of("shard " + flags), HasSubstr(cause)) << flags;
}

}  // namespace
}  // namespace stepcast::test
