#pragma once

#include "tools/frameworks/megatron/flags.h"

namespace stepcast::megatron {

/// Whether the text holds the list of arguments that Megatron prints as it starts.
bool is_log(std::string_view text);

/// Adds the flag that gives an argument this value, which is spelt as Python prints it.
void add_argument(Launch& launch, const std::string& name, const std::string& value, int line);

/// The flags that would give the log's first list of arguments, with the tokenizer's size.
Launch read_log(std::string_view text, const std::string& path);

}  // namespace stepcast::megatron
