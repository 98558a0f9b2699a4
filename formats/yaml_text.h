#pragma once

// What every reader of YAML shares.

#include <string>

#include "core/error.h"

namespace YAML {
class Exception;
class Node;
}  // namespace YAML

namespace stepcast {

/// Advice on a line that uses another format's syntax. Empty if it doesn't.
std::string yaml_syntax_advice(const std::string& line);

/// Quotes the line that is most likely at fault, with its number unless `start.line` is 0.
InputError yaml_syntax_error(const std::string& text, const YAML::Exception& error,
                             const Location& start);

/// Throws a YAML::Exception for a character outside any value, such as a comma after the last
/// bracket. `YAML::LoadAll` would produce empty documents from it until the memory is full.
void check_documents_end(const std::string& text);

/// Throws an InputError without a location if the document, with its aliases expanded, is too
/// large or recursive.
void check_aliases(const YAML::Node& document);

}  // namespace stepcast
