// The table of commands, for the package in stepcast/. Its _core.pyi describes each function.

#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <iostream>
#include <mutex>

#include "api/commands.h"
#include "cli/cli.h"
#include "results/plots/image.h"
#include "results/plots/plot.h"
#include "results/progress.h"

namespace stepcast {
namespace {

namespace py = pybind11;

/// Receives the seconds so far, a line of progress, and any lines that the command had to say.
using Listener = std::function<void(double, const std::string&, const std::vector<std::string>&)>;

/// Releases the GIL, and takes it back only to report progress and to look for Ctrl-C.
template <class Work>
auto interruptibly(Work work, const Listener& listener) {
  std::mutex mutex;
  std::vector<std::string> notes;
  const auto notify = [&](const std::string& line) {
    const std::scoped_lock lock(mutex);
    notes.push_back(line);
  };
  const auto tick = [&](const std::vector<ActivityLog::Entry>& entries) {
    std::unique_lock lock(mutex);
    const std::vector<std::string> news = std::exchange(notes, {});
    lock.unlock();
    const py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    listener(entries.empty() ? 0 : entries.front().seconds, progress_line(entries), news);
  };
  const py::gil_scoped_release released;
  std::optional<decltype(work(notify))> result;
  watch([&] { result = work(notify); }, tick);
  if (!notes.empty()) tick({});
  return std::move(result).value();
}

/// A name in a user's file may hold bytes that aren't UTF-8.
py::str text_of(const std::string& bytes) {
  return py::reinterpret_steal<py::str>(
      PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}

struct Answer {
  Report report;
};

Answer call(const std::string& name, std::map<std::string, std::vector<std::string>> values,
            std::optional<std::string> text, const Listener& listener) {
  return interruptibly(
      [&](const auto& notify) {
        Answer answer{
            call_command(find_command(name), {std::move(values), std::move(text), notify, true})};
        Report& report = answer.report;
        report.warn(report.warnings_in_text);
        report.warn(write_plots(report));
        return answer;
      },
      listener);
}

py::str written(const Answer& answer, Format format, const Listener& listener) {
  return text_of(interruptibly(
      [&](const auto&) {
        std::string all;
        write_report(answer.report, format, [&](const std::string& part) { all += part; });
        return all;
      },
      listener));
}

Figure draw(const Answer& answer, const std::string& kind,
            const std::array<std::string, 3>& columns, const Listener& listener) {
  const Report& report = answer.report;
  PlotOptions options{.columns = {columns[0], columns[1], columns[2]}};
  if (!kind.empty())
    options.kind = parse_option<PlotKind>("kind", kind, key_type::choice<PlotKind>());
  if (report.draw)
    return interruptibly([&](const auto&) { return report.draw(options); }, listener);
  if (report.plots.empty()) throw InputError("this result has no plot.");
  if (!(kind + columns[0] + columns[1] + columns[2]).empty())
    throw InputError("this result has one plot, which takes no kind or columns.");
  return interruptibly([&](const auto&) { return report.plots.front().figure(); }, listener);
}

py::list describe_commands() {
  using namespace py::literals;
  py::list commands;
  for (const Command* command : listed_commands()) {
    py::list options;
    for (const Option& option : command->options) {
      const ValueType::Kind kind = option.type.kind;
      options.append(
          py::dict("name"_a = option.name, "help"_a = option.help, "default"_a = option.fallback,
                   "required"_a = option.required, "repeatable"_a = option.repeatable,
                   "is_operand"_a = option.position == Option::Position::operand,
                   "is_switch"_a = kind == ValueType::Kind::flag,
                   "is_count"_a = kind == ValueType::Kind::count,
                   "is_path"_a = kind == ValueType::Kind::path, "choices"_a = option.type.choices));
    }
    commands.append(
        py::dict("name"_a = command->name, "summary"_a = command->summary, "options"_a = options));
  }
  return commands;
}

void bind_answer(py::module_& module) {
  py::class_<Figure>(module, "Figure")
      .def_property("title", &Figure::title, &Figure::set_title)
      .def("svg", &svg_of)
      .def(
          "save",
          [](const Figure& figure, const std::string& path) {
            std::vector<std::string> warnings;
            write_plot(figure, path, warnings);
            return warnings;
          },
          py::call_guard<py::gil_scoped_release>());
  py::class_<Answer>(module, "Answer")
      .def_property_readonly(
          "json",
          [](const Answer& answer) { return to_json(answer.report.fields, answer.report.tables); })
      .def("field",
           [](const Answer& answer, const std::string& name) {
             const Field* field = find_field(answer.report.fields, name);
             const bool is_table = std::ranges::count(answer.report.tables, name, &Table::name) > 0;
             return to_json_line(field != nullptr && !is_table ? Record{*field} : Record());
           })
      .def_property_readonly("warnings",
                             [](const Answer& answer) {
                               py::list all;
                               for (const std::string& warning : answer.report.warnings)
                                 all.append(text_of(warning));
                               return all;
                             })
      .def_property_readonly("files",
                             [](const Answer& answer) {
                               return std::vector<std::string>(answer.report.files.begin(),
                                                               answer.report.files.end());
                             })
      .def_property_readonly(
          "failed",
          [](const Answer& answer) { return answer.report.status == Report::Status::failed; })
      .def_property_readonly("serves",
                             [](const Answer& answer) { return answer.report.wait != nullptr; })
      .def_property_readonly("extras",
                             [](const Answer& answer) {
                               std::vector<std::string> names;
                               names.reserve(answer.report.extras.size());
                               for (const auto& entry : answer.report.extras)
                                 names.push_back(entry.first);
                               return names;
                             })
      .def("text", [](const Answer& answer,
                      const Listener& listener) { return written(answer, Format::text, listener); })
      .def("csv", [](const Answer& answer,
                     const Listener& listener) { return written(answer, Format::csv, listener); })
      .def("extra",
           [](const Answer& answer, const std::string& name, const Listener& listener) {
             return interruptibly(
                 [&](const auto&) { return to_json({}, {answer.report.extras.at(name)()}); },
                 listener);
           })
      .def("draw", &draw);
}

}  // namespace
}  // namespace stepcast

PYBIND11_MODULE(_core, module) {
  namespace py = pybind11;
  module.attr("version") = STEPCAST_VERSION;
  static const py::handle input_error =
      py::exception<stepcast::InputError>(module, "InputError", PyExc_ValueError).release();
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(std::move(thrown));
    } catch (const stepcast::InputError& error) {
      PyErr_SetObject(input_error.ptr(), stepcast::text_of(error.what()).ptr());
    }
  });
  stepcast::bind_answer(module);
  module.def("commands", &stepcast::describe_commands);
  module.def("call", &stepcast::call);
  module.def(
      "main",
      [](const std::vector<std::string>& words) {
        return stepcast::cli::run_cli(words, std::cout, std::cerr);
      },
      py::call_guard<py::gil_scoped_release>());
}
