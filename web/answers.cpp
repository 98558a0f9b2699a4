#include "web/answers.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/work_context.h"
#include "results/plots/image.h"
#include "results/plots/plot.h"
#include "results/studies/presentation.h"
#include "results/studies/study_report.h"
#include "tools/compare/cases.h"
#include "tools/frameworks/emit.h"
#include "tools/search/space.h"
#include "web/limits.h"

namespace stepcast::web {
namespace {

std::string output_of(const Report& report, Format format) {
  std::string all;
  write_report(report, format, [&](const std::string& part) { all += part; });
  return all;
}

Json extra_of(const Report& report, const std::string& name) {
  return Json::parse(to_json({}, {report.extras.at(name)()})).at(name);
}

Report checked_run(const Caller& call, const Json& keys) {
  check_run_cost(settings_of(keys));
  return call("run", arguments_of(keys));
}

std::string pipeline_of(const Report& report, const Json& request) {
  const Json zoom = request.value("zoom", Json{0, 1});
  const Zoom shown{zoom.at(0).get<double>(), zoom.at(1).get<double>()};
  if (shown.from < 0 || shown.to > 1 || shown.to - shown.from < 1e-7)
    throw InputError("zoom must be two ascending shares of the step, from 0 to 1.");
  return svg_of(report.draw({.kind = PlotKind::pipeline, .zoom = shown}));
}

Json run_answer(const Caller& call, const Json& request) {
  const Report report = checked_run(call, request.at("keys"));
  return {{"result", Json::parse(output_of(report, Format::json))},
          {"resolved", page_keys(extra_of(report, "keys"))},
          {"figures",
           {{"breakdown", svg_of(report.draw({PlotKind::breakdown}))},
            {"stages", svg_of(report.draw({PlotKind::stages}))},
            {"pipeline", pipeline_of(report, request)}}}};
}

Json fixes_answer(const Caller& call, const Json& request) {
  return {{"fixes", extra_of(checked_run(call, request.at("keys")), "fixes")}};
}

Json paste_answer(const Caller& call, const Json& request) {
  constexpr const char* name = "the pasted text";
  const auto text = request.at("text").get<std::string>();
  if (is_own_config(text)) {
    const PageJob job = job_of_config({name, text});
    return {{"keys", job.keys}, {"warnings", job.warnings}};
  }
  const auto imported_on = [&](const Json& machine) -> Json {
    const Report report =
        call("import", {{{"file", {name}}, {"set", arguments_of(machine).values.at("set")}}, text});
    return {{"keys", page_keys(extra_of(report, "keys"))}, {"warnings", report.warnings}};
  };
  // A framework's batch and degrees may depend on the hardware, which its files don't name. The
  // form's size counts only if the file has none.
  const Json machine = request.value("machine", Json::object());
  Json unsized = machine;
  unsized.erase("cluster.devices");
  unsized.erase("cluster.unused_devices");
  Json own = imported_on(unsized);
  const auto gives = [&](const char* key) { return !own["keys"].value(key, "").empty(); };
  return gives("cluster.devices") || gives("parallel.dp") ? own : imported_on(machine);
}

/// The rows as they are shown: a label, the known metrics, and a remark.
Json shown_rows(const ResultTable& table) {
  Json shown{{"headings", Json::array()}, {"rows", Json::array()}};
  const std::vector<Column> columns = metric_columns(table);
  for (const Column& column : columns)
    shown["headings"].push_back(
        {{"name", column.name}, {"text", column.heading}, {"is_detail", column.is_detail}});
  const Footnotes notes(table.rows());
  for (const ResultRow& row : table.rows()) {
    Json cells = Json::array();
    for (const Column& column : columns) cells.push_back(column.shown(row));
    shown["rows"].push_back(
        {{"label", table.label(row)},
         {"layout", row.is_simulated() ? table.layout(row) : ""},
         {"cells", cells},
         {"remark", remark_on(table, row)},
         {"notes",
          notes.numbers.contains(row.index) ? Json(notes.numbers.at(row.index)) : Json::array()}});
  }
  shown["notes"] = notes.texts;
  return shown;
}

/// The page of a report is made at once, because making it later would repeat the search.
Json rows_answer(const Report& report, std::initializer_list<PlotKind> kinds) {
  const std::string csv = output_of(report, Format::csv);
  Json answer{{"result", Json::parse(output_of(report, Format::json))},
              {"csv", csv},
              {"figures", Json::array()},
              {"sentences", report.warnings_in_text}};
  if (report.tables.front().rows.empty()) return answer;
  const ResultTable table(csv);
  answer["table"] = shown_rows(table);
  answer["sentences"] = recommendation(table);
  if (table.fitting().empty()) return answer;
  for (const PlotKind kind : kinds) {
    if (kind != PlotKind::cost || table.fitting().front().has("cost"))
      answer["figures"].push_back(svg_of(report.draw({kind})));
  }
  answer["report"] = report.page();
  return answer;
}

Json search_answer(const Caller& call, const Json& request) {
  check_size(settings_of(request.at("keys")));
  Arguments arguments = arguments_of(request.at("keys"));
  arguments.values["top"] = {"8"};
  Json answer = rows_answer(call("search", arguments), {PlotKind::breakdown});
  for (Json& row : answer["result"]["results"]) row["changes"] = page_keys(row["changes"]);
  return answer;
}

Json compare_answer(const Caller& call, const Json& request) {
  // As overrides, the job's keys would beat each entry's own.
  const Arguments arguments{{{"config", {job_name}}}, config_text(request.at("keys"))};
  const Study study(job_name, {}, arguments.config_text);
  if (study.compare().empty()) throw InputError("add a cluster to compare.");
  const std::vector<ClusterCase> cases = list_cases(study);
  if (length(cases) * length(cases.front().jobs) > max_compared_options)
    refuse_size(fmt::format("it needs more than {} searches", max_compared_options));
  for (const ClusterCase& entry : cases) {
    for (const JobCase& job : entry.jobs) check_size(job.settings);
  }
  return rows_answer(call("compare", arguments), {PlotKind::ranking, PlotKind::cost});
}

Json pins_answer(const Caller& call, const Json& request) {
  const Json& pins = request.at("pins");
  if (length(pins) > max_pins) refuse_size(fmt::format("it has more than {} pins", max_pins));
  std::vector<Record> rows;
  Json resolved = Json::array();
  for (const Json& keys : pins) {
    const std::string letter = fmt::format("{:c}", 'A' + length(rows));
    const Report run = at_location({"pin " + letter}, [&] { return checked_run(call, keys); });
    resolved.push_back(page_keys(extra_of(run, "keys")));
    // A dotted column names a row in the figure, as a swept key does.
    rows.push_back(join_records({{{"pinned.run", letter}}, run.fields}));
  }
  Json answer = rows_answer(rows_report(std::move(rows), {}, {}), {PlotKind::breakdown});
  answer["resolved"] = resolved;
  return answer;
}

Json download_answer(const Caller& call, const Json& request) {
  const Json& keys = request.at("keys");
  const auto what = request.at("what").get<std::string>();
  if (what == "config") return {{"text", config_text(keys)}};
  const Report report = checked_run(call, keys);
  if (what == "csv") return {{"text", output_of(report, Format::csv)}};
  const Settings settings = settings_of(keys);
  if (what == "report") {
    check_report_cost(settings);
    return {{"text", report.page()}};
  }
  if (what != "command") throw InputError("download a config, command, csv or report.");
  const std::optional<std::string_view> framework = framework_to_emit(settings);
  if (!framework) {
    throw InputError(fmt::format("Stepcast has no launch command for the software {}.",
                                 settings.text("software.name")));
  }
  Arguments arguments = arguments_of(keys);
  arguments.values["emit"] = {std::string(*framework)};
  const Report launch = call("run", arguments);
  return {{"text", output_of(launch, Format::text)}, {"warnings", launch.warnings}};
}

Json parse_request(const std::string& body) {
  return Json::parse(body, [](int depth, Json::parse_event_t, Json&) {
    if (depth > max_request_depth) refuse_size("it is nested too deeply");
    return true;
  });
}

}  // namespace

const Question* find_question(std::string_view name) {
  static constexpr std::array<Question, 7> all{{{"run", run_answer, run_time_limit},
                                                {"fixes", fixes_answer, run_time_limit},
                                                {"paste", paste_answer, run_time_limit},
                                                {"pins", pins_answer, run_time_limit},
                                                {"download", download_answer, run_time_limit},
                                                {"search", search_answer, search_time_limit},
                                                {"compare", compare_answer, search_time_limit}}};
  const auto* const found = std::ranges::find(all, name, &Question::name);
  return found == all.end() ? nullptr : &*found;
}

Json answer(const Question& question, const Caller& call, const std::string& body) {
  WorkContext context = WorkContext::of_thread();
  context.may_use_files = false;
  const ScopedContext without_files(context);
  try {
    Json request = Json::object();
    try {
      request = parse_request(body);
      return question.answer(call, request);
    } catch (const InputError& error) {
      return {
          {"error", error_of(error, question.name == "run" ? request.at("keys") : Json::object(),
                             request.value("edited", ""))}};
    }
  } catch (const Json::exception& error) {
    return {{"error", {{"message", fmt::format("the request is malformed: {}", error.what())}}}};
  }
}

Json start_of_page(const Caller& call, const PageJob& job) {
  return {{"schema", Json::parse(output_of(call("schema", {}), Format::text))},
          {"searched_keys", searched_keys()},
          {"max_pins", max_pins},
          {"keys", job.keys},
          {"warnings", job.warnings}};
}

}  // namespace stepcast::web
