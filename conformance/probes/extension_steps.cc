// What the probes of several extensions do alike.
#include <thread>

#include "conformance/probes/probes.h"

namespace oipcheck::conformance {

Probe if_advertised(std::string_view extension, Probe probe) {
  probe.extension = extension;
  probe.script = [extension, script = std::move(probe.script)](ProbeContext& context) {
    if (!context.model().advertises(extension)) context.skip(fmt::format("{} is not advertised", extension));
    script(context);
  };
  return probe;
}

void require_extension(ProbeContext& probe, const transport::Reply& reply, std::string_view extension) {
  if (reply.busy()) probe.skip_if_turned_away(reply);
  if (!reply.succeeded() && !probe.model().advertises(extension))
    probe.skip(fmt::format("the server has no {}", extension));
  probe.require(probe.rule(), reply.succeeded(), reply,
                reply.answered() ? "expected success, got " + describe(reply) : describe(reply));
}

bool poll_until(std::chrono::milliseconds patience, const std::function<bool()>& holds) {
  constexpr std::chrono::milliseconds kPollInterval(20);
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (; !holds(); std::this_thread::sleep_for(kPollInterval)) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
  }
  return true;
}

}  // namespace oipcheck::conformance
