#pragma once

// Profiled operator graphs, as three tools write them. The user's guide describes the formats.

#include <filesystem>
#include <iosfwd>
#include <map>

#include "core/csv_table.h"
#include "tools/partition/profile/operator_graph.h"

namespace stepcast {

enum class ProfileFormat : std::uint8_t { parmesan, pipedream, dnn_partitioning, config };
template <>
inline constexpr auto enum_names<ProfileFormat> =
    std::array{"parmesan", "pipedream", "dnn-partitioning", "config"};

struct ProfileOptions {
  /// Parmesan's table of edges. If empty, it is the file beside the nodes.
  std::filesystem::path edges;
  Duration time_unit = 1_us;
  Bytes size_unit = 1_MB;
  /// What the optimizer keeps, in multiples of the weights.
  double optimizer_states = 2;
  /// Gives a size to a tensor that has only a time.
  Bandwidth bandwidth;
};

struct Profile {
  ProfileFormat format = ProfileFormat::config;
  /// Parmesan's `<arch>`: what output files are called after.
  std::string name;
  OperatorGraph graph;
  /// The input files, starting with that of the nodes.
  std::vector<std::filesystem::path> files;
  /// The cluster's limits, if the file gives them.
  std::optional<int> devices;
  std::optional<Bytes> memory;
  std::vector<std::string> warnings;

  /// Kept to be written again: Parmesan's nodes and edges, or PipeDream's lines.
  std::vector<CsvTable> tables;
  std::vector<std::string> lines;
};

/// Decides by the file's name and its keys. A file in none of the profile formats is a config.
ProfileFormat format_of_profile(const std::filesystem::path& path);

/// The path is either of the two tables, or what their names begin with.
Profile read_parmesan(const std::filesystem::path& path, const ProfileOptions& options);
Profile read_pipedream(const std::filesystem::path& path, const ProfileOptions& options);
Profile read_dnn_partitioning(const std::filesystem::path& path, const ProfileOptions& options);

// These write the input again, with each operator's stage.
void write_parmesan_nodes(std::ostream& out, const Profile& profile,
                          const std::vector<int>& stages);
void write_parmesan_edges(std::ostream& out, const Profile& profile);
void write_pipedream(std::ostream& out, const Profile& profile, const std::vector<int>& stages);
/// As dnn-partitioning writes a split. `loads` is by stage.
void write_dnn_split(std::ostream& out, const Profile& profile, const std::vector<int>& stages,
                     const std::vector<Duration>& loads);

/// What PipeDream's runtime reads. `devices` and `depths` are by stage.
struct MappingConf {
  std::vector<int> stage_of_module;
  std::vector<std::vector<int>> devices;
  /// The forward passes that a stage runs ahead of its first pair of a forward and a backward.
  std::vector<int> depths;
};
void write_mapping_conf(std::ostream& out, const MappingConf& conf);

}  // namespace stepcast
