#include "tools/frameworks/common/commands.h"

#include "core/files.h"
#include "core/lists.h"
#include "core/plain_text.h"
#include "tools/frameworks/megatron/launch.h"
#include "tools/frameworks/shell/launchers.h"

namespace stepcast {
namespace {

FieldValue ranks_of(const ProgramCall& call, const ImportSource& source) {
  megatron::Flags launcher(source.path);
  launcher.add_words(shell::slurm_directives(source.text));
  launcher.add_words(call.launcher);
  if (launcher.all().contains("num-processes"))
    launcher.add("world-size", launcher.all().at("num-processes"));
  try {
    if (launcher.has("hostfile") && launcher.has("nproc-per-node") && !launcher.has("nnodes"))
      throw Undetermined("the hostfile gives the number of nodes");
    return {std::to_string(megatron::world_size(launcher)), {source.path, call.program.line}};
  } catch (const Undetermined& cause) {
    return {"", {source.path}, cause.what()};
  }
}

/// A word of which nothing is known, and that is no flag's value, may be any number of flags.
bool hides_flags(const shell::Words& words, std::size_t at) {
  if (words[at].text != "?") return false;
  return at == 0 || words[at].uncertainty.starts_with("$@") ||
         !words[at - 1].text.starts_with("--") || contains(words[at - 1].text, '=');
}

}  // namespace

std::optional<ProgramCall> program_call(const shell::Words& command) {
  if (command.empty() || contains(std::array{"echo", "printf", "cat", "cp"}, command[0].text))
    return std::nullopt;
  for (auto word = command.begin(); word != command.end(); ++word) {
    const bool is_module = word != command.begin() && (word - 1)->text == "-m" &&
                           !word->text.starts_with("torch.distributed") &&
                           contains(word->text, '.');
    if (is_module || word->text.ends_with(".py"))
      return ProgramCall{{command.begin(), word}, *word, {word + 1, command.end()}};
  }
  return std::nullopt;
}

shell::Words given_words(const ImportSource& source) {
  shell::Words words;
  for (const std::string& argument : source.arguments()) words.push_back({argument});
  return words;
}

shell::Words given_flags(const ImportSource& source) {
  shell::Words words = given_words(source);
  if (words.empty() || words[0].text.starts_with("--")) return words;
  throw InputError({source.path},
                   fmt::format("the arguments after -- must be flags, as in --NAME VALUE, but the "
                               "first is '{}'.",
                               excerpt(words[0].text)));
}

Fields flag_fields(const shell::Words& words, const std::string& path, const std::string& prefix) {
  shell::Words known;
  for (std::size_t at = 0; at < words.size(); ++at) {
    if (!hides_flags(words, at)) known.push_back(words[at]);
  }
  megatron::Flags flags(path);
  flags.add_words(known);
  Fields fields(path);
  for (const auto& [name, flag] : flags.all()) {
    FieldValue field{
        flag.values.empty() ? "true" : flag.text(), {path, flag.line}, flag.uncertainty};
    for (const shell::Word& value : flag.values) {
      if (field.uncertainty.empty()) field.uncertainty = value.uncertainty;
    }
    std::string spelt = name;
    std::ranges::replace(spelt, '-', '_');
    fields.set(prefix + spelt, field);
  }
  return fields;
}

void read_calls(Translation& t, const std::vector<ProgramCall>& calls, const CallReader& read) {
  for (const ProgramCall& call : calls) {
    Fields fields = read(call);
    fields.set(ranks_field, ranks_of(call, t.source));
    if (&call == calls.data()) t.fields = fields;
    t.fields.mark_differences_uncertain(fields,
                                        "the script has several launches, which differ in it");
    for (std::size_t at = 0; at < call.arguments.size(); ++at) {
      const std::string remark = "any further flags: " + call.arguments[at].uncertainty;
      if (hides_flags(call.arguments, at) && !contains(t.config.undetermined, remark))
        t.config.undetermined.push_back(remark);
    }
  }
}

std::optional<std::filesystem::path> find_named_file(const std::string& name,
                                                     const std::filesystem::path& beside) {
  std::string known = name;
  if (const std::size_t gap = name.rfind('?'); gap != std::string::npos) {
    // Only a whole folder may be unknown.
    if (!name.substr(gap).starts_with("?/")) return std::nullopt;
    known = name.substr(std::min(name.find_first_not_of('/', gap + 1), name.size()));
  }
  // The shell's reader takes $PWD to be the script's folder, but the job may start further up.
  const std::string here =
      (std::filesystem::absolute(beside).lexically_normal().parent_path() / "").string();
  if (known.starts_with(here)) known.erase(0, here.size());
  if (known.empty()) return std::nullopt;
  if (const auto near = beside.parent_path() / known; path_exists(near))
    return near.lexically_normal();
  for (auto folder = std::filesystem::absolute(beside).lexically_normal();
       folder.has_relative_path();) {
    folder = folder.parent_path();
    if (path_exists(folder / known)) return (folder / known).lexically_normal();
  }
  return path_exists(known) ? std::optional<std::filesystem::path>(known) : std::nullopt;
}

std::filesystem::path require_named_file(const Fields& fields, const std::string& field) {
  const FieldValue& named = fields.all().at(field);
  const bool is_ambiguous = !named.uncertainty.empty() && !contains(named.text, '?');
  const auto found = find_named_file(named.text, named.where.source);
  if (found && !is_ambiguous) return *found;
  if (!named.uncertainty.empty()) {
    throw InputError(named.where,
                     fmt::format("the file that {} names is undetermined: {}. Give the script's "
                                 "variables with --env, and its arguments after --.",
                                 field, named.uncertainty));
  }
  throw fields.error(field,
                     "but no such file is beside this one, in a folder above it, or in the "
                     "working folder.");
}

}  // namespace stepcast
