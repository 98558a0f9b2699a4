#pragma once

#include <algorithm>
#include <vector>

namespace stepcast {

template <class List, class Item>
bool contains(const List& list, const Item& item) {
  return std::ranges::find(list, item) != std::ranges::end(list);
}

/// As `std::erase_if`, which doesn't take a SmallVector.
template <class List, class Predicate>
int erase_where(List& list, Predicate predicate) {
  const auto [first, last] = std::ranges::remove_if(list, predicate);
  const auto count = static_cast<int>(last - first);
  list.erase(first, last);
  return count;
}

template <class List, class Item>
int erase_all(List& list, const Item& item) {
  return erase_where(list, [&](const auto& each) { return each == item; });
}

template <class List>
void sort_unique(List& list) {
  std::ranges::sort(list);
  list.erase(std::unique(list.begin(), list.end()), list.end());
}

}  // namespace stepcast
