#include "scenario/config/presets.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "results/command.h"

namespace stepcast {
namespace {

struct PresetsRequest : Request {
  using Request::Request;
  std::string name = operand("name", "[NAME]", "the preset", "The preset to show, or FOLDER/NAME.");
};

Report show_presets(const PresetsRequest& request) {
  if (!request.name.empty()) return {.text = {std::string(preset_called(request.name).text)}};
  Table presets{"presets"};
  std::string text;
  for (const std::string_view folder : preset_folders) {
    text += fmt::format("{:<10}{}\n", folder, fmt::join(preset_names(folder), " "));
    for (const std::string& name : preset_names(folder))
      presets.rows.push_back({{"folder", std::string(folder)}, {"name", name}});
  }
  text +=
      "\nShow one, with its sources: stepcast presets dgx-h100\n"
      "Start your own config:       stepcast presets examples/llama3-70b > job.yaml\n";
  return {.tables = {presets}, .text = {text}};
}

}  // namespace

Command presets_command() {
  return make_command(show_presets,
                      {"presets", 180, "List the presets, or show one with its sources.",
                       "stepcast presets devices/h100"});
}

}  // namespace stepcast
