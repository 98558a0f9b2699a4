#include "tools/traces/chakra/groups.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "core/plain_text.h"
#include "core/quantity.h"
#include "core/text.h"
#include "formats/json_text.h"

namespace stepcast::chakra {
namespace {

using Json = nlohmann::json;

/// As many as the largest network has.
constexpr int max_ranks = 1 << 21;
/// In all the groups that a trace defines, since one number there can stand for `max_ranks`.
constexpr std::int64_t max_members = 1 << 25;

bool is_id(const std::string& name) { return is_digits(name) && name.size() <= 18; }

void add_group(const std::string& id, const Json& members, Groups& groups) {
  if (!is_id(id))
    throw InputError(
        fmt::format("a group is called '{}', but an id is a whole number.", excerpt(id)));
  if (!members.is_array()) throw InputError(fmt::format("group {} is not a list of ranks.", id));
  for (const Json& member : members) {
    if (!member.is_number() || member < 0 || member >= max_ranks || member != member.get<Rank>())
      throw InputError(fmt::format("group {} lists {}, which is not a rank's number.", id,
                                   member.is_primitive() ? excerpt(member.dump()) : "a list"));
  }
  std::vector<Rank>& ranks = groups[std::stoll(id)] = members.get<std::vector<Rank>>();
  std::ranges::sort(ranks);
  if (const auto twice = std::ranges::adjacent_find(ranks); twice != ranks.end())
    throw InputError(fmt::format("group {} lists rank {} twice.", id, *twice));
}

Json parse_groups(const std::string& text, const std::string& source) {
  std::set<std::string> ids;
  const auto refuse_repeats = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > 0 && event == Json::parse_event_t::object_start)
      throw InputError(R"(a group is not a list of ranks, as in {"1": [0, 1]}.)");
    if (depth == 1 && event == Json::parse_event_t::key && !ids.insert(parsed).second)
      throw InputError(fmt::format("group {} is given twice.", excerpt(parsed)));
    return true;
  };
  return parse_json(text, source, refuse_repeats);
}

}  // namespace

Groups read_group_file(const std::filesystem::path& path, std::vector<std::string>* warnings) {
  const std::string text = read_text(path, 1024_MiB);
  Groups groups;
  bool is_sorted = true;
  at_location({path.string()}, [&] {
    const Json file = parse_groups(text, path.string());
    if (!file.is_object())
      throw InputError(R"(it is not a JSON object of groups, as in {"1": [0, 1]}.)");
    for (const auto& item : file.items()) {
      add_group(item.key(), item.value(), groups);
      is_sorted = is_sorted && std::is_sorted(item.value().begin(), item.value().end());
    }
  });
  if (!is_sorted && warnings != nullptr)
    warnings->push_back("not modelled: the order of the ranks in " + path.string() +
                        " (rings run in ascending order).");
  return groups;
}

std::string group_file(const Groups& groups) {
  std::vector<std::string> lines;
  for (const auto& [id, ranks] : groups)
    lines.push_back(fmt::format("\n\"{}\": [{}]", id, fmt::join(ranks, ", ")));
  return fmt::format("{{{}\n}}\n", fmt::join(lines, ","));
}

void add_group_definitions(const std::string& definitions, Groups& groups) {
  // A Python list around one string of JSON. Other metadata nodes hold other things.
  if (definitions.size() < 4) return;
  const std::string text = definitions.substr(2, definitions.size() - 4);
  check_json_depth(text);
  const Json list = Json::parse(text, nullptr, false);
  if (!list.is_array()) return;
  std::int64_t members = 0;
  for (const auto& [id, ranks] : groups) members += length(ranks);
  for (const Json& group : list) {
    if (!group.is_object() || !group.contains("pg_name") || !group["pg_name"].is_string()) continue;
    // A node that names such a group is refused when it is read.
    const auto id = group["pg_name"].get<std::string>();
    if (!is_id(id)) continue;
    add_group(id, group.value("ranks", Json::array()), groups);
    // PyTorch lists no ranks for the whole job, but gives their number.
    std::vector<Rank>& ranks = groups[std::stoll(id)];
    if (const Json size = group.value("group_size", Json());
        ranks.empty() && size.is_number_unsigned() && size <= max_ranks) {
      members += size.get<int>();
      if (members > max_members) {
        throw InputError(fmt::format("its groups have more members than the limit of {}.",
                                     with_commas(max_members)));
      }
      ranks.resize(size.get<int>());
      std::iota(ranks.begin(), ranks.end(), 0);
    }
  }
}

}  // namespace stepcast::chakra
