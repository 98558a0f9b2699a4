#include "tools/traces/kineto/events.h"

#include <fmt/format.h>

#include <cmath>
#include "core/activity.h"
#include "core/error.h"
#include "core/lists.h"
#include "core/quantity.h"

namespace stepcast::kineto {
namespace {

/// The depths of the top object, the list of events, an event, and its arguments.
enum Depth : std::uint8_t { in_top = 1, in_list, in_event, in_args, max_depth = 64 };

/// Builds JSON only for the few values that are kept, so memory doesn't grow with the file.
class EventParser : public nlohmann::json_sax<Json> {
 public:
  EventParser(const std::vector<std::string_view>& wanted,
              const std::function<void(const Event&)>& take)
      : wanted_(wanted), take_(take) {}

  Json header() && {
    if (!has_events_)
      throw InputError("it has no traceEvents, as a trace of PyTorch's profiler has.");
    return std::move(header_);
  }

  bool null() override { return keep(nullptr); }
  bool boolean(bool value) override { return keep(value); }
  bool number_integer(std::int64_t value) override { return number(value); }
  bool number_unsigned(std::uint64_t value) override {
    return number(static_cast<std::int64_t>(value));
  }
  bool number_float(double value, const std::string& /*text*/) override {
    // Tools that rewrite JSON may turn 8 into 8.0.
    const bool is_whole = std::abs(value) < 0x1p53 && value == std::trunc(value);
    return is_whole ? number(static_cast<std::int64_t>(value)) : number(value);
  }
  bool binary(binary_t& /*value*/) override { return true; }

  bool string(std::string& value) override {
    if (!is_in_events_ || depth_ != in_event)
      return open_.empty() && target_ == nullptr ? true : keep(value);
    if (key_ == "ts" || key_ == "dur")
      throw InputError("its times are in quotes, whereas PyTorch's profiler writes numbers.");
    if (key_ == "ph") event_.phase = value;
    if (key_ == "cat") event_.category = value;
    if (key_ == "name") event_.name = value;
    if (key_ == "pid" || key_ == "tid")
      number(static_cast<std::int64_t>(std::hash<std::string>()(value) >> 12U));
    return true;
  }

  bool key(std::string& name) override {
    target_ = nullptr;
    if (!open_.empty()) {
      target_ = &(*open_.back())[name];
    } else if (depth_ == in_top && (name == "deviceProperties" || name == "distributedInfo")) {
      target_ = &header_[name];
    } else if (is_in_events_ && depth_ == in_args && key_ == "args" && contains(wanted_, name)) {
      target_ = &event_.args[name];
    }
    if (open_.empty() && depth_ <= in_event) key_ = name;
    return true;
  }

  bool start_object(std::size_t /*size*/) override {
    open(Json::value_t::object);
    if (!is_in_events_ || depth_ != in_event) return true;
    // The strings keep their buffers.
    for (std::string* text : {&event_.phase, &event_.category, &event_.name}) text->clear();
    event_.start = event_.duration = 0;
    event_.process = event_.thread = 0;
    event_.args.clear();
    return true;
  }

  bool end_object() override {
    if (is_in_events_ && depth_ == in_event) {
      if (++events_ % 4096 == 0) throw_if_cancelled();
      take_(event_);
    }
    return close();
  }

  bool start_array(std::size_t /*size*/) override {
    if (depth_ == in_top && key_ == "traceEvents") has_events_ = is_in_events_ = true;
    open(Json::value_t::array);
    return true;
  }

  bool end_array() override {
    if (depth_ == in_list) is_in_events_ = false;
    return close();
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::string_view what = error.what();
    const bool is_cut = what.find("end of input") != std::string::npos ||
                        what.find("missing closing quote") != std::string::npos;
    if (position <= 1)
      throw InputError(is_cut ? "it is empty."
                              : "it is not JSON, as a trace of PyTorch's profiler is.");
    throw InputError(
        fmt::format(is_cut ? fmt::runtime("it is a trace that is cut short, after {} bytes and {} "
                                          "events. Was the profiler still writing it?")
                           : fmt::runtime("it is not valid JSON at byte {}, after {} events."),
                    with_commas(static_cast<std::int64_t>(position) - 1), with_commas(events_)));
  }

 private:
  template <class Number>
  bool number(Number value) {
    if (!is_in_events_ || depth_ != in_event) return keep(value);
    if (key_ == "ts") event_.start = static_cast<double>(value);
    if (key_ == "dur") event_.duration = static_cast<double>(value);
    if constexpr (std::is_integral_v<Number>) {
      if (key_ == "pid") event_.process = value;
      if (key_ == "tid") event_.thread = value;
    }
    return true;
  }

  /// Where the next value goes, or null if it isn't kept.
  Json* next_slot() {
    if (!open_.empty() && open_.back()->is_array()) return &open_.back()->emplace_back();
    return std::exchange(target_, nullptr);
  }

  template <class Value>
  bool keep(const Value& value) {
    if (Json* slot = next_slot()) *slot = value;
    return true;
  }

  void open(Json::value_t type) {
    if (++depth_ > max_depth) throw InputError("it is nested too deeply to be a trace.");
    if (Json* slot = next_slot()) open_.push_back(&(*slot = Json(type)));
  }

  bool close() {
    --depth_;
    if (!open_.empty()) open_.pop_back();
    return true;
  }

  const std::vector<std::string_view>& wanted_;
  const std::function<void(const Event&)>& take_;
  Json header_ = Json::object();
  Event event_;
  /// The last key at the top, or in an event.
  std::string key_;
  int depth_ = 0;
  bool is_in_events_ = false;
  bool has_events_ = false;
  std::int64_t events_ = 0;
  /// The kept value that the last key announced, and the kept containers that are open.
  Json* target_ = nullptr;
  std::vector<Json*> open_;
};

}  // namespace

std::int64_t Event::whole(const char* key, std::int64_t absent) const {
  const auto found = args.find(key);
  return found != args.end() && found->is_number_integer() ? found->get<std::int64_t>() : absent;
}

std::string Event::text(const char* key) const {
  const auto found = args.find(key);
  return found != args.end() && found->is_string() ? found->get<std::string>() : "";
}

Json read_events(std::istream& in, const std::vector<std::string_view>& wanted_args,
                 const std::function<void(const Event&)>& take) {
  const Activity activity("reading a trace");
  EventParser parser(wanted_args, take);
  try {
    Json::sax_parse(std::istreambuf_iterator<char>(in), std::istreambuf_iterator<char>(), &parser);
  } catch (const std::ios_base::failure&) {
    throw InputError("it is gzip data that is cut short or damaged.");
  }
  return std::move(parser).header();
}

}  // namespace stepcast::kineto
