#include "tools/traces/existing_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <regex>
#include <set>

#include "core/activity.h"
#include "core/seal.h"
#include "tools/traces/chakra/find_files.h"
#include "tools/traces/chakra/groups.h"
#include "tools/traces/chakra/trace_file.h"

namespace stepcast {
namespace {

namespace fs = std::filesystem;

bool holds_anything(const fs::path& path) { return !first_bytes(path, 1).empty(); }

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code missing;
  return fs::equivalent(a, b, missing);
}

/// Null if the file is no trace.
const chakra::Trace* trace_at(const fs::path& path, chakra::TraceReader& reader) {
  try {
    return &reader.read(path);
  } catch (const InputError&) {
    return nullptr;
  }
}

/// "mb2.m5.matmul", or without the micro-batch. Every schema keeps the names.
bool has_generated_name(const chakra::Node& node) {
  std::string_view name = node.name;
  const auto take_numbered = [&](std::string_view prefix) {
    const std::size_t dot = name.find_first_not_of("-0123456789", prefix.size());
    if (!name.starts_with(prefix) || dot == prefix.size() || dot != name.find('.')) return false;
    name.remove_prefix(dot + 1);
    return dot != std::string_view::npos;
  };
  take_numbered("mb");
  return take_numbered("m");
}

void check_own_trace(const fs::path& path, chakra::TraceReader& reader) {
  const chakra::Trace* trace = trace_at(path, reader);
  const std::string checksum = trace == nullptr ? "" : trace->attributes.text("checksum");
  if (trace != nullptr && !checksum.empty()) {
    if (checksum != trace_checksum(*trace, chakra::Schema::v4)) throw edited_file_error(path);
    return;
  }
  if (trace != nullptr && std::ranges::all_of(trace->nodes, has_generated_name)) return;
  std::string what = "no trace that Stepcast wrote";
  if (trace != nullptr)
    what = trace->is_recorded ? "a recording of PyTorch" : "a trace that Stepcast didn't write";
  throw InputError(fmt::format("{} is {}, and would be lost. Remove it, or choose another name.",
                               path.string(), what));
}

/// A trace that doesn't name its group file may have been made with any.
bool may_need(const fs::path& path, const fs::path& group_file, bool if_unnamed) {
  chakra::TraceReader reader;
  const chakra::Trace* trace = trace_at(path, reader);
  if (trace == nullptr || trace->is_recorded) return false;
  const std::string named = trace->attributes.text("group_file");
  return named.empty() ? if_unnamed : is_same_file(path.parent_path() / named, group_file);
}

/// Whether a group file named after the trace exists, as w.json does for w.0.et.
bool has_own_group_file(const fs::path& trace) {
  const std::string name = trace.filename().string();
  const std::size_t rank = name.rfind(".0.");
  return rank != std::string::npos &&
         path_exists(trace.parent_path() / (name.substr(0, rank) + ".json"));
}

/// Files in the folder, or up to two levels down, that may be the first trace of a job.
std::vector<fs::path> first_traces_in(const fs::path& folder, const fs::path& own_extension) {
  static const std::regex rank_0("(^|[^0-9])0+([^0-9]|$)");
  static const std::regex trace_ending(R"(\.(et|eg|json)(\.gz)?$)");
  std::vector<fs::path> found;
  std::error_code unreadable;
  for (fs::recursive_directory_iterator
           entry(folder, fs::directory_options::skip_permission_denied, unreadable),
       end;
       entry != end; entry.increment(unreadable)) {
    if (entry.depth() > 1) entry.disable_recursion_pending();
    const fs::path& path = entry->path();
    const std::string name = path.lexically_relative(folder).string();
    if (name.find('0') != std::string::npos && std::regex_search(name, rank_0) &&
        (path.extension() == own_extension || std::regex_search(name, trace_ending)) &&
        holds_anything(path))
      found.push_back(path);
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace

std::string trace_checksum(const chakra::Trace& trace, chakra::Schema schema) {
  // FNV-1a, a word at a time.
  std::uint64_t sum = 0xcbf29ce484222325;
  const auto add = [&](std::uint64_t word) { sum = (sum ^ word) * 0x100000001b3; };
  for (const chakra::Node& node : trace.nodes) {
    const chakra::NodeWork& work = node.work;
    add(node.id);
    add(static_cast<std::uint64_t>(work.kind));
    add(work.comm_type ? 1 + static_cast<std::uint64_t>(*work.comm_type) : 0);
    for (const auto& size : {work.num_ops, work.tensor_size, work.comm_size}) add(size.value_or(0));
    add(schema == chakra::Schema::json ? 0 : work.duration_micros);
    add(node.ctrl_deps.size());
    for (const std::uint64_t parent : node.data_deps) add(parent);
  }
  return fmt::format("{:016x}", sum);
}

bool has_earlier_traces(const TraceFiles& names, int ranks) {
  chakra::TraceReader reader;
  Activity activity("earlier traces checked", ranks);
  bool any = false;
  for (Rank rank = 0; rank < ranks; ++rank) {
    activity.count(rank);
    if (!holds_anything(names.trace_of(rank))) continue;
    check_own_trace(names.trace_of(rank), reader);
    any = true;
  }
  if (!path_exists(names.trace_of(ranks))) return any;
  throw InputError(fmt::format(
      "{} is left from a job with more than these {} ranks, and would be replayed with them. "
      "Remove those traces, or choose another name.",
      names.trace_of(ranks).string(), ranks));
}

std::string reason_to_keep_groups(const TraceFiles& names) {
  const fs::path path = names.folder / names.group_file;
  if (!holds_anything(path)) return "";
  const bool has_usual_name = names.group_file == chakra::default_group_file(names.pattern);
  const fs::path own = names.trace_of(0);
  const auto whole = [](const fs::path& each) { return fs::absolute(each).lexically_normal(); };
  // A name such as exp0.%d.et makes all of the job's own traces look like first ones.
  std::set<fs::path> own_traces;
  for (Rank rank = 0; path_exists(names.trace_of(rank)); ++rank)
    own_traces.insert(fs::weakly_canonical(whole(names.trace_of(rank))));
  for (const fs::path& other : first_traces_in(path.parent_path(), own.extension())) {
    if (!own_traces.contains(fs::weakly_canonical(whole(other))) &&
        may_need(other, path, !has_usual_name && !has_own_group_file(other)))
      return other.string() + " may need it";
  }
  if (whole(path).lexically_relative(whole(names.folder)).string().starts_with(".."))
    return "it is outside --output_dir, and so other jobs may need it";
  const bool is_as_written =
      read_file(path, 1024_MiB) == chakra::group_file(chakra::read_group_file(path));
  return is_as_written ? "" : "it is not as Stepcast wrote it";
}

}  // namespace stepcast
