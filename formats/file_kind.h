#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace stepcast {

inline constexpr std::string_view ns3_advice =
    "Packets are not simulated here. Give --network-configuration the topology file that its "
    "TOPOLOGY_FILE names, or the network file of its analytical backend, or use --cluster.";  /// What
                                                                                              /// a
                                                                                              /// file
                                                                                              /// is,
                                                                                              /// for
                                                                                              /// the
                                                                                              /// message
                                                                                              /// of
                                                                                              /// a
                                                                                              /// command
                                                                                              /// that
                                                                                              /// can't
                                                                                              /// use
                                                                                              /// it.
struct FileKind {
  /// As in "a Megatron log".
  std::string_view name;
  /// The commands that read such files, with spaces between them.
  std::string_view readers;
  /// What to do with it instead, as sentences.
  std::string_view advice;
};

/// Identifies a file by its extension and first 64 KiB, also if gzipped. Absent if that is unclear.
std::optional<FileKind> recognise_file(const std::filesystem::path& path);

}  // namespace stepcast
