#include "mocks/service/settings.h"

#include "backends/tensor/text.h"

namespace oipcheck::mocks {
namespace {

Status check_levels(const std::vector<std::string>& levels) {
  for (const std::string& level : levels) {
    if (level != "TIMESTAMPS" && level != "TENSORS" && (level != "OFF" || levels.size() > 1))
      return invalid_argument("trace_level is OFF alone, or any of TIMESTAMPS and TENSORS, not {}",
                              cite(level));
  }
  if (levels.size() > 2) return invalid_argument("trace_level names a level twice");
  return {};
}

Status check_trace_setting(const std::string& name, const std::vector<std::string>& values) {
  if (name == "trace_level") return check_levels(values);
  if (name != "trace_rate" && name != "trace_count" && name != "log_frequency")
    return invalid_argument("{} cannot be set; trace_level, trace_rate, trace_count and log_frequency can",
                            cite(name));
  const std::int32_t least = name == "trace_count" ? -1 : 0;
  if (values.empty() || (values.size() == 1 && parse_number<std::int32_t>(values.front()) >= least))
    return {};
  return invalid_argument("{} must be one whole number of {} or more", name, least);
}

LogSettings usual_log_settings() {
  return {{"log_file", std::string()},
          {"log_info", true},
          {"log_warning", true},
          {"log_error", true},
          {"log_verbose_level", std::uint32_t{0}},
          {"log_format", std::string("default")}};
}

}  // namespace

Result<TraceSettings> parse_trace_config(std::span<const std::string> texts) {
  const std::map<std::string_view, std::string> names{{"level", "trace_level"},
                                                      {"rate", "trace_rate"},
                                                      {"count", "trace_count"},
                                                      {"triton,file", "trace_file"},
                                                      {"triton,log-frequency", "log_frequency"}};
  TraceSettings settings;
  for (const std::string& text : texts) {
    const std::string key = text.substr(0, text.find('='));
    if (!names.contains(key) || key == text || !is_utf8(text))
      return invalid_argument(
          "--trace-config takes level=, rate=, count=, triton,file= or triton,log-frequency=, not {}",
          cite(text));
    const std::string& name = names.at(key);
    if (name != "trace_level") settings[name].clear();
    settings[name].push_back(text.substr(key.size() + 1));
    if (name != "trace_file") OIP_TRY(check_trace_setting(name, settings[name]).within("--trace-config"));
  }
  return settings;
}

Settings::Settings(TraceSettings configured)
    : trace_at_start_(std::move(configured)), log_(usual_log_settings()) {
  trace_at_start_.insert({{"trace_file", {""}},
                          {"trace_level", {"OFF"}},
                          {"trace_rate", {"1000"}},
                          {"trace_count", {"-1"}},
                          {"log_frequency", {"0"}},
                          {"trace_mode", {"triton"}}});
}

Result<TraceSettings> Settings::change_trace(const std::string& model, const TraceSettings& changes) {
  for (const auto& [name, values] : changes) OIP_TRY(check_trace_setting(name, values));
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, values] : changes) {
    trace_changes_[model].erase(name);
    if (!values.empty()) trace_changes_[model][name] = values;
  }
  // An insertion keeps what is there, so the model's own go before the server's.
  TraceSettings settings = trace_changes_[model];
  settings.insert(trace_changes_[""].begin(), trace_changes_[""].end());
  settings.insert(trace_at_start_.begin(), trace_at_start_.end());
  return settings;
}

Result<LogSettings> Settings::change_log(const LogSettings& changes) {
  const std::scoped_lock lock(mutex_);
  LogSettings changed = log_;
  for (const auto& [name, value] : changes) {
    if (name == "log_file" || !changed.contains(name))
      return invalid_argument(
          "{} cannot be set; log_info, log_warning, log_error, log_verbose_level and log_format can",
          cite(name));
    if (value.index() != changed.at(name).index())
      return invalid_argument("{} has a value of another kind", name);
    const auto* format = std::get_if<std::string>(&value);
    if (format != nullptr && *format != "default" && *format != "ISO8601")
      return invalid_argument("log_format is default or ISO8601, not {}", cite(*format));
    changed[name] = value;
  }
  log_ = changed;
  return changed;
}

void Settings::restart() {
  const std::scoped_lock lock(mutex_);
  trace_changes_.clear();
  log_ = usual_log_settings();
}

}  // namespace oipcheck::mocks
