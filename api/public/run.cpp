#include <fmt/format.h>
#include <fmt/ranges.h>

#include <stdexcept>

#include "results/fields.h"
#include "scenario/stragglers.h"
#include "stepcast/stepcast.h"

namespace stepcast {
namespace {

Result result_of(const Scenario& scenario) {
  Prediction prediction = simulate(scenario);
  add_stragglers(scenario, prediction);
  Result result{.warnings = prediction.warnings};
  for (const Field& field : run_record(scenario, prediction)) {
    const auto keep = [&]<class Value>(const Value& value) {
      if constexpr (std::is_arithmetic_v<Value>) {
        result.numbers[field.name] = static_cast<double>(value);
      } else if constexpr (std::is_same_v<Value, std::string>) {
        result.texts[field.name] = value;
      } else {
        result.texts[field.name] = fmt::to_string(fmt::join(value, list_separator));
      }
    };
    std::visit(keep, field.value);
  }
  return result;
}

}  // namespace

Result run(const std::string& config, const std::vector<std::string>& overrides) {
  try {
    return at_location({config},
                       [&] { return result_of(read_scenario(load_settings(config, overrides))); });
  } catch (const InputError& error) {
    throw std::invalid_argument(error.what());
  }
}

}  // namespace stepcast
