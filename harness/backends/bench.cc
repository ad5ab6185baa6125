#include "harness/backends/bench.h"

#include "conformance/checks/compare_tensors.h"

namespace oipcheck {
namespace {

Answer answer_in(const Reply& reply) {
  if (!reply.succeeded()) return internal_error("{}", describe(reply));
  OIP_TRY(reply.response.status());
  return reply.response->outputs;
}

Answer answer_in(const Reply& end, std::span<const Reply> replies) {
  if (!end.succeeded()) return answer_in(end);
  std::vector<Tensor> all;
  for (std::size_t i = 0; i < replies.size(); ++i) {
    OIP_ASSIGN(const std::vector<Tensor> outputs, answer_in(replies[i]));
    for (const Tensor& output : outputs)
      all.emplace_back(output).name += fmt::format(" of response {}", i + 1);
  }
  return all;
}

std::optional<Tolerance> leeway_for(DataType datatype) {
  if (!is_float(datatype)) return std::nullopt;
  return element_size(datatype) == 2 ? Tolerance{1e-2, 1e-2} : Tolerance{1e-4, 1e-3};
}

}  // namespace

Result<Exchange> Bench::request(Sizing sizing) {
  InferRequest request;
  if (has_samples()) {
    request = samples_[made_ % samples_.size()];
  } else {
    std::vector<TensorMetadata> declared;
    for (const TensorSpec& input : spec_.inputs) {
      Shape shape = spec_.shape_of(input, sizing.first);
      std::ranges::replace(shape, kAnySize, sizing.others);
      declared.push_back({input.name, input.datatype, std::move(shape)});
    }
    const auto inputs = inputs_from(declared, sizing);
    if (!inputs.ok()) return unimplemented("{}", inputs.status().message());
    request = with_seed({.inputs = *inputs}, made_);
  }
  request.model = spec_.name;
  request.id = std::to_string(++made_);
  if (spec_.sequence) {
    const bool text = std::ranges::count(spec_.controls(), DataType::kBytes, &ControlSpec::datatype) > 0;
    request.parameters[std::string(kSequenceId)] =
        text ? Parameter(request.id) : static_cast<std::int64_t>(made_);
    for (const std::string_view flag : {kSequenceStart, kSequenceEnd})
      request.parameters[std::string(flag)] = true;
  }
  return Exchange{std::move(request)};
}

std::vector<Answer> Bench::run(std::vector<Exchange> exchanges, Faults faults) {
  StepRecord record = session_.run(
      {.exchanges = std::move(exchanges), .faults = std::move(faults), .streamed = spec_.decoupled});
  last_step_ = *std::move(record.engine);
  std::vector<Answer> answers;
  answers.reserve(record.replies.size());
  for (const Reply& reply : record.replies) answers.push_back(answer_in(reply));
  if (!record.stream) return answers;
  for (const std::vector<Reply>& replies : record.stream->by_request)
    answers.push_back(answer_in(record.stream->end, replies));
  return answers;
}

Result<std::vector<Answer>> Bench::alone(const std::vector<Exchange>& exchanges) {
  std::vector<Answer> answers;
  for (const Exchange& exchange : exchanges) {
    const Answer& first = answers.emplace_back(run({exchange}).front());
    if (!first.ok()) return unimplemented("{}", kNoRequestWorks);
    if (!expect_same({&first, 1}, run({exchange}), "").ok())
      return unimplemented("the model is not deterministic");
  }
  return answers;
}

Status expect_same(std::span<const Answer> expected, std::span<const Answer> actual,
                   std::string_view circumstance) {
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const std::string place = fmt::format("{}, request {} of {}", circumstance, i + 1, expected.size());
    OIP_TRY(actual[i].status().within(place + " failed"));
    std::vector<ExpectedTensor> outputs;
    for (const Tensor& output : *expected[i]) outputs.push_back({{}, output, leeway_for(output.datatype)});
    const Findings differences = compare_tensors(outputs, *actual[i], "output", {});
    if (!differences.empty())
      return internal_error("{} got another answer:\n{}", place, differences.front().message);
  }
  return {};
}

}  // namespace oipcheck
