#include "core/error.h"

namespace stepcast {

std::string Location::text() const {
  return line > 0 ? source + ":" + std::to_string(line) : source;
}

InputError::InputError(const std::string& message) : std::runtime_error(message) {}

InputError::InputError(const Location& where, const std::string& message)
    : std::runtime_error(where.text() + ": " + message), placed_(true) {}

InputError InputError::placed_at(const Location& where) const {
  return placed_ ? *this : InputError(where, what());
}

}  // namespace stepcast
