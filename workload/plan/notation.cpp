#include "workload/plan/notation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/error.h"
#include "core/plain_text.h"
#include "core/quantity.h"

namespace stepcast {

Notation::Notation(const Mesh& mesh, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const AxisList real = mesh.nontrivial_axes({name});
    axes_.push_back(real.empty() ? -1 : real.front());
  }
}

std::string Notation::digits(const AxisList& axes) const {
  std::string text;
  for (const Axis axis : axes)
    text += std::to_string(std::ranges::find(axes_, axis) - axes_.begin());
  return text;
}

std::string Notation::text(const Placement& placement) const {
  std::string text = placement.split.empty() ? "R" : "";
  for (const AxisList& axes : placement.split) text += axes.empty() ? "R" : "S" + digits(axes);
  if (placement.partial.empty()) return text;
  std::string partial = digits(placement.partial);
  std::ranges::sort(partial);
  return text + "+P" + partial;
}

std::string Notation::name(const Operator* kind, const std::vector<Placement>& operands) const {
  const bool is_dot = kind->pattern == Pattern::matmul && operands.back().split.empty();
  const char* infix = is_dot ? " dot " : kind->infix;
  std::string name = text(operands.back());
  for (int input = 0; input + 1 < length(operands); ++input)
    name += (input == 0 ? " = " : infix) + text(operands[input]);
  return name;
}

std::string Notation::route(const std::vector<Placement>& placements) const {
  std::string route;
  for (const Placement& each : placements) route += (route.empty() ? "" : " -> ") + text(each);
  return route;
}

Placement Notation::placement(const std::string& text, int dimensions) const {
  const auto error = [&](const std::string& cause) {
    return InputError(fmt::format("the placement '{}' {}.", excerpt(text), cause));
  };
  const std::string letters = lowercase(without_spaces(text));
  Placement placement;
  std::string seen;
  for (std::size_t at = 0; at < letters.size();) {
    const bool is_partial = letters.compare(at, 2, "+p") == 0;
    const char letter = letters[at];
    at += is_partial ? 2 : 1;
    const std::size_t end = std::min(letters.find_first_not_of("0123456789", at), letters.size());
    if ((letter == 'r') != (end == at) || (letter != 'r' && letter != 's' && !is_partial))
      throw error("is not written like S0R, RS01 or S0R+P1");
    AxisList& axes = is_partial ? placement.partial : placement.split.emplace_back();
    for (; at < end; ++at) {
      const int digit = letters[at] - '0';
      if (digit >= length(axes_))
        throw error(fmt::format("names axis {}, which the mesh lacks", digit));
      if (seen.find(letters[at]) != std::string::npos)
        throw error(fmt::format("names axis {} twice", digit));
      seen += letters[at];
      if (axes_[digit] >= 0) axes.push_back(axes_[digit]);
    }
  }
  std::ranges::sort(placement.partial);
  if (dimensions == 0 && length(placement.split) == 1 && placement.split.front().empty())
    placement.split.clear();
  if (length(placement.split) == dimensions) return placement;
  throw error(fmt::format("has {}, and the tensor has {}",
                          counted(length(placement.split), "dimension", "dimensions"), dimensions));
}

std::vector<Placement> Notation::operands(const std::string& name, const Graph& graph,
                                          const Op& op) const {
  std::vector<std::string> words = split(name, " ,=");
  std::erase_if(words, [](const std::string& word) {
    return word == "x" || word == "dot" || word == "+" || word == "*";
  });
  if (words.size() != op.inputs.size() + 1) {
    throw InputError(fmt::format("it must place the result and {}, as in S0R = S0R x RR.",
                                 counted(length(op.inputs), "input", "inputs")));
  }
  std::vector<Placement> operands;
  operands.reserve(words.size());
  for (int input = 0; input < length(op.inputs); ++input)
    operands.push_back(placement(words[input + 1], length(graph[op.inputs[input]].dims)));
  operands.push_back(placement(words.front(), length(graph[op.outputs.front()].dims)));
  return operands;
}

std::vector<Placement> Notation::placements(const std::string& route, int dimensions) const {
  std::vector<Placement> all;
  for (const std::string& word : split(route, "->")) all.push_back(placement(word, dimensions));
  if (length(all) >= 2) return all;
  throw InputError(fmt::format("'{}' is not written like 'S0R -> RS0'.", excerpt(route)));
}

std::vector<std::string> plan_axes(const Mesh& mesh) {
  std::vector<std::string> names;
  for (const Axis axis : mesh.nontrivial_axes({"dp", "sp", "tp", "expert_dp", "expert_tp", "ep"}))
    names.push_back(mesh.name(axis));
  return names;
}

}  // namespace stepcast
