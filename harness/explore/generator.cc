#include "harness/explore/generator.h"

#include "conformance/probes/edge_values.h"
#include "conformance/probes/inputs.h"
#include "fixtures/format/generator.h"
#include "fixtures/format/wire_support.h"

namespace oipcheck::harness {
namespace {

using Sizes = std::initializer_list<std::int64_t>;
using Texts = std::initializer_list<std::string_view>;
using namespace std::string_view_literals;

// Those that the form can carry, as on the wire.
std::vector<std::string> edge_elements(DataType datatype, Wire wire) {
  constexpr std::size_t kMaxBytes = 100;
  static const std::vector<conformance::EdgeValues> kEdges = conformance::edge_values();
  std::vector<std::string> elements;
  for (const conformance::EdgeValues& edge : kEdges) {
    for (const std::string& element :
         edge.datatype == datatype ? std::span(edge.elements) : std::span<const std::string>()) {
      if (element.size() <= kMaxBytes &&
          fixtures::wire_support_for({"", datatype, {1}, element}, wire).level !=
              fixtures::WireSupport::Level::kImpossible)
        elements.push_back(element);
    }
  }
  return elements;
}

}  // namespace

std::vector<Theme> themes_for(const ExploredModel& explored, Wire wire) {
  using enum Theme;
  if (explored.stateful()) return explored.own ? std::vector{kSequences, kMemory} : std::vector{kSequences};
  std::vector themes{kValues, kShapes, kEnvelope, kTogether};
  if (transport_of(wire) != Transport::kNone && !(explored.diffs && explored.reference->model))
    themes.push_back(kInvalid);
  if (explored.own && !explored.diffs) themes.insert(themes.end(), {kMemory, kFaults});
  return themes;
}

bool varies_its_theme(const ExploredModel& explored, const Plan& plan, Theme theme) {
  const InferRequest& plain = *explored.model.plain;
  const auto differs = [&](const PlannedRequest& planned_request) {
    const InferRequest& request = planned_request.request;
    const auto inputs_differ_in = [&](auto Tensor::* part) {
      return !std::ranges::equal(request.inputs, plain.inputs, {}, part, part);
    };
    if (theme == Theme::kValues) return inputs_differ_in(&Tensor::bytes);
    if (theme == Theme::kShapes) return inputs_differ_in(&Tensor::shape);
    if (theme != Theme::kEnvelope) return true;
    return request.id != plain.id || request.parameters != plain.parameters ||
           request.outputs != plain.outputs || inputs_differ_in(&Tensor::name);
  };
  return std::ranges::any_of(
      plan.steps, [&](const PlannedStep& step) { return std::ranges::any_of(step.requests, differs); });
}

PlanGenerator::PlanGenerator(const ExploredModel& explored, Wire wire, Theme theme, std::string_view seed)
    : explored_(explored), wire_(wire), theme_(theme) {
  std::seed_seq sequence(seed.begin(), seed.end());
  random_.seed(sequence);
}

std::int64_t PlanGenerator::size() {
  return varies(Theme::kShapes) ? pick(Sizes{0, 1, 4, 5, 7, 8, 17, 33, 300}) : pick(Sizes{1, 2, 3, 4});
}

std::int64_t PlanGenerator::rows() {
  if (explored_.stateful()) return 1;
  return explored_.batched() ? 1 + static_cast<std::int64_t>(
                                       below(std::min<std::int64_t>(explored_.model.config->max_rows, 8)))
                             : size();
}

std::vector<Tensor> PlanGenerator::any_tensors() {
  std::vector<Tensor> inputs(explored_.takes_any_name() ? 1 + below(3) : 1);
  const std::int64_t batch = rows();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Tensor& input = inputs[i];
    const std::string_view name =
        varies(Theme::kEnvelope) && one_in(3) ? pick(Texts{"a/b:", "é", "X", "a b"}) : "x";
    input.name = explored_.takes_any_name() ? fmt::format("{}{}", name, i)
                                            : explored_.model.plain->inputs.front().name;
    do input.datatype = pick(kDataTypes);
    while (edge_elements(input.datatype, wire_).empty());
    input.shape.resize(varies(Theme::kShapes) ? below(5) : 1 + below(2));
    for (std::int64_t& each : input.shape) each = size();
    if (explored_.batched()) input.shape.insert(input.shape.begin(), batch);
  }
  return inputs;
}

// Inputs that are variable on one axis agree on it, as most models need.
std::vector<Tensor> PlanGenerator::blank_inputs() {
  constexpr std::size_t kMaxElements = std::size_t{1} << 16;
  const conformance::ModelUnderTest& tested = explored_.model;
  std::vector<Tensor> inputs = explored_.takes_any_shape() ? any_tensors() : tested.plain->inputs;
  if (tested.sample) return inputs;
  Shape sizes{rows()};
  for (Tensor& input : inputs) {
    const TensorMetadata* declared = find_named(tested.metadata.inputs, input.name);
    for (std::size_t axis = 0; declared != nullptr && axis < input.shape.size(); ++axis) {
      if (axis == sizes.size()) sizes.push_back(size());
      if (declared->shape[axis] == kAnySize) input.shape[axis] = sizes[axis];
    }
  }
  const bool too_large = std::ranges::any_of(inputs, [](const Tensor& input) {
    const Result<std::size_t> count = element_count(input.shape);
    return !count.ok() || *count > kMaxElements;
  });
  return too_large ? tested.plain->inputs : inputs;
}

void PlanGenerator::fill(Tensor& tensor) {
  if (explored_.model.sample && one_in(2)) return;
  const std::size_t count = *element_count(tensor.shape);
  // Sums of extreme values depend on their order, and so on the batch.
  const bool tame = explored_.reference && explored_.reference->has_batch_tolerance &&
                    (theme_ == Theme::kTogether || theme_ == Theme::kSequences);
  if (tame || !one_in(theme_ == Theme::kValues ? 1 : 2)) {
    tensor.bytes = conformance::ordinary_tensor("", tensor.datatype, tensor.shape, below(9)).bytes;
  } else if (one_in(3)) {
    tensor.bytes = fixtures::generate_elements(tensor.datatype, count, random_());
  } else {
    const std::vector<std::string> edges = edge_elements(tensor.datatype, wire_);
    tensor.bytes.clear();
    for (std::size_t i = 0; i < count; ++i) tensor.bytes += pick(edges);
  }
}

void PlanGenerator::vary_envelope(InferRequest& request) {
  if (varies(Theme::kEnvelope))
    request.id = pick(Texts{"7", "an id", " padded ", "請求", "a\"b\\c", "a\nb", "a\0b"sv, "%41", "null"});
  if (varies(Theme::kEnvelope))
    request.parameters["oipcheck"] =
        pick(std::initializer_list<Parameter>{true, std::int64_t{-1}, std::string(), std::string("é")});
  if (!varies(Theme::kEnvelope) || !request.outputs.empty()) return;
  for (const TensorMetadata& output : explored_.model.metadata.outputs) {
    if (one_in(2))
      request.outputs.insert(one_in(2) ? request.outputs.begin() : request.outputs.end(), {output.name});
  }
  if (explored_.takes_any_name() && !explored_.numbers_outputs)
    request.outputs = {{pick(request.inputs).name}};
}

backends::Location PlanGenerator::location() {
  return pick(std::array{backends::kCpu, backends::kPinned, backends::kGpu, backends::kGpu,
                         backends::Location{backends::MemoryType::kGpu, 1}});
}

backends::RequestMemory PlanGenerator::placement(const InferRequest& request) {
  backends::RequestMemory memory{.outputs = {location()}};
  for (const Tensor& input : request.inputs) {
    backends::InputParts& parts = memory.inputs.by_name[input.name];
    for (std::size_t count = 1 + below(3); parts.size() < count;) parts.push_back({location()});
  }
  return memory;
}

Flaw PlanGenerator::flaw() {
  using enum Flaw;
  if (explored_.may_crash)
    return pick(std::array{kRowMissing, kRowTooMany, kNegativeSize, kHugeSize, kUnknownDatatype});
  return pick(std::array{kRowMissing, kRowTooMany, kNegativeSize, kUnknownDatatype});
}

PlannedRequest PlanGenerator::planned_request(std::vector<Tensor> inputs) {
  PlannedRequest made{*explored_.model.plain};
  for (const std::string_view name : {kSequenceId, kSequenceStart, kSequenceEnd}) {
    if (explored_.stateful()) made.request.parameters.erase(std::string(name));
  }
  made.request.inputs = std::move(inputs);
  if (explored_.takes_any_name()) made.request.outputs.clear();
  for (Tensor& input : made.request.inputs) fill(input);
  vary_envelope(made.request);
  if (encoding_of(wire_) == Encoding::kJson && varies(Theme::kShapes)) made.layout = JsonLayout::kNested;
  if (theme_ == Theme::kInvalid) made.flaw = flaw();
  if (theme_ == Theme::kMemory || theme_ == Theme::kFaults) made.memory = placement(made.request);
  return made;
}

// Its requests differ in their rows at most, so that they can share a batch.
PlannedStep PlanGenerator::group(std::size_t count) {
  PlannedStep step;
  for (std::vector<Tensor> inputs = blank_inputs(); step.requests.size() < count;) {
    PlannedRequest& added = step.requests.emplace_back(planned_request(inputs));
    if (count > 1) added.request.id = fmt::format("r{}", step.requests.size());
    if (!explored_.batched() || explored_.model.sample) continue;
    for (const std::int64_t next = rows(); Tensor & input : inputs) input.shape.at(0) = next;
  }
  if (theme_ == Theme::kFaults) {
    const backends::DeviceFault fault{
        pick(std::array{backends::DeviceCall::kAllocation, backends::DeviceCall::kCopy,
                        backends::DeviceCall::kWait}),
        1 + below(3)};
    (one_in(2) ? step.faults.device.inputs : step.faults.device.outputs).push_back(fault);
  }
  return step;
}

std::vector<PlannedStep> PlanGenerator::sequences() {
  const conformance::ConfigFacts& config = *explored_.model.config;
  const std::size_t count = 1 + below(std::min<std::int64_t>(config.sequence_slots, 3));
  const std::vector<Tensor> inputs = blank_inputs();
  std::vector<PlannedStep> steps(1 + below(5));
  for (PlannedStep& step : steps) {
    for (std::size_t first = below(count), id = first; id < count && (id == first || one_in(2)); ++id) {
      const auto number = static_cast<std::int64_t>(id + 1);
      step.requests.emplace_back(planned_request(inputs)).request.parameters[std::string(kSequenceId)] =
          config.ids_are_text.value_or(false) ? Parameter(fmt::format("s{}", number)) : number;
    }
  }
  return steps;
}

Plan PlanGenerator::next() {
  Plan plan{wire_};
  if (explored_.stateful()) plan.steps = sequences();
  const bool several = theme_ >= Theme::kTogether;
  while (plan.steps.empty() || (!explored_.stateful() && one_in(6)))
    plan.steps.push_back(group(several ? 2 + below(3) : 1));
  if (theme_ != Theme::kMemory && theme_ != Theme::kFaults) return plan;
  plan.memory = {location(),
                 location(),
                 location(),
                 {static_cast<backends::Strategy>(below(2)), static_cast<backends::Completion>(below(2)),
                  static_cast<backends::HostCopies>(below(2))}};
  if (one_in(2)) plan.pinned_pool_bytes = pick(Sizes{0, 8, 64, 4096});
  return plan;
}

}  // namespace oipcheck::harness
