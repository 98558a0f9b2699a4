#include "tools/traces/chakra/trace.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/plain_text.h"

namespace stepcast::chakra {

const std::vector<double>& StepcastAttributes::list(const std::string& name, int count,
                                                    double most) const {
  const auto found = numbers.find(name);
  const auto is_sane = [&](double number) { return number >= 0 && number <= most; };
  if (found == numbers.end() || length(found->second) != count ||
      !std::ranges::all_of(found->second, is_sane))
    throw InputError(
        fmt::format("stepcast.{} must be a list of {} numbers from 0 on.", name, count));
  return found->second;
}

int StepcastAttributes::whole(const std::string& name) const {
  return has(name) ? static_cast<int>(std::min(list(name, 1).front(), 0x1p30)) : 0;
}

std::string StepcastAttributes::text(const std::string& name) const {
  const auto found = texts.find(name);
  return found == texts.end() ? "" : found->second;
}

std::string describe(const Node& node) {
  return fmt::format("node {} ('{}')", node.id, excerpt(node.name));
}

}  // namespace stepcast::chakra
