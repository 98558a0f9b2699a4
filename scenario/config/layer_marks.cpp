#include "scenario/config/layer_marks.h"

#include <map>
#include "core/integers.h"

namespace stepcast {

void mark_layers(Model& model, bool LayerSpec::* flag, std::string_view prefix,
                 const std::function<bool(int)>& is_marked, bool marks_mtp) {
  std::map<std::pair<int, bool>, int> index_of;
  std::vector<LayerSpec> specs;
  const auto place = [&](int old, bool marked) {
    const auto [entry, is_new] = index_of.try_emplace({old, marked}, length(specs));
    if (is_new) {
      specs.emplace_back(model.specs[old]).*flag = marked;
      if (marked) specs.back().name.insert(0, prefix);
    }
    return entry->second;
  };
  std::vector<int> pattern(model.layers);
  for (int layer = 0; layer < model.layers; ++layer)
    pattern[layer] = place(model.spec_index(layer), is_marked(layer));
  if (model.mtp_layers > 0)
    model.mtp_spec = place(model.mtp_spec.value_or(model.spec_index(model.layers - 1)), marks_mtp);
  model.specs = std::move(specs);
  model.pattern = std::move(pattern);
}

}  // namespace stepcast
