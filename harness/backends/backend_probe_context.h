#pragma once

#include "conformance/probes/inputs.h"
#include "conformance/probes/repeatability.h"
#include "harness/runner/run_case.h"

// A BackendProbeContext is how one probe talks to a backend that the embedded mock has loaded. Unlike the
// context of a server's probe, it decides which requests share a batch, where they lie and which call fails.
namespace oipcheck::harness {

// Holds the outputs of one request. Those of a decoupled model have their response's number after their
// names.
using Answer = Result<std::vector<Tensor>>;

// The caller gives the findings their rules. A probe that has neither a skip nor a failure has passed.
struct BackendProbeResult {
  std::optional<conformance::Skip> skip;
  std::optional<conformance::Finding> failure;
  std::optional<conformance::Finding> noise;  // This says how an answer first failed to repeat.
};

class BackendProbeContext {
 public:
  using Script = std::function<void(BackendProbeContext&)>;

  // The session and the samples must outlive the context.
  BackendProbeContext(Session& session, Wire wire, backends::ModelSpec spec,
                      std::span<const InferRequest> samples, const RunSettings& settings)
      : conversation_(session.converse(wire, transport::Patience::kNone, settings.keep_failures)),
        spec_(std::move(spec)),
        samples_(samples),
        settings_(settings) {}

  BackendProbeResult run(const Script& script);

  // Returns the steps from the position `first` on, as a fixture has them. They are kept only if failures
  // are.
  std::vector<fixtures::Step> steps(std::size_t first = 0);

  const backends::ModelSpec& spec() const { return spec_; }
  bool has_samples() const { return !samples_.empty(); }
  const conformance::EngineRecord& last_step() const { return last_step_; }
  // Returns the most rows that one request may have.
  std::int64_t max_rows() const {
    return spec_.sequence ? 1 : std::max<std::int64_t>(spec_.max_batch_size, 1);
  }

  // Makes a request with other values than the one before. To a model that keeps state it is a whole
  // sequence.
  fixtures::Exchange request(conformance::Sizing sizing = {1, 3});

  // Sends the requests together, and returns an answer for each.
  std::vector<Answer> send(std::vector<fixtures::Exchange> exchanges, fixtures::Faults faults = {});

  // Returns what the requests get one by one, and finds out which outputs are noisy, which means that they do
  // not repeat. It ends the probe if a request fails, or if all of its outputs are noisy.
  std::vector<Answer> send_individually(const std::vector<fixtures::Exchange>& exchanges);

  // Sends the requests together, and fails the probe unless each gets its answer, noisy outputs aside. With a
  // fault, a request may get an error instead. Floats may differ a little, since the order of sums may depend
  // on a batch's size.
  void expect(std::span<const Answer> expected, std::vector<fixtures::Exchange> exchanges,
              std::string_view circumstance, fixtures::Faults faults = {});

  // Sends the requests together, and says whether each gets its answer. It takes no output for noisy, and so
  // needs no repeats, which makes it a quick first look.
  bool all_get(std::span<const Answer> expected, std::vector<fixtures::Exchange> exchanges);

  // Fails the probe if the answer is an error. `what` goes in front of its message.
  void require_success(const Answer& answer, std::string_view what);

  [[noreturn]] void fail(conformance::Finding finding);
  [[noreturn]] void skip(conformance::Skip why);

 private:
  struct Ended : std::exception {};

  [[noreturn]] void explain_refusal(fixtures::Exchange exchange, const Status& error);
  void find_noisy_outputs(fixtures::Exchange exchange, const std::vector<Tensor>& first);
  bool is_noisy(const std::string& output) const;
  std::optional<conformance::Finding> difference(std::vector<Tensor> expected, Answer actual,
                                                 const std::string& place) const;

  conformance::Conversation conversation_;
  backends::ModelSpec spec_;
  std::span<const InferRequest> samples_;
  RunSettings settings_;

  std::size_t made_ = 0;
  conformance::EngineRecord last_step_;
  conformance::NameSet noisy_;  // These names are without a response's number.
  BackendProbeResult result_;
};

}  // namespace oipcheck::harness
