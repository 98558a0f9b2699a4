#pragma once

// Reads STG's sharding spreadsheets: a CSV for each module, and perhaps a JSON file beside it.

#include <filesystem>

#include "workload/sheets/sheet.h"

namespace stepcast {

/// Throws an InputError that names the line and the row. Shapes are checked only once they have
/// values.
Sheet read_sheet(const std::filesystem::path& path);

/// By name: those of the folder's sheets that a model is linked from. The names of its files tell
/// which kind of layer that is. Unless `attention_folder` is empty, attention's sheets are its.
std::map<std::string, Sheet> read_sheet_folder(const std::filesystem::path& folder,
                                               bool has_experts,
                                               const std::filesystem::path& attention_folder);

}  // namespace stepcast
