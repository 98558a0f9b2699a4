#pragma once

#include "scenario/config/settings.h"
#include "workload/documents.h"

namespace stepcast {

/// `training.documents`: a length, a list of lengths, or a table's path, which is made absolute.
Documents read_documents(Settings& settings);

/// A table has a column `length` and perhaps one of `count`, or nothing but lengths, in one column
/// or one line. `source` is what messages call it.
Documents parse_document_table(const std::string& bytes, const std::string& source);

}  // namespace stepcast
