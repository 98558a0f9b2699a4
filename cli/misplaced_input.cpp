#include "cli/misplaced_input.h"

#include <fmt/format.h>

#include <array>

#include "core/lists.h"
#include "core/plain_text.h"
#include "core/suggestion.h"
#include "formats/file_kind.h"

namespace stepcast::cli {
namespace {

/// The files that the message is about: the operands that it names, and what it is placed at.
std::vector<std::string> files_blamed(const Request& request, const std::string& message) {
  std::vector<std::string> files = request.further_operands;
  if (request.operand) files.insert(files.begin(), *request.operand);
  std::erase_if(files,
                [&](const std::string& file) { return message.find(file) == std::string::npos; });
  files.push_back(message.substr(0, message.find(':')));
  // One that is too large is placed where it is named, as in "job.yaml:2: x.json is larger".
  if (const std::size_t end = message.find(" is larger than"); end != std::string::npos) {
    const std::size_t colon = message.rfind(": ", end);
    const std::size_t start = colon == std::string::npos ? 0 : colon + 2;
    files.push_back(message.substr(start, end - start));
  }
  return files;
}

}  // namespace

void refuse_misplaced_file(const Command& command, const Request& request,
                           const std::string& message) {
  for (const std::string& path : files_blamed(request, message)) {
    const std::optional<FileKind> kind = recognise_file(path);
    if (!kind || contains(split(kind->readers, " "), command.name)) continue;
    throw InputError(Location{path}, fmt::format("it is {}, which `stepcast {}` doesn't read. {}",
                                                 kind->name, command.name, kind->advice));
  }
}

InputError unknown_flag_error(const Command& command, std::string flag) {
  flag = excerpt(flag.substr(0, flag.find('=')));
  if (command.name == "replay") {
    if (flag == "--logical-topology-configuration" || flag.starts_with("--htsim")) {
      return InputError(fmt::format("{} is a flag of ASTRA-sim's {} backend. {}", flag,
                                    flag.starts_with("--htsim") ? "htsim" : "ns-3", ns3_advice));
    }
    if (contains(
            std::array{"--num-passes", "--total-stat-rows", "--stat-row", "--run-name", "--path"},
            flag)) {
      return InputError(flag +
                        " is a flag of ASTRA-sim 1.0, whose text workloads are not read. Convert "
                        "them with Chakra's chakra_converter, and leave the flag out.");
    }
  }
  std::vector<std::string> names;
  names.reserve(command.flags.size());
  for (const Flag& known : command.flags) names.emplace_back(known.name);
  const std::optional<std::string> match =
      close_match(flag.substr(std::min(flag.find_first_not_of('-'), flag.size())), names);
  std::string advice = command.operand.ends_with("ARGS]") ? " A script's own go after --." : "";
  if (match) advice = " Did you mean --" + *match + "?";
  return InputError(fmt::format("unrecognised option '{}'.{} See `stepcast {} --help`.", flag,
                                advice, command.name));
}

}  // namespace stepcast::cli
