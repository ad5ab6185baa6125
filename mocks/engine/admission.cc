#include "mocks/engine/admission.h"

#include <set>

#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

std::string names_of(const std::vector<TensorSpec>& tensors) {
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const TensorSpec& tensor : tensors) names.push_back(cite(tensor.name));
  return join(names, ", ");
}

// Ignoring one of these would return something other than what the client asked for.
Status refuse_extensions(const Parameters& parameters) {
  for (const std::string_view name : {"classification", "shared_memory_region"}) {
    if (parameters.contains(name))
      return invalid_argument("parameter '{}' belongs to an extension that this server lacks", name);
  }
  return {};
}

// `declared` is empty for a model that takes any tensors.
template <typename Item>
Status check_names(std::string_view role, const std::vector<Item>& items,
                   const std::vector<TensorSpec>& declared) {
  std::set<std::string_view> seen;
  for (const Item& item : items) {
    if (item.name.empty()) return invalid_argument("an {} has no name", role);
    if (!seen.insert(item.name).second) return invalid_argument("{} {} appears twice", role, cite(item.name));
    if (!declared.empty() && find_named(declared, item.name) == nullptr) {
      return invalid_argument("unknown {} {}; the model has {}", role, cite(item.name), names_of(declared));
    }
    OIP_TRY(refuse_extensions(item.parameters));
  }
  return {};
}

Result<std::vector<Tensor>> in_declared_order(const ModelSpec& model, std::vector<Tensor> inputs) {
  if (model.takes_any_tensors()) return inputs;
  std::vector<Tensor> ordered;
  for (const TensorSpec& declared : model.inputs) {
    Tensor* input = find_named(inputs, declared.name);
    if (input == nullptr) return invalid_argument("input {} is missing", cite(declared.name));
    const Shape shape = model.full_shape(declared.dims);
    if (input->datatype != declared.datatype || !matches(shape, input->shape)) {
      return invalid_argument("input {} is {} {}, but the model takes {} {}", cite(input->name),
                              name_of(input->datatype), format_shape(input->shape),
                              name_of(declared.datatype), format_shape(shape));
    }
    ordered.push_back(std::move(*input));
  }
  return ordered;
}

Result<std::int64_t> count_rows(const ModelSpec& model, const std::vector<Tensor>& inputs) {
  if (!model.batched()) return 1;
  const Tensor& first = inputs.front();
  for (const Tensor& input : inputs) {
    if (input.shape.empty()) return invalid_argument("input {} has no batch dimension", cite(input.name));
    if (input.shape[0] != first.shape[0]) {
      return invalid_argument("input {} has batch size {}, but {} has {}", cite(input.name), input.shape[0],
                              cite(first.name), first.shape[0]);
    }
  }
  const std::int64_t rows = first.shape[0];
  if (rows >= 1 && rows <= model.max_batch_size) return rows;
  return invalid_argument("batch size {} is not between 1 and the model's maximum, {}", rows,
                          model.max_batch_size);
}

std::string batch_key(const ModelSpec& model, const std::vector<Tensor>& inputs) {
  std::string key;
  if (!model.batched() || !model.batching) return key;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!model.takes_any_tensors() && model.inputs[i].ragged) continue;
    const Tensor& input = inputs[i];
    key += fmt::format("{}:{}{}{}", input.name.size(), input.name, name_of(input.datatype),
                       format_shape({input.shape.begin() + 1, input.shape.end()}));
  }
  return key;
}

Result<bool> read_flag(const Parameters& parameters, std::string_view name) {
  const auto found = parameters.find(name);
  if (found == parameters.end()) return false;
  if (const bool* flag = std::get_if<bool>(&found->second)) return *flag;
  return invalid_argument("parameter '{}' must be a boolean, not {}", name, describe(found->second));
}

// The id is 0 if the request names no sequence.
Result<SequenceStep> read_sequence_step(const Parameters& parameters) {
  SequenceStep step{.id = std::int64_t{0}};
  OIP_ASSIGN(step.start, read_flag(parameters, kSequenceStart));
  OIP_ASSIGN(step.end, read_flag(parameters, kSequenceEnd));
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
      "parameter '{}' must be an unsigned integer or a string of at most {} bytes, not {}", kSequenceId,
      kMaxSequenceIdBytes, describe(step.id));
}

}  // namespace

Result<Job> admit(const ModelSpec& model, InferRequest request) {
  if (request.inputs.empty()) return invalid_argument("the request has no inputs");
  OIP_TRY(check_names("input", request.inputs, model.inputs));
  OIP_TRY(check_names("output", request.outputs, model.outputs));
  for (const Tensor& input : request.inputs) {
    if (const Status status = check_layout(input.datatype, input.shape, input.bytes); !status.ok()) {
      return status.within("input " + cite(input.name));
    }
  }
  OIP_ASSIGN(request.inputs, in_declared_order(model, std::move(request.inputs)));

  Job job;
  OIP_ASSIGN(job.rows, count_rows(model, request.inputs));
  OIP_ASSIGN(job.step, read_sequence_step(request.parameters));
  if (model.sequence) {
    if (job.step.id == Parameter(std::int64_t{0}))
      return invalid_argument("the model keeps state, so a request needs a {}", kSequenceId);
    if (job.rows != 1)
      return invalid_argument("a request in a sequence must have batch size 1, not {}", job.rows);
  }
  job.batch_key = batch_key(model, request.inputs);
  job.request = std::move(request);
  return job;
}

}  // namespace oipcheck
