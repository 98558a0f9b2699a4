#include "workload/sheets/extent.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "core/error.h"
#include "support/property.h"

namespace stepcast::test {
namespace {

const Symbols symbols{{"Seq", {"Seq", 256}},
                      {"Head", {"Head", 16}},
                      {"sp", {.powers = {0, 1, 0, 0}}},
                      {"tp", {.powers = {0, 0, 1, 0}}}};

TEST(Extent, KeepsAxesApartFromSizes) {
  const std::vector<Extent> shape =
      evaluate_list("(Seq/sp)/tp, Seq/(tp*sp), (Head+2*Head)/tp, Seq/1, 0.5*Seq", symbols);
  EXPECT_EQ(shape[0].text(), "Seq/sp/tp");
  EXPECT_EQ(shape[1].text(), "Seq/sp/tp");
  EXPECT_EQ(shape[2].size_text(), "Head+2*Head (48)");
  EXPECT_EQ(shape[3].text(), "Seq");
  EXPECT_EQ(shape[4].numerator, 128);
  EXPECT_EQ(evaluate("(Seq-1)/sp + 1/sp", symbols).numerator, 256);
  EXPECT_EQ(evaluate("1E+00 + 2.5e1*4E-01", symbols).numerator, 11);
  EXPECT_EQ(evaluate("Head/Seq", symbols).size_text(), "Head/Seq (1/16)");
}

TEST(Extent, FollowsArithmetic) {
  for_all([] {
    const int a = draw(0, 99);
    const int b = draw(1, 99);
    const int c = draw(1, 99);
    const Extent value = evaluate(fmt::format("{0} - {1}/{2}*{0} + -({0}-{2})/{1}", a, b, c), {});
    // Over the common denominator b c.
    RC_ASSERT(value.numerator * b * c == value.denominator * (a * b * c - b * b * a - (a - c) * c));
    RC_ASSERT(value.denominator > 0);
  });
}

TEST(Extent, SaysWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"Seq Head", "lacks an operator or a comma before 'Head'"},
      {"Seq/", "lacks a number or a symbol at its end"},
      {"(Seq", "lacks a closing parenthesis"},
      {"Seq/(Head-16)", "divides by 0"},
      {"Seq/sp+1", "adds Seq/sp and 1"},
      {"Heads", "the symbol Heads has no value. Did you mean Head?"},
      {std::string(200, '(') + "1", "nests too deeply"},
      {"Seq, Head", "is a list"}};
  for (const auto& each : cases) {
    EXPECT_THAT([&] { evaluate(each.first, symbols); },
                testing::ThrowsMessage<InputError>(testing::HasSubstr(each.second)));
  }
  EXPECT_THROW(evaluate("99999999999*99999999999", symbols), InputError);
}

}  // namespace
}  // namespace stepcast::test
