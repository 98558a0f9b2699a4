#include "results/studies/notes.h"

#include "core/integers.h"

namespace stepcast {

Notes::Notes(const std::vector<ResultRow>& rows) {
  std::map<std::string, int> numbers;
  for (const ResultRow& row : rows) {
    std::set<int>& own = by_row_[row.index];
    for (const auto& [column, opening] : {std::pair{"caveats", ""}, {"warnings", "Warning: "}}) {
      for (const std::string& item : row.list(column)) {
        const auto [known, is_new] = numbers.try_emplace(opening + item, length(texts_) + 1);
        if (is_new) texts_.push_back(known->first);
        own.insert(known->second);
      }
    }
  }
}

}  // namespace stepcast
