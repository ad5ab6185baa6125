#include "harness/backends/bench.h"

#include "conformance/checks/compare_tensors.h"
#include "harness/backends/worker.h"

namespace oipcheck::harness {
namespace {

Answer answer_in(const transport::Reply& reply) {
  if (!reply.succeeded()) return internal_error("{}", describe(reply));
  OIP_TRY(reply.response.status());
  return reply.response->outputs;
}

Answer answer_in(const transport::Reply& end, std::span<const transport::Reply> replies) {
  if (!end.succeeded()) return answer_in(end);
  std::vector<Tensor> all;
  for (std::size_t i = 0; i < replies.size(); ++i) {
    OIP_ASSIGN(const std::vector<Tensor> outputs, answer_in(replies[i]));
    for (const Tensor& output : outputs)
      all.emplace_back(output).name += fmt::format(" of response {}", i + 1);
  }
  return all;
}

Status expect_same(std::span<const Answer> expected, std::span<const Answer> actual,
                   std::string_view circumstance) {
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const std::string place = fmt::format("{}, request {} of {}", circumstance, i + 1, expected.size());
    OIP_TRY(actual[i].status().within(place + " failed"));
    const conformance::Findings differences = conformance::compare_tensors(
        *conformance::expecting_within_batch_tolerance(*expected[i]).outputs, *actual[i], "output", {});
    if (!differences.empty())
      return internal_error("{} got another answer:\n{}", place, differences.front().message);
  }
  return {};
}

}  // namespace

Result<fixtures::Exchange> Bench::request(conformance::Sizing sizing) {
  InferRequest request;
  if (has_samples()) {
    request = samples_[made_ % samples_.size()];
  } else {
    std::vector<TensorMetadata> declared;
    for (const backends::TensorSpec& input : spec_.inputs) {
      Shape shape = spec_.shape_of(input, sizing.first);
      std::ranges::replace(shape, kAnySize, sizing.others);
      declared.push_back({input.name, input.datatype, std::move(shape)});
    }
    const auto inputs = conformance::inputs_from(declared, sizing);
    if (!inputs.ok()) return unimplemented("{}", inputs.status().message());
    request = conformance::with_seed({.inputs = *inputs}, made_);
  }
  request.model = spec_.name;
  request.id = std::to_string(++made_);
  if (spec_.sequence) {
    const bool text =
        std::ranges::count(spec_.controls(), DataType::kBytes, &backends::ControlSpec::datatype) > 0;
    request.parameters[std::string(kSequenceId)] =
        text ? Parameter(request.id) : static_cast<std::int64_t>(made_);
    for (const std::string_view flag : {kSequenceStart, kSequenceEnd})
      request.parameters[std::string(flag)] = true;
  }
  return fixtures::Exchange{.request = std::move(request), .expect = fixtures::success_or_refusal()};
}

std::vector<fixtures::Step> Bench::steps() {
  std::vector<fixtures::Step> steps;
  for (const conformance::Turn& turn : conversation_.record()) {
    fixtures::Step& step = steps.emplace_back(turn.with_replies());
    // In a fixture, a fault that never strikes would fail the case.
    if (!turn.record.engine->idle_faults.empty()) step.faults = {};
    if (!step.streamed) continue;
    for (fixtures::Exchange& exchange : step.exchanges)
      exchange.responses = std::vector(exchange.seen.size(), fixtures::success_or_refusal());
  }
  return steps;
}

std::vector<Answer> Bench::run(std::vector<fixtures::Exchange> exchanges, fixtures::Faults faults) {
  const fixtures::Step step{
      .exchanges = std::move(exchanges), .faults = std::move(faults), .streamed = spec_.decoupled};
  if (keeps_steps_) {
    std::vector<fixtures::Step> so_far = steps();
    so_far.push_back(step);
    announce_steps(so_far);
  }
  const conformance::StepRecord record = conversation_.run(step);
  last_step_ = *record.engine;
  std::vector<Answer> answers;
  answers.reserve(record.replies.size());
  for (const transport::Reply& reply : record.replies) answers.push_back(answer_in(reply));
  if (!record.stream) return answers;
  for (const std::vector<transport::Reply>& replies : record.stream->by_request)
    answers.push_back(answer_in(record.stream->end, replies));
  return answers;
}

Status Bench::explain_refusal(const fixtures::Exchange& exchange, const Status& error) {
  const std::vector<Tensor>& inputs = std::get<InferRequest>(exchange.request).inputs;
  const std::int64_t rows = spec_.batched() && !inputs.empty() ? inputs.front().shape.at(0) : 1;
  OIP_ASSIGN(const fixtures::Exchange plain, request());
  no_request_works_ = !run({plain}).front().ok();
  if (no_request_works_) return unimplemented("{}", conformance::kNoRequestWorks.reason);
  if (rows == 1 || has_samples()) return unimplemented("a request with other values got {}", error.message());
  fixtures::Exchange again = exchange;
  again.expect = {};
  return run({again}).front().status().within(
      fmt::format("a request of {} rows failed, though one of 1 succeeds", rows));
}

Result<std::vector<Answer>> Bench::alone(const std::vector<fixtures::Exchange>& exchanges) {
  std::vector<Answer> answers;
  for (const fixtures::Exchange& exchange : exchanges) {
    const Answer& first = answers.emplace_back(run({exchange}).front());
    if (!first.ok()) return explain_refusal(exchange, first.status());
    unsteady_ = expect({&first, 1}, {exchange}, "sent again");
    if (!unsteady_.ok()) return unimplemented("the model is not deterministic");
  }
  return answers;
}

Status Bench::expect(std::span<const Answer> expected, std::vector<fixtures::Exchange> exchanges,
                     std::string_view circumstance, fixtures::Faults faults) {
  const bool may_fail = !faults.empty();
  for (std::size_t i = 0; i < exchanges.size() && !spec_.decoupled; ++i) {
    fixtures::ExpectedReply& answer = may_fail ? exchanges[i].expect.any_of.front() : exchanges[i].expect;
    answer = conformance::expecting_within_batch_tolerance(*expected[i]);
  }
  std::vector<Answer> answers = run(std::move(exchanges), std::move(faults));
  for (std::size_t i = 0; i < answers.size() && may_fail; ++i) {
    if (!answers[i].ok()) answers[i] = expected[i];
  }
  return expect_same(expected, answers, circumstance);
}

}  // namespace oipcheck::harness
