#include "formats/yaml_text.h"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <sstream>
#include <utility>

#include "core/plain_text.h"
#include "core/quantity.h"
#include "core/text.h"

namespace stepcast {
namespace {

/// The same limit as for a config file.
constexpr Bytes max_document_size = 1_MiB;
constexpr int max_yaml_depth = 64;

/// Counts each value's characters, and one for the separator after it.
void add_size(const YAML::Node& node, int depth, Bytes& size) {
  size += Bytes(1 + std::ssize(node.Scalar()));
  if (size > max_document_size || depth > max_yaml_depth) {
    throw InputError(fmt::format(
        "with its aliases written out, it passes the limit of {}. Does one refer to itself?",
        size > max_document_size ? pretty(max_document_size)
                                 : counted(max_yaml_depth, "", "levels")));
  }
  for (const auto& entry : node) {
    if (node.IsMap()) add_size(entry.first, depth + 1, size);
    add_size(node.IsMap() ? entry.second : static_cast<const YAML::Node&>(entry), depth + 1, size);
  }
}

class DocumentStarts : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(last_start_, mark.pos) == mark.pos)
      throw YAML::ParserException(mark, "a comma or other mark stands outside any value");
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t,
                const std::string&) override {}
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                  YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}

 private:
  int last_start_ = -1;
};

}  // namespace

std::string yaml_syntax_advice(const std::string& line) {
  const std::string content = trimmed(line);
  if (content.starts_with("```")) return "Remove the ``` fences around the config.";
  if (content.starts_with('#')) return "";
  if (content.starts_with("//") || content.find(" //") < content.find('#'))
    return "A comment starts with #, not with //.";
  // JSON may be indented with tabs, and its keys are quoted.
  if (content.find_first_not_of("\"{}[]") == 0 && line.find('\t') < line.find_first_not_of(" \t"))
    return "It is indented with a tab. Use spaces.";
  return "";
}

InputError yaml_syntax_error(const std::string& text, const YAML::Exception& error,
                             const Location& start) {
  std::string_view rest = text;
  int faulty_line = error.mark.line + 1;
  std::string quoted;
  std::string advice;
  // The parser often stops some lines after the cause.
  for (int number = 1; number <= error.mark.line + 1 && advice.empty() && !rest.empty(); ++number) {
    const std::string line(take_line(rest));
    if (trimmed(line).empty()) continue;
    faulty_line = number;
    quoted = excerpt(trimmed(line));
    advice = yaml_syntax_advice(line);
  }
  // yaml-cpp reports its recursion limit with this message.
  if (error.msg == YAML::ErrorMsg::BAD_FILE) advice = "It is nested too deeply.";
  if (advice.empty()) advice = "Check the brackets, quotes and indentation here and just above.";
  return {{start.source, start.line > 0 ? faulty_line : 0},
          fmt::format("'{}' is not valid YAML or JSON: {}. {}", quoted, error.msg, advice)};
}

void check_documents_end(const std::string& text) {
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  for (DocumentStarts starts; parser.HandleNextDocument(starts);) {
  }
}

void check_aliases(const YAML::Node& document) {
  Bytes size;
  add_size(document, 0, size);
}

}  // namespace stepcast
