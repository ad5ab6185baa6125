// What the probes of several extensions do alike.
#include <thread>

#include "conformance/probes/probes.h"

namespace oipcheck {

Probe if_advertised(std::string_view extension, Probe probe) {
  probe.extension = extension;
  probe.script = [extension, script = std::move(probe.script)](Trial& trial) {
    if (!trial.subject().advertises(extension)) trial.skip(fmt::format("{} is not advertised", extension));
    script(trial);
  };
  return probe;
}

void require_extension(Trial& trial, const Reply& reply, std::string_view extension) {
  if (reply.busy()) trial.skip_if_turned_away(reply);
  if (!reply.succeeded() && !trial.subject().advertises(extension))
    trial.skip(fmt::format("the server has no {}", extension));
  trial.require(trial.rule(), reply.succeeded(), reply,
                reply.answered() ? "expected success, got " + describe(reply) : describe(reply));
}

bool soon(std::chrono::milliseconds patience, const std::function<bool()>& holds) {
  constexpr std::chrono::milliseconds kPollInterval(20);
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (; !holds(); std::this_thread::sleep_for(kPollInterval)) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
  }
  return true;
}

}  // namespace oipcheck
