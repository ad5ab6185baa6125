#include "mocks/engine/admission.h"

#include <atomic>
#include <set>

#include "backends/tensor/element.h"
#include "backends/tensor/extensions.h"

namespace oipcheck::mocks {
namespace {

// `declared` is empty for a model that takes any tensors.
template <typename Item>
Status check_names(std::string_view role, const std::vector<Item>& items,
                   const std::vector<backends::TensorSpec>& declared) {
  std::set<std::string_view> seen;
  for (const Item& item : items) {
    if (item.name.empty()) return invalid_argument("an {} has no name", role);
    if (!seen.insert(item.name).second) return invalid_argument("{} {} appears twice", role, cite(item.name));
    if (!declared.empty() && find_named(declared, item.name) == nullptr) {
      return invalid_argument("unknown {} {}; the model has {}", role, cite(item.name),
                              backends::names_of(declared));
    }
  }
  return {};
}

Result<std::vector<Tensor>> in_declared_order(const backends::ModelSpec& model, std::vector<Tensor> inputs) {
  if (model.takes_any_tensors()) return inputs;
  std::vector<Tensor> ordered;
  for (const backends::TensorSpec& declared : model.inputs) {
    Tensor* input = find_named(inputs, declared.name);
    if (input == nullptr && declared.optional) continue;
    if (input == nullptr) return invalid_argument("input {} is missing", cite(declared.name));
    if (input->datatype != declared.datatype || !model.allows(declared, input->shape)) {
      return invalid_argument("input {} is {} {}, but the model takes {}", cite(input->name),
                              name_of(input->datatype), format_shape(input->shape), model.describe(declared));
    }
    ordered.push_back(std::move(*input));
  }
  return ordered;
}

const backends::TensorSpec& declaration_of(const backends::ModelSpec& model, const Tensor& input) {
  static const backends::TensorSpec kPlain;
  return model.takes_any_tensors() ? kPlain : *find_named(model.inputs, input.name);
}

Result<std::int64_t> count_rows(const backends::ModelSpec& model, const std::vector<Tensor>& inputs) {
  const Tensor* first = nullptr;
  for (const Tensor& input : inputs) {
    if (!model.batched() || declaration_of(model, input).holds_a_shape) continue;
    if (input.shape.empty()) return invalid_argument("input {} has no batch dimension", cite(input.name));
    if (first == nullptr) first = &input;
    if (input.shape[0] != first->shape[0]) {
      return invalid_argument("input {} has batch size {}, but {} has {}", cite(input.name), input.shape[0],
                              cite(first->name), first->shape[0]);
    }
  }
  if (first == nullptr) return 1;
  const std::int64_t rows = first->shape[0];
  if (rows >= 1 && rows <= model.max_batch_size) return rows;
  return invalid_argument("batch size {} is not between 1 and the model's maximum, {}", rows,
                          model.max_batch_size);
}

std::string batch_key(const backends::ModelSpec& model, const std::vector<Tensor>& inputs) {
  std::string key;
  if (!model.batched() || !model.batching) return key;
  for (const Tensor& input : inputs) {
    const backends::TensorSpec& declared = declaration_of(model, input);
    key += fmt::format("{}:{}{}", input.name.size(), input.name, name_of(input.datatype));
    if (declared.holds_a_shape) {
      key += format_shape(input.shape) + input.bytes;
    } else if (!declared.ragged) {
      key += format_shape({input.shape.begin() + 1, input.shape.end()});
    }
  }
  return key;
}

// The id is 0 if the request names no sequence.
Result<SequenceStep> read_sequence_step(const Parameters& parameters) {
  SequenceStep step{.id = std::int64_t{0}};
  OIP_ASSIGN(step.start, flag_parameter(parameters, kSequenceStart));
  OIP_ASSIGN(step.end, flag_parameter(parameters, kSequenceEnd));
  const auto found = parameters.find(kSequenceId);
  if (found == parameters.end() || found->second == Parameter(std::string())) return step;
  step.id = found->second;
  const auto* number = std::get_if<std::int64_t>(&step.id);
  const auto* text = std::get_if<std::string>(&step.id);
  if ((number != nullptr && *number >= 0) || std::holds_alternative<std::uint64_t>(step.id) ||
      (text != nullptr && text->size() <= kMaxSequenceIdBytes)) {
    return step;
  }
  return invalid_argument(
             "parameter '{}' must be an unsigned integer or a string of at most {} bytes, not {}",
             kSequenceId, kMaxSequenceIdBytes, describe(step.id))
      .because(text != nullptr ? Cause::kLongSequenceId : Cause::kMalformedField);
}

// The mock runs no batch with an empty slot, so a slot is always ready.
Result<Tensor> control_tensor(const backends::ModelSpec& model, const backends::ControlSpec& control,
                              const SequenceStep& step) {
  Tensor tensor{control.name, control.datatype, model.full_shape({1}, 1)};
  if (control.kind != backends::ControlKind::kId) {
    const bool set = control.kind == backends::ControlKind::kReady ||
                     (control.kind == backends::ControlKind::kStart ? step.start : step.end);
    const std::size_t width = element_size(control.datatype);
    tensor.bytes = control.false_then_true.substr(set ? width : 0, width);
    return tensor;
  }
  const auto* text = std::get_if<std::string>(&step.id);
  if ((text != nullptr) == (control.datatype == DataType::kBytes) &&
      parse_element(control.datatype, text != nullptr ? *text : describe(step.id), tensor.bytes).ok())
    return tensor;
  return invalid_argument("the model takes a {} that is {}, not {}", kSequenceId, name_of(control.datatype),
                          describe(step.id));
}

// Its id has the kind that the model takes, and is far from those that clients choose.
SequenceStep lone_step(const backends::ModelSpec& model) {
  static std::atomic<std::uint32_t> count;
  const std::int64_t number = INT32_MAX - count++ % (1 << 20);
  const bool text =
      std::ranges::count(model.controls(), DataType::kBytes, &backends::ControlSpec::datatype) > 0;
  return {.id = text ? Parameter(std::to_string(number)) : number, .start = true, .ends_when_answered = true};
}

Status add_controls(const backends::ModelSpec& model, Job& job) {
  for (const backends::ControlSpec& control : model.controls()) {
    OIP_ASSIGN(job.controls.emplace_back(), control_tensor(model, control, job.step));
  }
  return {};
}

Status join_sequence(const backends::ModelSpec& model, Parameters& parameters, Job& job) {
  const bool has_id = job.step.id != Parameter(std::int64_t{0});
  if (!has_id && !model.sequence->iterative)
    return invalid_argument("the model keeps state, so a request needs a {}", kSequenceId);
  if (job.rows != 1)
    return invalid_argument("a request in a sequence must have batch size 1, not {}", job.rows);
  if (!has_id) {
    job.step = lone_step(model);
    parameters[std::string(kSequenceId)] = job.step.id;
    parameters[std::string(kSequenceStart)] = true;
  }
  OIP_TRY(add_controls(model, job));
  if (model.sequence->iterative && std::exchange(job.step.end, false)) job.step.ends_when_answered = true;
  return {};
}

// With no input, a model that batches cannot tell how many rows there are.
bool needs_an_input(const backends::ModelSpec& model) {
  return model.batched() || model.takes_any_tensors() ||
         !std::ranges::all_of(model.inputs, &backends::TensorSpec::optional);
}

Status read_scheduling(const Parameters& parameters, Job& job) {
  OIP_ASSIGN(job.step, read_sequence_step(parameters));
  OIP_ASSIGN(job.priority, count_parameter(parameters, kPriority));
  OIP_ASSIGN(const std::uint64_t timeout, count_parameter(parameters, kQueueTimeout));
  job.timeout = backends::Duration(std::min<std::uint64_t>(timeout, backends::kMaxDuration.count()));
  return {};
}

}  // namespace

Result<Job> admit(const backends::ModelSpec& model, InferRequest request,
                  std::shared_ptr<InnerTensors> inner) {
  static std::atomic<std::uint64_t> admitted_count;
  if (request.inputs.empty() && needs_an_input(model)) return invalid_argument("the request has no inputs");
  OIP_TRY(check_names("input", request.inputs, model.inputs));
  OIP_TRY(check_names("output", request.outputs, model.outputs));
  for (const Tensor& input : request.inputs) {
    if (inner) break;
    if (const Status status = check_layout(input.datatype, input.shape, input.bytes); !status.ok()) {
      return status.within("input " + cite(input.name));
    }
  }
  OIP_ASSIGN(request.inputs, in_declared_order(model, std::move(request.inputs)));

  Job job{.inner = std::move(inner), .serial = ++admitted_count};
  OIP_ASSIGN(job.rows, count_rows(model, request.inputs));
  OIP_TRY(read_scheduling(request.parameters, job));
  for (const RequestedOutput& output : request.outputs)
    OIP_TRY(count_parameter(output.parameters, kClassCount).status());
  if (model.sequence) OIP_TRY(join_sequence(model, request.parameters, job));
  job.batch_key = batch_key(model, request.inputs);
  job.request = std::move(request);
  return job;
}

Status prepare_next_iteration(const backends::ModelSpec& model, Job& job) {
  if (!model.sequence || !model.sequence->iterative)
    return invalid_argument(
        "the model has rescheduled a request, which needs iterative_sequence in its configuration");
  job.is_rescheduled = true;
  job.step.start = false;
  job.request.parameters.erase(std::string(kSequenceStart));
  job.controls.clear();
  return add_controls(model, job);
}

}  // namespace oipcheck::mocks
