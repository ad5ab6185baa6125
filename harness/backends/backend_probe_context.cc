#include "harness/backends/backend_probe_context.h"

#include "conformance/checks/compare_tensors.h"
#include "harness/backends/worker.h"

namespace oipcheck::harness {
namespace {

constexpr std::string_view kOfResponse = " of response ";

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
      all.emplace_back(output).name += fmt::format("{}{}", kOfResponse, i + 1);
  }
  return all;
}

std::string without_response_number(const std::string& output) {
  return output.substr(0, output.rfind(kOfResponse));
}

transport::Reply reply_with(std::vector<Tensor> outputs) {
  return {.response = InferResponse{.outputs = std::move(outputs)}};
}

// The probes allow floats more leeway than the test of repeatability does. An output that stays within that
// leeway can still be compared, so it is replaced by the first one.
std::vector<Tensor> without_rounding_noise(const std::vector<Tensor>& first, std::vector<Tensor> again) {
  const fixtures::ExpectedReply tolerant = conformance::expecting_within_batch_tolerance(first);
  for (const fixtures::ExpectedTensor& expected : *tolerant.outputs) {
    Tensor* actual = find_named(again, expected.tensor.name);
    if (actual != nullptr && !conformance::compare_tensor(expected, *actual)) *actual = expected.tensor;
  }
  return again;
}

}  // namespace

BackendProbeResult BackendProbeContext::run(const Script& script) {
  try {
    script(*this);
  } catch (const Ended&) {  // NOLINT(bugprone-empty-catch): the result says why it has ended.
  }
  return std::move(result_);
}

void BackendProbeContext::fail(conformance::Finding finding) {
  result_.failure = std::move(finding);
  throw Ended();
}

void BackendProbeContext::skip(conformance::Skip why) {
  result_.skip = std::move(why);
  throw Ended();
}

void BackendProbeContext::require_success(const Answer& answer, std::string_view what) {
  if (!answer.ok()) fail({.message = answer.status().within(what).message()});
}

fixtures::Exchange BackendProbeContext::request(conformance::Sizing sizing) {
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
    if (!inputs.ok()) skip({inputs.status().message()});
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
  return {.request = std::move(request), .expect = fixtures::success_or_refusal()};
}

std::vector<fixtures::Step> BackendProbeContext::steps(std::size_t first) {
  std::vector<fixtures::Step> steps;
  for (const conformance::Turn& turn : std::span(conversation_.record()).subspan(first)) {
    fixtures::Step& step = steps.emplace_back(turn.with_replies());
    // In a fixture, a fault that never strikes would fail the case.
    if (!turn.record.engine->idle_faults.empty()) step.faults = {};
    if (!step.streamed) continue;
    for (fixtures::Exchange& exchange : step.exchanges)
      exchange.responses = std::vector(exchange.seen.size(), fixtures::success_or_refusal());
  }
  return steps;
}

std::vector<Answer> BackendProbeContext::send(std::vector<fixtures::Exchange> exchanges,
                                              fixtures::Faults faults) {
  const fixtures::Step step{
      .exchanges = std::move(exchanges), .faults = std::move(faults), .streamed = spec_.decoupled};
  if (settings_.keep_failures) {
    // The step before this one is announced again, now with its replies.
    const std::size_t first = std::max<std::size_t>(conversation_.record().size(), 1) - 1;
    RecentSteps recent{first, conversation_.manner().wire, steps(first)};
    recent.steps.push_back(step);
    announce_steps(std::move(recent));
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

void BackendProbeContext::explain_refusal(fixtures::Exchange exchange, const Status& error) {
  const std::vector<Tensor>& inputs = std::get<InferRequest>(exchange.request).inputs;
  const std::int64_t rows = spec_.batched() && !inputs.empty() ? inputs.front().shape.at(0) : 1;
  if (!send({request()}).front().ok()) skip(conformance::kNoRequestWorks);
  if (rows > 1 && !has_samples()) {
    exchange.expect = {};
    require_success(send({exchange}).front(),
                    fmt::format("a request of {} rows failed, though one of 1 succeeds", rows));
  }
  skip({"a request with other values got " + error.message()});
}

bool BackendProbeContext::is_noisy(const std::string& output) const {
  return noisy_.contains(without_response_number(output));
}

std::optional<conformance::Finding> BackendProbeContext::difference(std::vector<Tensor> expected,
                                                                    Answer actual,
                                                                    const std::string& place) const {
  if (!actual.ok())
    return conformance::Finding{.message = actual.status().within(place + " failed").message()};
  const auto noisy = [&](const Tensor& output) { return is_noisy(output.name); };
  std::erase_if(expected, noisy);
  std::erase_if(*actual, noisy);
  const conformance::Findings differences = conformance::compare_tensors(
      *conformance::expecting_within_batch_tolerance(expected).outputs, *actual, "output", {});
  if (differences.empty()) return std::nullopt;
  return conformance::Finding{
      .message = fmt::format("{} got another answer:\n{}", place, differences.front().message)};
}

void BackendProbeContext::find_noisy_outputs(fixtures::Exchange exchange, const std::vector<Tensor>& first) {
  // A saved failure must fail on noise only if the run does.
  if (settings_.strict && !spec_.decoupled)
    exchange.expect = conformance::expecting_within_batch_tolerance(first);
  const transport::Reply first_reply = reply_with(first);
  conformance::NameSet seen = conformance::output_names_of(first_reply);
  const auto ask_again = [&](unsigned /*turn*/) {
    const Answer again = send({exchange}).front();
    if (!result_.noise) result_.noise = difference(first, again, "sent again, request 1 of 1");
    if (!again.ok()) return conformance::Repeat{first_reply, reply_with({})};
    for (const Tensor& output : *again) seen.insert(output.name);
    return conformance::Repeat{first_reply, reply_with(without_rounding_noise(first, *again))};
  };
  const conformance::NameSet repeated = conformance::outputs_that_repeat(seen, ask_again);
  for (const std::string& name : seen) {
    if (!repeated.contains(name)) noisy_.insert(without_response_number(name));
  }
}

std::vector<Answer> BackendProbeContext::send_individually(const std::vector<fixtures::Exchange>& exchanges) {
  const auto noisy = [&](const Tensor& output) { return is_noisy(output.name); };
  std::vector<Answer> answers;
  for (const fixtures::Exchange& exchange : exchanges) {
    const Answer& first = answers.emplace_back(send({exchange}).front());
    if (!first.ok()) explain_refusal(exchange, first.status());
    find_noisy_outputs(exchange, *first);
    if (!first->empty() && std::ranges::all_of(*first, noisy)) skip({"the model is not deterministic"});
  }
  return answers;
}

bool BackendProbeContext::all_get(std::span<const Answer> expected,
                                  std::vector<fixtures::Exchange> exchanges) {
  const std::vector<Answer> answers = send(std::move(exchanges));
  for (std::size_t i = 0; i < answers.size(); ++i) {
    if (!expected[i].ok() || difference(*expected[i], answers[i], "")) return false;
  }
  return true;
}

void BackendProbeContext::expect(std::span<const Answer> expected, std::vector<fixtures::Exchange> exchanges,
                                 std::string_view circumstance, fixtures::Faults faults) {
  const bool may_fail = !faults.empty();
  for (std::size_t i = 0; i < exchanges.size() && !spec_.decoupled; ++i) {
    fixtures::ExpectedReply& answer = may_fail ? exchanges[i].expect.any_of.front() : exchanges[i].expect;
    answer = conformance::expecting_within_batch_tolerance(*expected[i]);
    for (fixtures::ExpectedTensor& output : *answer.outputs)
      output.any_contents = is_noisy(output.tensor.name);
  }
  const std::vector<Answer> answers = send(std::move(exchanges), std::move(faults));
  for (std::size_t i = 0; i < answers.size(); ++i) {
    if (may_fail && !answers[i].ok()) continue;
    const std::string place = fmt::format("{}, request {} of {}", circumstance, i + 1, answers.size());
    if (auto finding = difference(*expected[i], answers[i], place)) fail(*std::move(finding));
  }
}

}  // namespace oipcheck::harness
