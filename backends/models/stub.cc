#include "backends/models/stub.h"

#include "backends/tensor/element.h"
#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

// JavaScript and Go write 1.0 as 1.
bool is_written_as_an_integer(const Parameter& wanted, const Parameter& sent) {
  const auto* number = std::get_if<double>(&wanted);
  const auto* integer = std::get_if<std::int64_t>(&sent);
  return number != nullptr && integer != nullptr && *number == static_cast<double>(*integer);
}

// Returns what the text lacks, such as "does not contain 'cat'". It never quotes the text itself.
std::optional<std::string> lack_of(const TextPattern& pattern, std::string_view text) {
  if (pattern.whole && text != *pattern.whole) return "is not " + cite(*pattern.whole);
  if (text.find(pattern.part) == std::string_view::npos) return "does not contain " + cite(pattern.part);
  if (pattern.has_a_match && !pattern.has_a_match(text)) return "has no match of " + cite(pattern.expression);
  return std::nullopt;
}

std::optional<std::string> lack_of(const TextPattern& pattern, const Tensor& input) {
  std::optional<std::string> lack = "has no text";
  for (ElementCursor cursor(input); lack && input.datatype == DataType::kBytes && !cursor.done();)
    lack = lack_of(pattern, cursor.next());
  return lack;
}

void compare_headers(const Stub& stub, const Headers* headers, std::vector<std::string>& found) {
  for (const auto& [name, pattern] : stub.headers) {
    const std::optional<std::string_view> value =
        headers == nullptr ? std::nullopt : find_header(*headers, name);
    std::optional<std::string> lack = value ? lack_of(pattern, *value) : "is missing";
    if (value && lack && names_a_credential(name)) lack = "has another value";
    if (lack) found.push_back(fmt::format("header {} {}", cite(name), *lack));
  }
}

std::optional<std::string> difference(const InputPattern& pattern, const Tensor* input) {
  if (input == nullptr) return "is missing";
  if (pattern.datatype.value_or(input->datatype) != input->datatype)
    return fmt::format("is {}, not {}", name_of(input->datatype), name_of(*pattern.datatype));
  if (pattern.shape && !matches(*pattern.shape, input->shape))
    return fmt::format("has the shape {}, not {}", format_shape(input->shape), format_shape(*pattern.shape));
  if (pattern.text) return lack_of(*pattern.text, *input);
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
  compare_headers(stub, states.headers, found);
  for (const auto& [name, value] : stub.parameters) {
    const auto sent = request.parameters.find(name);
    if (sent == request.parameters.end()) {
      const bool is_an_input = find_named(request.inputs, name) != nullptr;
      found.push_back(fmt::format("parameter {} is missing{}", cite(name),
                                  is_an_input ? "; it has come as an input" : ""));
    } else if (sent->second != value && !is_written_as_an_integer(value, sent->second)) {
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
  const DataType wanted = given.text ? DataType::kBytes : given.datatype.value_or(declared->datatype);
  if (fits && wanted == declared->datatype) return {};
  const std::string ours = wanted == declared->datatype ? format_shape(shape) : std::string(name_of(wanted));
  return invalid_argument("{} {} of model {} is {}, not {}", role, cite(given.name), cite(model.name),
                          model.describe(*declared), ours);
}

}  // namespace

void StubMatch::consider(StubMatch other) {
  if (other.stub != nullptr && (stub == nullptr || other.differences.size() < differences.size()))
    *this = std::move(other);
}

Status StubMatch::as_a_refusal() const {
  if (stub == nullptr) return invalid_argument("the model has no stubs");
  return invalid_argument("no stub matches; the nearest is {}, but {}", cite(stub->name),
                          join(differences, ", and "));
}

StubMatch match_stub(const Stub& stub, const InferRequest& request, const StubStates& states) {
  return {&stub, differences(stub, request, states)};
}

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

StubMatch StubTable::choose(const InferRequest& request, const StubStates& states) const {
  std::size_t first = stubs_.size();
  for (const std::size_t offer : offers_of(request, states)) {
    const auto candidates = by_demand_.find(offer);
    if (candidates == by_demand_.end()) continue;
    for (const std::size_t position : candidates->second) {
      if (position >= first) break;
      if (differences(stubs_[position], request, states).empty()) first = position;
    }
  }
  if (first < stubs_.size()) return {&stubs_[first]};
  StubMatch nearest;
  for (const Stub& stub : stubs_) {
    nearest.consider(match_stub(stub, request, states));
    // No other stub can be nearer.
    if (nearest.differences.size() == 1) break;
  }
  return nearest;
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
