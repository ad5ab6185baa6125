#pragma once

// These are Triton's settings of traces and logs. A client can read and change them, but the mock writes
// neither a trace nor such a log. The service owns them. They are thread-safe.

#include <map>
#include <mutex>
#include <span>
#include <variant>
#include <vector>

#include "backends/tensor/status.h"

namespace oipcheck::mocks {

// In a change, a setting with no value is cleared.
using TraceSettings = std::map<std::string, std::vector<std::string>>;
using LogSettings = std::map<std::string, std::variant<bool, std::uint32_t, std::string>>;

// Each text is as in Triton's --trace-config: "level=TIMESTAMPS" or "triton,file=trace.json".
Result<TraceSettings> parse_trace_config(std::span<const std::string> texts);

class Settings {
 public:
  // These trace settings take the place of Triton's defaults.
  explicit Settings(TraceSettings configured);

  // Both return the settings after the change. An empty name stands for the whole server.
  Result<TraceSettings> change_trace(const std::string& model, const TraceSettings& changes);
  Result<LogSettings> change_log(const LogSettings& changes);
  void restart();

 private:
  TraceSettings trace_at_start_;
  std::mutex mutex_;
  std::map<std::string, TraceSettings> trace_changes_;  // By model.
  LogSettings log_;
};

}  // namespace oipcheck::mocks
