#pragma once

#include <algorithm>
#include <vector>

namespace stepcast {

template <class List, class Item>
bool contains(const List& list, const Item& item) {
  return std::ranges::find(list, item) != std::ranges::end(list);
}

template <class Item>
void sort_unique(std::vector<Item>& list) {
  std::ranges::sort(list);
  list.erase(std::unique(list.begin(), list.end()), list.end());
}

}  // namespace stepcast
