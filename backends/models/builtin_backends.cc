#include "backends/models/builtin_backends.h"

#include "backends/models/arithmetic.h"
#include "backends/models/content_model.h"
#include "backends/models/ensemble_model.h"
#include "backends/models/function_model.h"
#include "backends/models/model_file.h"
#include "backends/models/seeded_text.h"
#include "backends/models/signature_model.h"
#include "backends/models/softmax_backend.h"
#include "backends/models/stateful_backends.h"
#include "backends/models/stub.h"
#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

using Tensors = std::vector<Tensor>;

Status require_stateless(const ModelSpec& spec) {
  if (spec.states().empty()) return {};
  return invalid_argument("backend {} keeps no state; use accumulate", spec.backend);
}

Status require_same_datatype(const ModelSpec& spec, const TensorSpec& tensor, const TensorSpec& source) {
  if (tensor.datatype == source.datatype) return {};
  return invalid_argument("backend {} needs {} to be {}, like {}", spec.backend, cite(tensor.name),
                          name_of(source.datatype), cite(source.name));
}

Status complete_echo(ModelSpec& spec) {
  for (const TensorSpec& output : spec.outputs) {
    if (const ControlSpec* control = find_named(spec.controls(), output.name)) {
      OIP_TRY(require_same_datatype(spec, output, {control->name, control->datatype}));
      continue;
    }
    const TensorSpec* input = find_named(spec.inputs, output.name);
    if (input == nullptr)
      return invalid_argument("backend echo needs an input or a control named like output {}",
                              cite(output.name));
    OIP_TRY(require_same_datatype(spec, output, *input));
  }
  return require_stateless(spec);
}

Result<Tensors> echo(const ModelSpec& /*spec*/, Tensors inputs) { return inputs; }

Status complete_identity(ModelSpec& spec) {
  if (spec.inputs.size() != spec.outputs.size())
    return invalid_argument("backend identity needs one output for each input");
  for (std::size_t i = 0; i < spec.inputs.size(); ++i)
    OIP_TRY(require_same_datatype(spec, spec.outputs[i], spec.inputs[i]));
  return require_stateless(spec);
}

Result<Tensors> identity(const ModelSpec& spec, Tensors inputs) {
  Tensors outputs;
  for (Tensor& input : inputs) {
    const TensorSpec* declared = find_named(spec.inputs, input.name);
    if (declared == nullptr && !spec.takes_any_tensors()) continue;
    input.name = declared == nullptr ? fmt::format("OUTPUT{}", outputs.size())
                                     : spec.outputs[declared - spec.inputs.data()].name;
    outputs.push_back(std::move(input));
  }
  return outputs;
}

// An optional input that is absent gives no output. In a repository the model stands for Triton's identity
// backend, which gives the smallest output of zeros.
Responses identity_of_request(const ModelSpec& spec, const InferRequest& request, std::int64_t rows) {
  InferResponse response;
  for (std::size_t i = 0; i < spec.inputs.size(); ++i) {
    const TensorSpec& declared = spec.outputs[i];
    Tensor output{declared.name, declared.datatype, spec.shape_of(declared, rows)};
    if (const Tensor* input = find_named(request.inputs, spec.inputs[i].name)) {
      output.shape = shape_for_client(spec, declared, shape_for_model(spec, spec.inputs[i], input->shape));
      output.bytes = input->bytes;
    } else if (!spec.from_repository) {
      continue;
    } else {
      std::ranges::replace(output.shape, kAnySize, 1);
      const Result<std::size_t> size = min_byte_size(output.datatype, output.shape);
      if (!size.ok() || *size > kMaxMessageBytes)
        return {invalid_argument("output {} is too large", cite(output.name))};
      output.bytes.resize(*size);
    }
    response.outputs.push_back(std::move(output));
  }
  return {std::move(response)};
}

// Such a batch cannot simply be joined and cut up again.
bool needs_identity_of_request(const ModelSpec& spec) {
  for (std::size_t i = 0; i < spec.inputs.size(); ++i) {
    const TensorSpec& input = spec.inputs[i];
    const TensorSpec& output = spec.outputs[i];
    if (input.optional || (input.ragged && output.ragged_source.empty()) || input.reshape || output.reshape)
      return true;
  }
  return false;
}

TensorSpec int32_vector(std::string name) { return {std::move(name), DataType::kInt32, {kAnySize}}; }

Status complete_add_sub(ModelSpec& spec) {
  if (spec.takes_any_tensors()) {
    spec.inputs = {int32_vector("INPUT0"), int32_vector("INPUT1")};
    spec.outputs = {int32_vector("OUTPUT0"), int32_vector("OUTPUT1")};
  }
  if (spec.inputs.size() != 2 || spec.outputs.size() != 2 ||
      std::ranges::any_of(spec.inputs, &TensorSpec::optional))
    return invalid_argument("backend add_sub needs two inputs and two outputs, none optional");
  const TensorSpec& first = spec.inputs[0];
  if (!is_integer(first.datatype) && !is_float(first.datatype))
    return invalid_argument("backend add_sub needs numbers, not {}", name_of(first.datatype));
  for (const TensorSpec& other : {spec.inputs[1], spec.outputs[0], spec.outputs[1]})
    OIP_TRY(require_same_datatype(spec, other, first));
  return require_stateless(spec);
}

Result<Tensors> add_sub(const ModelSpec& spec, const Tensors& inputs) {
  Tensors outputs(2);
  OIP_ASSIGN(outputs[0], combine(Operation::kAdd, inputs[0], inputs[1]));
  OIP_ASSIGN(outputs[1], combine(Operation::kSubtract, inputs[0], inputs[1]));
  outputs[0].name = spec.outputs[0].name;
  outputs[1].name = spec.outputs[1].name;
  return outputs;
}

Status complete_unstack(ModelSpec& spec) {
  if (spec.takes_any_tensors()) {
    spec.inputs = {int32_vector("INPUT")};
    spec.outputs = {{"OUTPUT", DataType::kInt32, {1}}};
  }
  spec.decoupled = true;
  if (spec.inputs.size() != 1 || spec.outputs.size() != 1 || spec.batched())
    return invalid_argument("backend unstack needs one input, one output and no max_batch_size");
  return require_same_datatype(spec, spec.outputs[0], spec.inputs[0]);
}

Responses unstack(const ModelSpec& spec, const InferRequest& request, std::int64_t /*rows*/) {
  constexpr std::size_t kMaxResponses = 10'000;
  const Tensor& input = request.inputs.front();
  if (*element_count(input.shape) > kMaxResponses)
    return {invalid_argument("the model sends at most {} responses", kMaxResponses)};
  Responses responses;
  for (ElementCursor cursor(input); !cursor.done();) {
    const std::size_t start = cursor.offset();
    cursor.next();
    responses.emplace_back(InferResponse{.outputs = {{spec.outputs[0].name,
                                                      input.datatype,
                                                      {1},
                                                      input.bytes.substr(start, cursor.offset() - start)}}});
  }
  return responses;
}

Status complete_reveal(ModelSpec& spec) {
  for (const TensorSpec& output : spec.outputs) {
    const BatchInputSpec* source = find_named(spec.batch_inputs, output.name);
    if (source == nullptr || !spec.batched())
      return invalid_argument("backend reveal needs a max_batch_size, and a batch_input named like output {}",
                              cite(output.name));
    OIP_TRY(require_same_datatype(spec, output, {source->name, source->datatype}));
  }
  return {};
}

Responses reveal(const ModelSpec& spec, const InferRequest& request, std::int64_t rows) {
  InferResponse response;
  for (const TensorSpec& output : spec.outputs) {
    Tensor row = *find_named(request.inputs, output.name);
    row.shape.insert(row.shape.begin(), 1);
    response.outputs.push_back(repeated(std::move(row), rows));
  }
  return {std::move(response)};
}

Responses mirror(const ModelSpec& /*spec*/, const InferRequest& request, std::int64_t /*rows*/) {
  return {InferResponse{.parameters = request.parameters, .outputs = request.inputs}};
}

Status require_signature(ModelSpec& spec) {
  return spec.takes_any_tensors() ? invalid_argument("backend {} needs declared tensors", spec.backend)
                                  : Status();
}

Status require_no_signature(ModelSpec& spec) {
  return spec.takes_any_tensors() && !spec.batched()
             ? Status()
             : invalid_argument("backend {} takes no declared tensors and no max_batch_size", spec.backend);
}

using CompleteSpec = Status (*)(ModelSpec&);

Backend function_backend(std::string_view name, CompleteSpec complete, const ModelFunction& function) {
  return {name,
          [complete](ModelSpec& spec) {
            const bool odd = std::ranges::any_of(spec.inputs, &TensorSpec::holds_a_shape);
            return odd ? invalid_argument("backend {} takes no shape tensors", spec.backend) : complete(spec);
          },
          [=](const ModelSpec& spec, ModelResources resources) {
            return make_function_model(spec, function, std::move(resources));
          }};
}

Backend request_backend(std::string_view name, CompleteSpec complete, RequestFunction function) {
  return {name, complete, [=](const ModelSpec& spec, const ModelResources& resources) {
            return make_request_model(spec, function, resources);
          }};
}

Backend identity_backend() {
  Backend backend = function_backend("identity", complete_identity, identity);
  backend.load = [of_batch = backend.load](const ModelSpec& spec, const ModelResources& resources) {
    if (needs_identity_of_request(spec)) return make_request_model(spec, identity_of_request, resources);
    return of_batch(spec, resources);
  };
  return backend;
}

const std::vector<Backend>& backends() {
  static const std::vector<Backend> kBackends{
      function_backend("echo", complete_echo, echo),
      identity_backend(),
      function_backend("add_sub", complete_add_sub, add_sub),
      function_backend("accumulate", complete_stateful, accumulate),
      function_backend("append", complete_stateful, append_to_state),
      request_backend("unstack", complete_unstack, unstack),
      request_backend("softmax", complete_softmax, softmax),
      {kSeededTextBackend, complete_seeded_text, make_seeded_text_model},
      request_backend("mirror", complete_echo, mirror),
      request_backend("reveal", complete_reveal, reveal),
      request_backend("content_types", require_no_signature, recode_content),
      request_backend(kSignatureBackend, require_signature, answer_from_signature),
      {kStubBackend, [](ModelSpec& /*spec*/) { return Status(); },
       [](const ModelSpec& spec, const ModelResources& resources) {
         return make_stub_model(spec, std::make_shared<StubState>(), resources);
       }},
  };
  return kBackends;
}

}  // namespace

Result<const Backend*> find_backend(std::string_view name) {
  if (const Backend* backend = find_named(backends(), name)) return backend;
  std::vector<std::string> names;
  for (const Backend& backend : backends()) names.emplace_back(backend.name);
  for (const std::string_view runtime : {kOnnxBackend, kTokenizerBackend, kCoreMlBackend})
    names.emplace_back(runtime);
  return invalid_argument("{}; the backends are {}",
                          name.empty() ? "a model needs a backend" : "unknown backend " + cite(name),
                          join(names, ", "));
}

std::vector<std::unique_ptr<Model>> load_instances(const ModelSpec& spec,
                                                   std::span<const ModelResources> resources) {
  const auto stub_state = std::make_shared<StubState>();
  std::vector<std::unique_ptr<Model>> models;
  for (const ModelResources& own : resources) {
    if (spec.stubs) {
      models.push_back(make_stub_model(spec, stub_state, own));
      continue;
    }
    if (spec.file) {
      models.push_back(spec.file->load(spec, own));
    } else if (spec.backend == kEnsembleBackend) {
      models.push_back(make_ensemble_model(spec, own));
    } else {
      models.push_back((*find_backend(spec.backend))->load(spec, own));
    }
    if (own.added_stubs != nullptr)
      models.back() = make_stubbable_model(std::move(models.back()), stub_state, own);
  }
  return models;
}

}  // namespace oipcheck::backends
