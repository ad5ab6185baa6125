#pragma once

#include "conformance/probes/inputs.h"
#include "harness/targets/target.h"

namespace oipcheck::harness {

// A decoupled model's outputs have the number of their response after their names.
using Answer = Result<std::vector<Tensor>>;

// A loaded backend, as its probes see it. In their results, Unimplemented stands for a skip.
class Bench {
 public:
  Bench(Session& session, Wire wire, backends::ModelSpec spec, std::span<const InferRequest> samples,
        bool keeps_steps)
      : conversation_(session.converse(wire, transport::Patience::kNone, keeps_steps)),
        spec_(std::move(spec)),
        samples_(samples),
        keeps_steps_(keeps_steps) {}

  const backends::ModelSpec& spec() const { return spec_; }
  bool has_samples() const { return !samples_.empty(); }
  // The most that one request may have.
  std::int64_t max_rows() const {
    return spec_.sequence ? 1 : std::max<std::int64_t>(spec_.max_batch_size, 1);
  }

  // Each has other values than the one before. To a model that keeps state it is a whole sequence.
  Result<fixtures::Exchange> request(conformance::Sizing sizing = {1, 3});
  // One for each request.
  std::vector<Answer> run(std::vector<fixtures::Exchange> exchanges, fixtures::Faults faults = {});
  // What the requests get one by one. It skips if they fail, or their answers do not repeat.
  Result<std::vector<Answer>> alone(const std::vector<fixtures::Exchange>& exchanges);
  // Fails unless each request gets that answer. With a fault, it may get an error instead. Floats may differ
  // a little, since the order of sums may depend on a batch's size.
  Status expect(std::span<const Answer> expected, std::vector<fixtures::Exchange> exchanges,
                std::string_view circumstance, fixtures::Faults faults = {});
  // As a fixture has them, if they are kept.
  std::vector<fixtures::Step> steps();
  // How an answer of alone() did not repeat, if so.
  const Status& unsteady() const { return unsteady_; }
  bool no_request_works() const { return no_request_works_; }
  const conformance::EngineRecord& last_step() const { return last_step_; }

 private:
  Status explain_refusal(const fixtures::Exchange& exchange, const Status& error);

  conformance::Conversation conversation_;
  backends::ModelSpec spec_;
  std::span<const InferRequest> samples_;
  bool keeps_steps_;

  std::size_t made_ = 0;
  conformance::EngineRecord last_step_;
  Status unsteady_;
  bool no_request_works_ = false;
};

}  // namespace oipcheck::harness
