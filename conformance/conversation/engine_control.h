#pragma once

#include <functional>
#include <stop_token>

#include "conformance/conversation/step_record.h"

namespace oipcheck::conformance {

// What a case can steer and see of an engine in this process, beyond sending to it. Use it from one thread.
class EngineControl {
 public:
  virtual ~EngineControl() = default;

  // Arms the step's faults and moves the clock.
  virtual void begin(const fixtures::Step& step) = 0;
  virtual EngineRecord finish(const fixtures::Step& step) = 0;

  // Where the buffers of the next request to arrive will lie.
  virtual void place_next(backends::RequestMemory memory) = 0;
  // Returns how long each request took that was placed since the last call. Call it once they are answered.
  virtual std::vector<backends::Duration> take_times() = 0;
  // The source is to ask for a stop so long after the next request has arrived, unless that is answered
  // first.
  virtual void give_up_next(backends::Duration time, std::stop_source source) = 0;

  // While it is held, the engine queues requests but runs none.
  virtual void hold() = 0;
  virtual void release() = 0;
  // Calls `start`, which starts a request and calls `on_end` once that is answered. Returns when it is queued
  // or answered.
  virtual void await_queued(const std::function<void(std::function<void()> on_end)>& start) = 0;

  // As it runs, with all that its backend has completed.
  virtual Result<backends::ModelSpec> model(std::string_view name) const = 0;
};

}  // namespace oipcheck::conformance
