#pragma once

// What every reader of YAML shares.

#include <string>

#include "core/error.h"

namespace YAML {
class Exception;
class Node;
}  // namespace YAML

namespace stepcast {

/// The habit from other formats that a line shows, as advice. Empty if it shows none.
std::string advice_on(const std::string& line);

/// Quotes the line that is likeliest at fault. Unless `start.line` is 0, it gives its number too.
InputError yaml_syntax_error(const std::string& text, const YAML::Exception& error,
                             const Location& start);

/// Throws a YAML::Exception for a mark outside any value, such as a comma after the last bracket.
/// `YAML::LoadAll` would make empty documents of it until the memory is full.
void check_documents_end(const std::string& text);

/// Throws an InputError without a place if the document, with its aliases written out, is too
/// large or never ends.
void check_aliases(const YAML::Node& document);

}  // namespace stepcast
