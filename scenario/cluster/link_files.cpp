#include "scenario/cluster/link_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <span>

#include "core/csv_table.h"
#include "core/lists.h"
#include "core/plain_text.h"
#include "core/text.h"
#include "scenario/cluster/ns3_topology.h"
#include "scenario/config/checks.h"

namespace stepcast {
namespace {

/// Reads 3, "device 3" and "GPU3", and also 3.0 or 3e+00 from a column of floats.
std::optional<std::int64_t> device_number(const std::string& name) {
  std::string rest = lowercase(without_spaces(name));
  for (const std::string_view word : {"device", "gpu", "npu"}) {
    if (rest.starts_with(word)) rest.erase(0, rest.find_first_not_of("_-", word.size()));
  }
  // This is NumPy's default format. Without the plus sign, 2e1 may be a switch's name.
  if (rest.find("e+") != std::string::npos) {
    double number = -1;
    const char* const end = rest.data() + rest.size();
    if (std::from_chars(rest.data(), end, number).ptr == end) rest = fmt::format("{}", number);
  }
  rest = without_zero_decimals(rest);
  if (!is_digits(rest) || rest.size() > 12) return std::nullopt;
  return parse_count(rest);
}

/// In a matrix, a column without a digit in its name holds the user's own notes.
bool is_device_column(const std::string& column) {
  return column.find_first_of("0123456789") != std::string::npos;
}

class LinkReader {
 public:
  explicit LinkReader(int devices) : devices_(devices) {
    for (int device = 0; device < devices; ++device)
      graph_.node_of_device.push_back(graph_.add_node({fmt::format("device{}", device), device}));
  }

  SwitchGraph read_list(const CsvTable& table) && {
    std::set<std::pair<int, int>> listed;
    std::map<int, std::pair<Location, std::set<int>>> neighbours;
    for (const CsvTable::Row& row : table.rows()) {
      const int from = node(row, "from");
      const int to = node(row, "to");
      if (from == to) throw row.error("to", "which is the link's other end too.");
      if (listed.emplace(from, to); listed.contains({to, from})) {
        throw InputError(
            row.where(),
            "this link is listed the other way round too, but a row is both directions. "
            "Remove it or, for a second cable, swap its ends.");
      }
      const Bandwidth rate = row.parsed("bandwidth", parse_bandwidth);
      const Duration latency =
          row.gives("latency") ? row.parsed("latency", parse_duration) : Duration();
      if (rate.per_second < 0) throw row.error("bandwidth", "but it can't be below 0.");
      if (latency < Duration()) throw row.error("latency", "but it can't be below 0.");
      graph_.join({from, to, rate.per_second, latency});
      for (const auto& [one, other] : {std::pair{from, to}, {to, from}})
        neighbours.try_emplace(one, row.where(), std::set<int>())
            .first->second.second.insert(other);
    }
    for (const auto& [number, seen] : neighbours) {
      if (number < devices_ || length(seen.second) > 1) continue;
      throw InputError(
          seen.first,
          fmt::format("'{}' is no device, and as a switch it leads nowhere. Is it misspelt?",
                      excerpt(graph_.nodes[number].name)));
    }
    return std::move(graph_);
  }

  /// The corner cell may give the unit. A cell is from its row's device to its column's.
  SwitchGraph read_matrix(const CsvTable& table) && {
    const std::string& corner = table.columns().front();
    const std::string unit = units().contains(corner) ? units().at(corner) : "";
    // Zero needs no unit, and a cell may have its own.
    const auto rate_in = [&](const std::string& cell) {
      if (without_zero_decimals(cell) == "0") return Bandwidth();
      return parse_bandwidth(cell.ends_with('s') ? cell : cell + unit);
    };
    const std::vector<std::pair<std::string, int>> columns = device_columns(table);
    std::set<int> seen;
    for (const CsvTable::Row& row : table.rows()) {
      const int from = device(row.text(corner), row.where());
      if (!seen.insert(from).second)
        throw InputError(row.where(), fmt::format("device {} has a row already.", from));
      for (const auto& [column, to] : columns) {
        if (to == from || !row.gives(column)) continue;
        const Bandwidth rate = row.parsed(column, rate_in);
        if (rate.per_second < 0) throw row.error(column, "but it can't be below 0.");
        if (rate.per_second > 0) graph_.edges.push_back({from, to, rate.per_second});
      }
    }
    return std::move(graph_);
  }

 private:
  /// Headers lose their letter case, so "GB/s" and "Gb/s" would be one.
  static const std::map<std::string, std::string>& units() {
    static const std::map<std::string, std::string> known{{"gbyte/s", " GB/s"},
                                                          {"gbit/s", " Gb/s"}};
    return known;
  }

  [[nodiscard]] int device(const std::string& name, const Location& where) const {
    const std::optional<std::int64_t> number = device_number(name);
    if (number && *number < devices_) return static_cast<int>(*number);
    throw InputError(where, fmt::format("'{}' is an unknown device. The cluster has 0 to {}.",
                                        excerpt(name), devices_ - 1));
  }

  [[nodiscard]] std::vector<std::pair<std::string, int>> device_columns(
      const CsvTable& table) const {
    std::vector<std::pair<std::string, int>> columns;
    std::set<int> seen;
    for (const std::string& column : std::span(table.columns()).subspan(1)) {
      if (!is_device_column(column)) continue;
      const int number = device(column, table.header_location());
      if (!seen.insert(number).second)
        throw InputError(table.header_location(),
                         fmt::format("device {} has two columns.", number));
      columns.emplace_back(column, number);
    }
    return columns;
  }

  int node(const CsvTable::Row& row, const char* column) {
    const std::string& name = row.text(column);
    if (name.empty()) throw row.error(column, "");
    if (device_number(name)) return device(name, row.where());
    const auto [entry, is_new] = switches_.try_emplace(lowercase(name), length(graph_.nodes));
    if (is_new) graph_.add_node({name, 0, 1});
    return entry->second;
  }

  int devices_;
  SwitchGraph graph_;
  std::map<std::string, int> switches_;
};

std::optional<SwitchGraph> ns3_graph(const std::filesystem::path& path) {
  const std::string text = read_text(path, 256_MiB);
  return is_ns3_topology(text) ? std::optional(read_ns3_topology(text, path.string()))
                               : std::nullopt;
}

CsvTable read_link_table(const std::filesystem::path& path) {
  CsvTable table = CsvTable::read(path, {"bandwidth", "device", "gbyte/s", "gbit/s", "gb/s"});
  if (table.has("gb/s"))
    throw InputError(table.header_location(),
                     "a header's letter case is ignored, so write GByte/s or Gbit/s.");
  return table;
}

}  // namespace

int devices_in_links(const std::filesystem::path& path) {
  if (const std::optional<SwitchGraph> graph = ns3_graph(path))
    return length(graph->node_of_device);
  const CsvTable table = read_link_table(path);
  std::vector<std::string> names = table.columns();
  for (const CsvTable::Row& row : table.rows())
    names.insert(names.end(), {row.text("from"), row.text("to")});
  std::int64_t highest = 0;
  for (const std::string& name : names)
    highest = std::max(highest, device_number(name).value_or(0));
  return static_cast<int>(std::min(highest + 1, device_limit()));
}

SwitchGraph read_links(const std::filesystem::path& path, int devices) {
  if (std::optional<SwitchGraph> graph = ns3_graph(path)) {
    if (length(graph->node_of_device) == devices) return std::move(*graph);
    throw InputError({path.string()}, fmt::format("it has {} NPUs, but the cluster has {} devices.",
                                                  length(graph->node_of_device), devices));
  }
  const CsvTable table = read_link_table(path);
  if (table.has("bandwidth")) {
    table.require({"from", "to"});
    for (const std::string& own : table.own_columns({"from", "to", "bandwidth", "latency"})) {
      const bool is_latency = own.find("delay") != std::string::npos && !table.has("latency");
      if (!is_latency && own != "count" && own != "cables" && own != "links") continue;
      throw InputError(
          table.header_location(),
          fmt::format("the column {} would be ignored. {}", excerpt(own),
                      is_latency ? "Call it latency."
                                 : "Give each cable a row, or multiply the bandwidth."));
    }
    return LinkReader(devices).read_list(table);
  }
  return LinkReader(devices).read_matrix(table);
}

std::vector<int> read_placement(const std::filesystem::path& path, int ranks) {
  const CsvTable table = CsvTable::read(path, {"rank"});
  table.require({"rank", "device"});
  std::vector<int> devices(ranks, -1);
  std::map<int, int> rank_on;
  for (const CsvTable::Row& row : table.rows()) {
    const auto number = [&](const char* column, std::int64_t count) {
      const std::optional<std::int64_t> named = device_number(row.text(column));
      const std::string cell = named ? std::to_string(*named) : row.value(column);
      return at_location(row.where(), [&] { return checked_count(column, cell, 0, count - 1); });
    };
    const int rank = number("rank", ranks);
    if (devices[rank] >= 0) throw row.error("rank", "which has a device already.");
    devices[rank] = number("device", device_limit());
    if (const auto [entry, is_new] = rank_on.try_emplace(devices[rank], rank); !is_new)
      throw row.error("device", fmt::format("which rank {} has already.", entry->second));
  }
  if (const auto missing = std::ranges::find(devices, -1); missing != devices.end()) {
    throw InputError({path.string()}, fmt::format("rank {} has no device. The job has {} ranks.",
                                                  missing - devices.begin(), ranks));
  }
  return devices;
}

std::optional<std::vector<int>> listed_placement(const std::string& text, int ranks) {
  const std::vector<std::string> numbers = split(text, " ,");
  if (length(numbers) < 2 || text.find_first_not_of("0123456789 ,") != std::string::npos)
    return std::nullopt;
  if (length(numbers) != ranks) {
    throw InputError(fmt::format("parallel.placement lists {} devices, but the job has {} ranks.",
                                 numbers.size(), ranks));
  }
  std::vector<int> devices;
  std::set<int> taken;
  for (const std::string& number : numbers) {
    devices.push_back(
        checked_count("a device in parallel.placement", number, 0, device_limit() - 1));
    if (!taken.insert(devices.back()).second)
      throw InputError(fmt::format("parallel.placement lists device {} twice.", number));
  }
  return devices;
}

}  // namespace stepcast
