#pragma once

// Names that are planned. Whoever meets one that isn't there yet says so, and suggests no other.

#include <string>
#include <string_view>
#include <vector>

namespace stepcast {

const std::vector<std::string>& unbuilt_keys();
/// Also for a key below one of them.
bool is_unbuilt_key(std::string_view key);
/// `key` may also be a flag, with its dashes.
bool is_unbuilt_value(std::string_view key, std::string_view value);
bool is_unbuilt_preset(std::string_view name);

}  // namespace stepcast
