#include "formats/imported.h"

#include <algorithm>

namespace stepcast {

void Imported::set(ImportedValue value) {
  std::erase_if(values, [&](const ImportedValue& old) { return old.key == value.key; });
  values.push_back(std::move(value));
}

const ImportedValue* Imported::find(std::string_view key) const {
  const auto found = std::ranges::find(values, key, &ImportedValue::key);
  return found == values.end() ? nullptr : &*found;
}

}  // namespace stepcast
