#include "harness/explore/generator.h"

#include "conformance/probes/inputs.h"
#include "conformance/probes/tensor_edits.h"
#include "fixtures/format/generator.h"

namespace oipcheck::harness {
namespace {

using Sizes = std::initializer_list<std::int64_t>;
using Texts = std::initializer_list<std::string_view>;
using namespace std::string_view_literals;

bool request_varies(const InferRequest& request, const InferRequest& plain, Theme theme) {
  const auto inputs_differ_in = [&](auto Tensor::* part) {
    return !std::ranges::equal(request.inputs, plain.inputs, {}, part, part);
  };
  if (theme == Theme::kValues) return inputs_differ_in(&Tensor::bytes);
  if (theme == Theme::kShapes) return inputs_differ_in(&Tensor::shape);
  if (theme != Theme::kEnvelope) return true;
  return request.id != plain.id || request.parameters != plain.parameters ||
         request.outputs != plain.outputs || inputs_differ_in(&Tensor::name);
}

// A sequence that finds no slot would wait for one of our own, and another server has other clients too.
std::int64_t max_open_sequences(const ExploredModel& explored) {
  if (!explored.model.config) return 1;
  const bool is_shared = !explored.own || (explored.diffs() && !explored.has_an_oracle());
  return std::min<std::int64_t>(explored.model.config->sequence_slots, is_shared ? 2 : 3);
}

}  // namespace

std::vector<Theme> themes_for(const ExploredModel& explored, Wire wire) {
  using enum Theme;
  std::vector themes{kValues, kShapes, kEnvelope, kTogether};
  if (explored.stateful()) themes = {kSequences};
  if (!explored.obstacle.empty()) return themes;
  // A stream has no room for a malformed request, a placement or an injected failure.
  if (explored.decoupled()) {
    if (transport_of(wire) != Transport::kGrpc) return {};
    return themes;
  }
  if (explored.stateful()) {
    if (explored.own) themes.push_back(kMemory);
    return themes;
  }
  if (transport_of(wire) != Transport::kNone && !(explored.diffs() && explored.has_an_oracle()))
    themes.push_back(kInvalid);
  if (explored.own && !explored.diffs()) themes.insert(themes.end(), {kMemory, kFaults});
  return themes;
}

bool varies_its_theme(const ExploredModel& explored, const Plan& plan, Theme theme) {
  for (const PlannedStep& step : plan.steps) {
    if (theme == Theme::kTogether && step.requests.size() == 1) continue;
    for (const PlannedRequest& planned : step.requests) {
      if (request_varies(planned.request(), *explored.model.plain, theme)) return true;
    }
  }
  return false;
}

PlanGenerator::PlanGenerator(const ExploredModel& explored, Wire wire, Theme theme, std::string_view seed)
    : explored_(explored), wire_(wire), theme_(theme), dice_(seed) {
  if (explored.model.sample) growth_.emplace(explored, wire, dice_);
}

void PlanGenerator::note_outcome(bool served) {
  if (growth_) growth_->note_outcome(served);
}

std::int64_t PlanGenerator::size() {
  if (varies(Theme::kShapes)) return dice_.pick(Sizes{0, 1, 4, 5, 7, 8, 17, 33, 300});
  return dice_.pick(Sizes{1, 2, 3, 4});
}

std::int64_t PlanGenerator::rows() {
  if (explored_.stateful()) return 1;
  if (!explored_.batched()) return size();
  const std::int64_t most = std::min<std::int64_t>(explored_.model.config->max_rows, 8);
  return 1 + static_cast<std::int64_t>(dice_.below(most));
}

std::vector<Tensor> PlanGenerator::any_tensors() {
  std::vector<Tensor> inputs(explored_.takes_any_name() ? 1 + dice_.below(3) : 1);
  const std::int64_t batch = rows();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Tensor& input = inputs[i];
    std::string_view stem = "x";
    if (varies(Theme::kEnvelope) && dice_.one_in(3)) stem = dice_.pick(Texts{"a/b:", "é", "X", "a b"});
    input.name = explored_.model.plain->inputs.front().name;
    if (explored_.takes_any_name()) input.name = fmt::format("{}{}", stem, i);
    do input.datatype = dice_.pick(kDataTypes);
    while (conformance::edge_elements(input.datatype, wire_).empty());
    input.shape.resize(varies(Theme::kShapes) ? dice_.below(5) : 1 + dice_.below(2));
    for (std::int64_t& each : input.shape) each = size();
    if (explored_.batched()) input.shape.insert(input.shape.begin(), batch);
  }
  return inputs;
}

// Inputs that are variable on one axis agree on it, as most models need.
std::vector<Tensor> PlanGenerator::blank_inputs() {
  constexpr std::size_t kMaxElements = std::size_t{1} << 16;
  if (growth_) return grown_inputs();
  const conformance::ModelUnderTest& tested = explored_.model;
  std::vector<Tensor> inputs = explored_.takes_any_shape() ? any_tensors() : tested.plain->inputs;
  Shape sizes{rows()};
  for (Tensor& input : inputs) {
    const TensorMetadata* declared = explored_.declaration_of(input.name);
    if (declared == nullptr) continue;
    for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
      if (axis == sizes.size()) sizes.push_back(size());
      if (declared->shape[axis] == kAnySize) input.shape[axis] = sizes[axis];
    }
  }
  for (const Tensor& input : inputs) {
    const Result<std::size_t> count = element_count(input.shape);
    if (!count.ok() || *count > kMaxElements) return tested.plain->inputs;
  }
  return inputs;
}

std::vector<Tensor> PlanGenerator::grown_inputs() {
  std::vector<Tensor> inputs = growth_->resized();
  growth_->vary_datatypes(inputs);
  return inputs;
}

bool PlanGenerator::must_be_tame(const Tensor& tensor) const {
  // An integer may tell a decoupled model how many responses to send.
  if (explored_.decoupled() && is_integer(tensor.datatype)) return true;
  // Sums of extreme values depend on their order, and so on the batch.
  return explored_.reference && explored_.reference->has_batch_tolerance && has_neighbours();
}

void PlanGenerator::fill(Tensor& tensor) {
  const bool tame = must_be_tame(tensor);
  // The sample's own values are the likeliest to be served, so most of them stay.
  if (growth_ && (tensor.packed || !dice_.one_in(8))) {
    const bool should_differ = theme_ == Theme::kValues || has_neighbours();
    if (dice_.below(4) < (should_differ ? 3U : 1U)) growth_->mutate(tensor, tame);
    return;
  }
  const std::size_t count = *element_count(tensor.shape);
  if (tame || !dice_.one_in(theme_ == Theme::kValues ? 1 : 2)) {
    tensor.bytes = conformance::ordinary_tensor("", tensor.datatype, tensor.shape, dice_.below(9)).bytes;
  } else if (dice_.one_in(3)) {
    tensor.bytes = fixtures::generate_elements(tensor.datatype, count, dice_.any());
  } else if (const conformance::Elements edges = conformance::edge_elements(tensor.datatype, wire_);
             !edges.empty()) {
    conformance::Elements elements(count);
    for (std::string& element : elements) element = dice_.pick(edges);
    conformance::set_elements(tensor, elements);
  }
}

void PlanGenerator::vary_envelope(InferRequest& request) {
  if (varies(Theme::kEnvelope)) {
    request.id =
        dice_.pick(Texts{"7", "an id", " padded ", "請求", "a\"b\\c", "a\nb", "a\0b"sv, "%41", "null"});
  }
  if (varies(Theme::kEnvelope)) {
    request.parameters["oipcheck"] =
        dice_.pick(std::initializer_list<Parameter>{true, std::int64_t{-1}, std::string(), std::string("é")});
  }
  if (!varies(Theme::kEnvelope) || !request.outputs.empty()) return;
  for (const TensorMetadata& output : explored_.model.metadata.outputs) {
    if (!dice_.one_in(2)) continue;
    const bool comes_first = dice_.one_in(2);
    request.outputs.insert(comes_first ? request.outputs.begin() : request.outputs.end(), {output.name});
  }
  if (explored_.takes_any_name() && !explored_.numbers_outputs)
    request.outputs = {{dice_.pick(request.inputs).name}};
}

backends::Location PlanGenerator::location() {
  return dice_.pick(std::array{backends::kCpu, backends::kPinned, backends::kGpu, backends::kGpu,
                               backends::Location{backends::MemoryType::kGpu, 1}});
}

backends::RequestMemory PlanGenerator::placement(const InferRequest& request) {
  backends::RequestMemory memory{.outputs = {location()}};
  for (const Tensor& input : request.inputs) {
    backends::InputParts& parts = memory.inputs.by_name[input.name];
    for (std::size_t count = 1 + dice_.below(3); parts.size() < count;) parts.push_back({location()});
  }
  return memory;
}

Flaw PlanGenerator::flaw() {
  using enum Flaw;
  if (explored_.may_crash)
    return dice_.pick(std::array{kRowMissing, kRowTooMany, kNegativeSize, kHugeSize, kUnknownDatatype});
  return dice_.pick(std::array{kRowMissing, kRowTooMany, kNegativeSize, kUnknownDatatype});
}

PlannedRequest PlanGenerator::plain_request_with(std::vector<Tensor> inputs) const {
  PlannedRequest made{{*explored_.model.plain}};
  InferRequest& request = made.request();
  request.inputs = std::move(inputs);
  if (explored_.takes_any_name()) request.outputs.clear();
  if (explored_.stateful()) {
    for (const std::string_view name : {kSequenceId, kSequenceStart, kSequenceEnd})
      request.parameters.erase(std::string(name));
  }
  return made;
}

PlannedRequest PlanGenerator::varied_request_with(std::vector<Tensor> inputs) {
  if (growth_) growth_->vary_rows(inputs);
  PlannedRequest made = plain_request_with(std::move(inputs));
  for (Tensor& input : made.request().inputs) fill(input);
  vary_envelope(made.request());
  if (encoding_of(wire_) == Encoding::kJson && varies(Theme::kShapes))
    made.exchange.json_layout = JsonLayout::kNested;
  if (theme_ == Theme::kInvalid) made.flaw = flaw();
  if (theme_ == Theme::kMemory || theme_ == Theme::kFaults) made.exchange.memory = placement(made.request());
  return made;
}

// Trials take turns with the other plans, so that a small budget has room for both.
std::optional<PlannedRequest> PlanGenerator::next_trial() {
  if (!growth_ || dice_.one_in(2)) return std::nullopt;
  std::optional<std::vector<Tensor>> inputs;
  if (theme_ == Theme::kShapes || has_neighbours()) inputs = growth_->try_an_axis();
  if (theme_ == Theme::kValues) inputs = growth_->try_a_datatype();
  if (!inputs) return std::nullopt;
  PlannedRequest trial = plain_request_with(*std::move(inputs));
  if (explored_.stateful()) join_sequence(1, trial.request());
  return trial;
}

// Most requests of a group differ only in their rows, so that they can share a batch.
PlannedStep PlanGenerator::group(std::size_t count) {
  PlannedStep step;
  std::vector<Tensor> inputs = blank_inputs();
  while (step.requests.size() < count) {
    PlannedRequest& added = step.requests.emplace_back(varied_request_with(inputs));
    if (count > 1) added.request().id = fmt::format("r{}", step.requests.size());
    if (growth_) {
      if (dice_.one_in(3)) inputs = grown_inputs();
    } else if (explored_.batched()) {
      const std::int64_t next_rows = rows();
      for (Tensor& input : inputs) input.shape.at(0) = next_rows;
    }
  }
  if (theme_ == Theme::kFaults) {
    const backends::DeviceFault fault{
        dice_.pick(std::array{backends::DeviceCall::kAllocation, backends::DeviceCall::kCopy,
                              backends::DeviceCall::kWait}),
        1 + dice_.below(3)};
    if (dice_.one_in(2)) {
      step.faults.device.inputs.push_back(fault);
    } else {
      step.faults.device.outputs.push_back(fault);
    }
  }
  return step;
}

// On another server, transport::Renaming replaces these ids with ones that no other client is using.
void PlanGenerator::join_sequence(std::size_t number, InferRequest& request) const {
  Parameter id = static_cast<std::int64_t>(number);
  if (std::holds_alternative<std::string>(explored_.model.plain->parameters.find(kSequenceId)->second))
    id = fmt::format("s{}", number);
  request.parameters[std::string(kSequenceId)] = std::move(id);
}

std::vector<PlannedStep> PlanGenerator::sequences() {
  const std::size_t count = 1 + dice_.below(max_open_sequences(explored_));
  const std::vector<Tensor> inputs = blank_inputs();
  std::vector<PlannedStep> steps(1 + dice_.below(5));
  for (PlannedStep& step : steps) {
    std::size_t number = 1 + dice_.below(count);
    do {
      InferRequest& request = step.requests.emplace_back(varied_request_with(inputs)).request();
      join_sequence(number, request);
      if (explored_.decoupled()) request.id = fmt::format("r{}", number);
    } while (++number <= count && dice_.one_in(2));
  }
  return steps;
}

Plan PlanGenerator::next() {
  Plan plan{wire_};
  if (std::optional<PlannedRequest> trial = next_trial()) {
    plan.steps = {{.requests = {*std::move(trial)}}};
  } else if (explored_.stateful()) {
    plan.steps = sequences();
  } else {
    const bool several = theme_ >= Theme::kTogether;
    do plan.steps.push_back(group(several ? 2 + dice_.below(3) : 1));
    while (dice_.one_in(6));
  }
  if (theme_ != Theme::kMemory && theme_ != Theme::kFaults) return plan;
  plan.memory = {
      location(),
      location(),
      location(),
      {static_cast<backends::Strategy>(dice_.below(2)), static_cast<backends::Completion>(dice_.below(2)),
       static_cast<backends::HostCopies>(dice_.below(2))}};
  if (dice_.one_in(2)) plan.pinned_pool_bytes = dice_.pick(Sizes{0, 8, 64, 4096});
  return plan;
}

}  // namespace oipcheck::harness
