#include "stepcast/stepcast.h"
#include "support/json_results.h"

namespace stepcast::test {
namespace {

TEST(Api, GivesEveryScalarFieldOfTheCommand) {
  const Result result = run("llama3-70b", {"parallel.tp=16", "parallel.pp=2"});
  const Exit exit =
      stepcast("run llama3-70b --set parallel.tp=16 --set parallel.pp=2 --format json");
  const auto answer = nlohmann::json::parse(exit.out);
  for (const auto& field : answer.items()) {
    const nlohmann::json& value = field.value();
    if (value.is_string()) {
      EXPECT_EQ(result.texts.at(field.key()), value.get<std::string>());
    } else if (value.is_boolean()) {
      EXPECT_EQ(result.numbers.at(field.key()), value.get<bool>() ? 1 : 0);
    } else if (value.is_number()) {
      EXPECT_EQ(result.numbers.at(field.key()), value.get<double>());
    }
  }
  EXPECT_EQ(result.numbers.at("parameters"), 70'553'706'496);
  ASSERT_EQ(result.warnings.size(), 1);
  EXPECT_EQ("warning: " + result.warnings.front() + "\n", exit.err);
}

TEST(Api, BadInputIsAnInvalidArgument) {
  EXPECT_THAT([] { run("llama3-70b", {"parallel.tp=6"}); },
              testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr("parallel.tp")));
}

}  // namespace
}  // namespace stepcast::test
