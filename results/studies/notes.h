#pragma once

#include <map>

#include "results/studies/result_table.h"

namespace stepcast {

/// Some rows' warnings and caveats, each once, numbered from 1 as they first occur.
class Notes {
 public:
  explicit Notes(const std::vector<ResultRow>& rows);

  [[nodiscard]] const std::vector<std::string>& texts() const { return texts_; }
  /// Ascending.
  [[nodiscard]] const std::set<int>& numbers_of(const ResultRow& row) const {
    return by_row_.at(row.index);
  }

 private:
  std::vector<std::string> texts_;
  std::map<int, std::set<int>> by_row_;
};

}  // namespace stepcast
