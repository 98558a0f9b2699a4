#pragma once

#include <algorithm>

namespace stepcast {

template <class List, class Item>
bool contains(const List& list, const Item& item) {
  return std::ranges::find(list, item) != std::ranges::end(list);
}

}  // namespace stepcast
