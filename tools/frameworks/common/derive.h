#pragma once

#include <functional>
#include <stdexcept>

#include "formats/imported.h"

namespace stepcast {

/// Thrown on reading a setting that the file leaves open.
class Undetermined : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Runs `rule`. If that throws Undetermined, those of `keys` that it hasn't set are left without a
/// value, and the cause is noted.
void derive_keys(Imported& config, const std::vector<std::string>& keys, const Location& where,
                 const std::function<void()>& rule);

/// Starts a comment whose KEY=VALUE says what no flag can.
inline constexpr std::string_view key_comment = "# stepcast: ";

/// The values of a script's key comments.
std::vector<ImportedValue> commented_keys(std::string_view text, const std::string& path);

}  // namespace stepcast
