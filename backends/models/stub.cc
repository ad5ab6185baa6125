#include "backends/models/stub.h"

#include "backends/tensor/element.h"
#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

std::optional<std::string> difference(const InputPattern& pattern, const Tensor* input) {
  if (input == nullptr) return "is missing";
  if (pattern.datatype.value_or(input->datatype) != input->datatype)
    return fmt::format("is {}, not {}", name_of(input->datatype), name_of(*pattern.datatype));
  if (pattern.shape && !matches(*pattern.shape, input->shape))
    return fmt::format("has the shape {}, not {}", format_shape(input->shape), format_shape(*pattern.shape));
  if (!pattern.bytes || *pattern.bytes == input->bytes) return std::nullopt;
  ElementCursor wanted(input->datatype, *pattern.bytes);
  ElementCursor sent(*input);
  for (std::size_t position = 0;; ++position) {
    if (const std::string_view ours = wanted.next(), theirs = sent.next(); ours != theirs) {
      return fmt::format("at {} is {}, not {}", format_shape(coordinates_of(position, input->shape)),
                         describe_element(input->datatype, theirs), describe_element(input->datatype, ours));
    }
  }
}

std::vector<std::string> differences(const Stub& stub, const InferRequest& request,
                                     const StubStates& states) {
  std::vector<std::string> found;
  const auto compare = [&](std::string_view what, const std::optional<std::string>& wanted,
                           std::string_view actual) {
    if (wanted && *wanted != actual)
      found.push_back(fmt::format("the {} is {}, not {}", what, cite(actual), cite(*wanted)));
  };
  if (!stub.per_sequence) {
    compare("state", stub.state, states.of_the_model);
  } else if (states.of_the_sequence) {
    compare("state of the sequence", stub.state, *states.of_the_sequence);
  } else {
    found.emplace_back("the request is in no sequence");
  }
  const auto is_listed = [&](const RequestedOutput& output) {
    return std::ranges::count(stub.outputs, output.name) > 0;
  };
  if (!stub.outputs.empty() && (request.outputs.empty() || !std::ranges::all_of(request.outputs, is_listed)))
    found.emplace_back("the request asks for other outputs");
  compare("version", stub.version, request.version);
  compare("id", stub.id, request.id);
  for (const auto& [name, value] : stub.parameters) {
    const auto sent = request.parameters.find(name);
    if (sent == request.parameters.end()) {
      found.push_back(fmt::format("parameter {} is missing", cite(name)));
    } else if (sent->second != value) {
      found.push_back(
          fmt::format("parameter {} is {}, not {}", cite(name), describe(sent->second), describe(value)));
    }
  }
  for (const InputPattern& pattern : stub.inputs) {
    if (const auto text = difference(pattern, find_named(request.inputs, pattern.name)))
      found.push_back(fmt::format("input {} {}", cite(pattern.name), *text));
  }
  return found;
}

// What a stub demands of a request, and a request offers, is compared by these hashes first.
constexpr std::size_t kNoDemand = 0;

std::size_t hash_of(std::string_view kind, std::string_view name, std::string_view value) {
  constexpr std::size_t kMultiplier = 31;
  const std::hash<std::string_view> hash;
  return (hash(kind) * kMultiplier + hash(name)) * kMultiplier + hash(value);
}

void add_hashes(const Parameters& parameters, std::vector<std::size_t>& hashes) {
  for (const auto& [name, value] : parameters)
    hashes.push_back(hash_of("parameter", name, "") + std::hash<Parameter>()(value));
}

std::vector<std::size_t> demands_of(const Stub& stub) {
  std::vector<std::size_t> demands;
  if (stub.id) demands.push_back(hash_of("id", "", *stub.id));
  if (stub.state) demands.push_back(hash_of("state", "", *stub.state));
  add_hashes(stub.parameters, demands);
  for (const InputPattern& input : stub.inputs) {
    if (input.bytes) demands.push_back(hash_of("input", input.name, *input.bytes));
  }
  if (demands.empty()) demands.push_back(kNoDemand);
  return demands;
}

std::vector<std::size_t> offers_of(const InferRequest& request, const StubStates& states) {
  std::vector<std::size_t> offers{kNoDemand, hash_of("id", "", request.id),
                                  hash_of("state", "", states.of_the_model)};
  if (states.of_the_sequence) offers.push_back(hash_of("state", "", *states.of_the_sequence));
  add_hashes(request.parameters, offers);
  for (const Tensor& input : request.inputs) offers.push_back(hash_of("input", input.name, input.bytes));
  return offers;
}

Status check_fits(const ModelSpec& model, const std::vector<TensorSpec>& tensors, std::string_view role,
                  const InputPattern& given) {
  const TensorSpec* declared = find_named(tensors, given.name);
  if (declared == nullptr)
    return invalid_argument("model {} has no {} {}", cite(model.name), role, cite(given.name));
  const Shape allowed = model.shape_of(*declared);
  const auto may_agree = [](std::int64_t left, std::int64_t right) {
    return left == right || std::min(left, right) == kAnySize;
  };
  const Shape shape = given.shape.value_or(allowed);
  const bool fits = given.shape && std::ranges::count(shape, kAnySize) == 0
                        ? model.allows(*declared, shape)
                        : declared->any_rank || std::ranges::equal(shape, allowed, may_agree);
  if (fits && given.datatype.value_or(declared->datatype) == declared->datatype) return {};
  return invalid_argument("{} {} of model {} is {}", role, cite(given.name), cite(model.name),
                          model.describe(*declared));
}

Status explain_miss(std::span<const Stub> stubs, const InferRequest& request, const StubStates& states) {
  const Stub* nearest = nullptr;
  std::vector<std::string> fewest;
  for (const Stub& stub : stubs) {
    std::vector<std::string> found = differences(stub, request, states);
    if (nearest != nullptr && found.size() >= fewest.size()) continue;
    nearest = &stub;
    fewest = std::move(found);
    // No other stub can be nearer.
    if (fewest.size() == 1) break;
  }
  if (nearest == nullptr) return invalid_argument("the model has no stubs");
  return invalid_argument("no stub matches; the nearest is {}, but {}", cite(nearest->name),
                          join(fewest, ", and "));
}

}  // namespace

StubTable::StubTable(std::vector<Stub> stubs) : stubs_(std::move(stubs)) {
  std::unordered_map<std::size_t, std::size_t> counts;
  for (const Stub& stub : stubs_) {
    for (const std::size_t demand : demands_of(stub)) ++counts[demand];
  }
  for (std::size_t position = 0; position < stubs_.size(); ++position) {
    const std::size_t rarest = std::ranges::min(demands_of(stubs_[position]), {},
                                                [&](std::size_t demand) { return counts[demand]; });
    by_demand_[rarest].push_back(position);
  }
}

Result<const Stub*> StubTable::choose(const InferRequest& request, const StubStates& states) const {
  std::size_t first = stubs_.size();
  for (const std::size_t offer : offers_of(request, states)) {
    const auto candidates = by_demand_.find(offer);
    if (candidates == by_demand_.end()) continue;
    for (const std::size_t position : candidates->second) {
      if (position >= first) break;
      if (differences(stubs_[position], request, states).empty()) first = position;
    }
  }
  if (first < stubs_.size()) return &stubs_[first];
  return explain_miss(stubs_, request, states);
}

Status check_stub(const Stub& stub, const ModelSpec& model) {
  if (stub.streams && !model.decoupled)
    return invalid_argument("model {} is not decoupled, so it cannot stream", cite(model.name));
  if (model.takes_any_tensors()) return {};
  for (const InputPattern& input : stub.inputs) OIP_TRY(check_fits(model, model.inputs, "input", input));
  for (const Result<InferResponse>& response : stub.responses) {
    if (!response.ok() || model.outputs.empty()) continue;
    for (const Tensor& output : response->outputs)
      OIP_TRY(check_fits(model, model.outputs, "output", {output.name, output.datatype, output.shape}));
  }
  return {};
}

}  // namespace oipcheck::backends
