#include "harness/record/recording.h"

#include "backends/tensor/extensions.h"
#include "conformance/checks/compare_tensors.h"
#include "fixtures/format/joined_text.h"
#include "fixtures/format/yaml_tree.h"
#include "harness/reports/masking.h"

namespace oipcheck::harness {
namespace {

constexpr const char* kHasACredential = "a credential is among its data";
constexpr std::size_t kMaxModels = 1000;
constexpr std::size_t kMaxSecretBytes = std::size_t{1} << 20;
// A file that is larger would not load.
constexpr std::size_t kMaxTextBytes = fixtures::kMaxYamlBytes / 2;

// Visits the inputs and the outputs.
template <typename AnyInference, typename Visit>
void for_each_tensor(AnyInference& inference, const Visit& visit) {
  for (auto& input : inference.request.inputs) visit(input);
  for (auto& response : inference.responses) {
    if (response.ok()) std::ranges::for_each(response->outputs, visit);
  }
}

template <typename AnyInference, typename Visit>
void for_all_parameters(AnyInference& inference, const Visit& visit) {
  visit(inference.request.parameters);
  for (auto& output : inference.request.outputs) visit(output.parameters);
  for (auto& response : inference.responses) {
    if (response.ok()) visit(response->parameters);
  }
  for_each_tensor(inference, [&](auto& tensor) { visit(tensor.parameters); });
}

// Returns every text that a file would have outside the values of tensors.
std::vector<std::string> texts_of(const Inference& inference) {
  std::vector<std::string> texts{inference.request.model, inference.request.version};
  if (inference.generate) texts.push_back(inference.generate->body);
  // A secret may span the tokens of a text.
  if (const auto text = streamed_text_of(inference)) texts.push_back(as_utf8(text->second));
  for (const RequestedOutput& output : inference.request.outputs) texts.push_back(output.name);
  for_each_tensor(inference, [&](const Tensor& tensor) { texts.push_back(tensor.name); });
  for_all_parameters(inference, [&](const Parameters& parameters) {
    for (const auto& [name, value] : parameters) {
      texts.push_back(name);
      if (const auto* text = std::get_if<std::string>(&value)) texts.push_back(*text);
    }
  });
  for (const Result<InferResponse>& response : inference.responses)
    texts.push_back(response.status().message());
  return texts;
}

std::size_t tensor_bytes_of(const Inference& inference) {
  std::size_t size = 0;
  for_each_tensor(inference, [&](const Tensor& tensor) { size += tensor.bytes.size(); });
  return size;
}

// Each tensor is written twice, for the case and for the stub. A large one goes into a file of its own.
std::size_t most_text_bytes_of(const Inference& inference) {
  std::size_t size = 300;
  for (const std::string& text : texts_of(inference)) size += 4 * text.size() + 16;
  for_each_tensor(inference, [&](const Tensor& tensor) {
    size += 100 + 20 * tensor.shape.size() + (tensor.bytes.size() <= 2048 ? 6 * tensor.bytes.size() : 0);
  });
  return 2 * size;
}

bool has_a_name_twice(const std::vector<Tensor>& tensors) {
  std::set<std::string_view> names;
  return !std::ranges::all_of(tensors,
                              [&](const Tensor& tensor) { return names.insert(tensor.name).second; });
}

bool is_a_refusal(const RecordedCase& steps) {
  const backends::Responses& responses = steps.front().inference.responses;
  return !responses.empty() && !responses.front().ok();
}

// Returns whether the step has learnt something.
bool note_variation(const Inference& again, RecordedStep& step) {
  const auto before = std::tuple(step.noisy_outputs.size(), step.varying_outputs.size(), step.varies_wholly);
  if (const auto text = streamed_text_of(step.inference)) {
    // The same text may come in other pieces.
    return streamed_text_of(again) != text && step.varying_outputs.insert(text->first).second;
  }
  const backends::Responses& first = step.inference.responses;
  if (!std::ranges::equal(first, again.responses, {}, &Result<InferResponse>::ok, &Result<InferResponse>::ok))
    step.varies_wholly = true;
  for (std::size_t turn = 0; turn < first.size() && first[turn].ok() && !step.varies_wholly; ++turn) {
    const std::vector<Tensor>& outputs = again.responses[turn]->outputs;
    if (outputs.size() != first[turn]->outputs.size()) step.varies_wholly = true;
    for (const Tensor& output : first[turn]->outputs) {
      const Tensor* other = find_named(outputs, output.name);
      if (other == nullptr || other->datatype != output.datatype) {
        step.varies_wholly = true;
      } else if (other->bytes != output.bytes || other->shape != output.shape) {
        const fixtures::ExpectedReply near = conformance::expecting_within_batch_tolerance({&output, 1});
        const bool is_far = conformance::compare_tensor(near.outputs->front(), *other).has_value();
        (is_far ? step.varying_outputs : step.noisy_outputs).insert(output.name);
      }
    }
  }
  return before != std::tuple(step.noisy_outputs.size(), step.varying_outputs.size(), step.varies_wholly);
}

}  // namespace

std::optional<std::pair<std::string, std::string>> streamed_text_of(const Inference& inference) {
  fixtures::ResponseList responses;
  for (const Result<InferResponse>& response : inference.responses) {
    if (!response.ok()) return std::nullopt;
    responses.push_back(&*response);
  }
  const std::optional<std::string> name = fixtures::only_text_output_of(responses);
  if (!name || responses.size() < 2) return std::nullopt;
  return std::pair(*name, *fixtures::joined_text_of(responses, *name));
}

std::string history_after(const std::string& earlier, const Inference& inference) {
  InferRequest request = inference.request;
  request.id = earlier;
  if (request.parameters.contains(kSequenceId)) request.parameters[std::string(kSequenceId)] = true;
  std::ranges::sort(request.inputs, {}, &Tensor::name);
  std::ranges::sort(request.outputs, {}, &RequestedOutput::name);
  const Result<RestBody> body = encode_rest_request(request, {.binary = true});
  const std::string names = fmt::format("{} {} {} {}", request.model, request.version, inference.streamed,
                                        inference.generate ? name_of(inference.generate->action) : "");
  const std::hash<std::string> hash;
  return fmt::format("{:016x}{:08x}", hash(body.ok() ? body->bytes : ""), hash(names) & UINT32_MAX);
}

void Recording::note_credentials(Headers headers, std::string_view path) {
  for (std::string& value : credentials_in_query(path)) headers.emplace_back("secret", std::move(value));
  for (const auto& [name, value] : headers) {
    if (!names_a_credential(name) || value.size() < kLeastCredentialBytes || secret_bytes_ > kMaxSecretBytes)
      continue;
    if (!known_credentials_.insert(value).second) continue;
    secrets_.add_header(name, value);
    secret_bytes_ += value.size();
  }
}

std::string Recording::obstacle_to(const Inference& inference) {
  if (!inference.obstacle.empty()) return inference.obstacle;
  if (secret_bytes_ > kMaxSecretBytes) return "too many credentials have passed to keep them all out";
  bool uses_a_region = false;
  for_all_parameters(
      inference, [&](const Parameters& any) { uses_a_region = uses_a_region || any.contains(kRegionName); });
  if (uses_a_region) return "its tensors are in shared memory";

  const std::vector<std::string> texts = texts_of(inference);
  const auto repeats_a_name = [](const Result<InferResponse>& any) {
    return any.ok() && has_a_name_twice(any->outputs);
  };
  if (inference.request.model.empty() || !std::ranges::all_of(texts, is_utf8) ||
      has_a_name_twice(inference.request.inputs) || std::ranges::any_of(inference.responses, repeats_a_name))
    return "a name in it is missing, repeated or not UTF-8";

  return holds_a_credential(inference) ? kHasACredential : "";
}

bool Recording::holds_a_credential(const Inference& inference) const {
  std::vector<std::string> texts = texts_of(inference);
  bool found = std::ranges::any_of(
      texts, [&](std::string& text) { return secrets_.blot(text, Secrets::Scope::kNamed); });
  for_each_tensor(inference, [&](const Tensor& tensor) {
    found =
        found || is_named_as_a_secret(tensor) || (!secrets_.empty() && holds_a_secret(secrets_, {tensor}));
  });
  return found;
}

bool Recording::drop_late_credentials() {
  const auto is_unsafe = [this](const RecordedCase& steps) {
    const auto holds_one = [this](const RecordedStep& step) { return holds_a_credential(step.inference); };
    if (std::ranges::none_of(steps, holds_one)) return false;
    left_out_[kHasACredential] += steps.size();
    return true;
  };
  std::size_t dropped = 0;
  for (auto& [name, model] : models_) dropped += std::erase_if(model.cases, is_unsafe);
  if (dropped == 0) return false;
  by_history_.clear();
  for (const auto& [name, model] : models_) changed_.insert(name);
  return true;
}

void Recording::add(Inference inference) {
  for_all_parameters(inference, [this](Parameters& parameters) {
    std::erase_if(parameters, [this](const auto& parameter) {
      const auto* text = std::get_if<std::string>(&parameter.second);
      if (text == nullptr || !names_a_secret_parameter(parameter.first)) return false;
      note_credentials({{"secret", *text}});
      return true;
    });
  });
  inference.request.id.clear();
  inference.obstacle = obstacle_to(inference);

  const Parameters& parameters = inference.request.parameters;
  const auto id = parameters.find(kSequenceId);
  const bool is_in_a_sequence = id != parameters.end() && id->second != Parameter(std::int64_t{0}) &&
                                id->second != Parameter(std::string());
  if (is_in_a_sequence) {
    const SequenceKey key{inference.request.model, id->second};
    add_to_sequence(key, std::move(inference));
  } else if (!inference.obstacle.empty()) {
    ++left_out_[inference.obstacle];
  } else {
    const std::string history = history_after("", inference);
    add_case({{std::move(inference), history}});
  }
}

void Recording::add_to_sequence(const SequenceKey& key, Inference inference) {
  const bool ends = has_flag(inference.request.parameters, kSequenceEnd);
  const bool starts = has_flag(inference.request.parameters, kSequenceStart);
  if (starts) end_sequence(key);
  const std::size_t size = tensor_bytes_of(inference) + most_text_bytes_of(inference);
  std::string obstacle = inference.obstacle;
  // What a step that has failed did to the state is unknown.
  if (obstacle.empty() && !inference.responses.empty() && !inference.responses.back().ok())
    obstacle = "it is a refused step of a sequence";
  if (obstacle.empty() && !starts && !sequences_.contains(key))
    obstacle = "an earlier step of its sequence is missing";
  if (obstacle.empty() && sequence_bytes_ + size > limits_.bytes + kMaxTextBytes)
    obstacle = "--max-bytes was reached";
  if (!obstacle.empty()) {
    ++left_out_[obstacle];
    end_sequence(key);
    return;
  }
  RecordedCase& steps = sequences_[key];
  std::string history = history_after(steps.empty() ? "" : steps.back().history, inference);
  steps.push_back({std::move(inference), std::move(history)});
  sequence_bytes_ += size;
  if (ends) end_sequence(key);
}

void Recording::end_sequence(const SequenceKey& key) {
  auto sequence = sequences_.extract(key);
  if (!sequence) return;
  for (const RecordedStep& step : sequence.mapped())
    sequence_bytes_ -= tensor_bytes_of(step.inference) + most_text_bytes_of(step.inference);
  add_case(std::move(sequence.mapped()));
}

void Recording::end_sequences() {
  while (!sequences_.empty()) end_sequence(SequenceKey(sequences_.begin()->first));
}

void Recording::add_gap(const std::string& why) {
  ++left_out_[why];
  end_sequences();
}

void Recording::add_case(RecordedCase steps) {
  const std::string name = steps.front().inference.request.model;
  const auto known = by_history_.find(steps.back().history);
  RecordedCase* const earlier =
      known == by_history_.end() ? nullptr : &models_.at(name).cases.at(known->second);
  // A request that has once succeeded is valid. The model may have been loading when it was refused.
  const bool replaces_a_refusal = earlier != nullptr && is_a_refusal(*earlier) && !is_a_refusal(steps);
  if (earlier != nullptr && !replaces_a_refusal) {
    for (std::size_t i = 0; i < steps.size() && !is_a_refusal(steps); ++i) {
      if (note_variation(steps[i].inference, earlier->at(i))) changed_.insert(name);
    }
    repeat_count_ += steps.size();
    return;
  }
  std::size_t bytes = 0;
  std::size_t text_bytes = 0;
  for (const RecordedStep& step : steps) {
    bytes += tensor_bytes_of(step.inference);
    text_bytes += most_text_bytes_of(step.inference);
  }
  std::string obstacle;
  if (text_bytes + (models_.contains(name) ? models_.at(name).text_bytes : 0) > kMaxTextBytes)
    obstacle = "its model's file is full";
  if (bytes_ + bytes > limits_.bytes) obstacle = "--max-bytes was reached";
  if (case_count_ == limits_.cases && !replaces_a_refusal) obstacle = "--max-cases was reached";
  if (!obstacle.empty()) {
    left_out_[obstacle] += steps.size();
    return;
  }
  RecordedModel& model = models_[name];
  if (replaces_a_refusal) {
    *earlier = std::move(steps);
    ++repeat_count_;
  } else {
    by_history_.emplace(steps.back().history, model.cases.size());
    model.cases.push_back(std::move(steps));
    ++case_count_;
  }
  model.text_bytes += text_bytes;
  bytes_ += bytes;
  changed_.insert(name);
}

void Recording::add(ModelMetadata metadata) {
  const std::string name = metadata.name;
  if (name.empty() || (!models_.contains(name) && models_.size() >= kMaxModels) || models_[name].metadata)
    return;
  models_[name].metadata = std::move(metadata);
  changed_.insert(name);
}

}  // namespace oipcheck::harness
