#include "harness/explore/shrinker.h"

#include "backends/tensor/element.h"
#include "conformance/probes/inputs.h"
#include "conformance/probes/tensor_edits.h"

namespace oipcheck::harness {
namespace {

void cut_out(Tensor& tensor, std::size_t axis, std::int64_t begin, std::int64_t end) {
  std::vector<std::size_t> kept;
  for (std::int64_t place = 0; place < tensor.shape[axis]; ++place) {
    if (place < begin || place >= end) kept.push_back(place);
  }
  tensor = conformance::select_along(tensor, axis, kept);
}

template <typename Item>
void erase_at(std::vector<Item>& items, std::size_t index) {
  items.erase(items.begin() + static_cast<std::ptrdiff_t>(index));
}

// Returns parts of the text, which are UTF-8 if the text is.
conformance::Elements shorter_texts(const std::string& text) {
  conformance::Elements shorter;
  for (const std::size_t cut :
       {text.size(), text.size() / 2, std::size_t{1}, std::size_t{2}, std::size_t{3}, std::size_t{4}}) {
    if (cut == 0 || cut > text.size()) continue;
    for (const std::string& part : {text.substr(cut), text.substr(0, text.size() - cut)}) {
      if ((is_utf8(part) || !is_utf8(text)) && std::ranges::count(shorter, part) == 0)
        shorter.push_back(part);
    }
  }
  return shorter;
}

// A number becomes zero, or failing that one.
conformance::Elements simpler_elements(DataType datatype, const std::string& element) {
  if (datatype == DataType::kBytes) return shorter_texts(element);
  conformance::Elements simpler;
  for (const char* text : {"0", "1"}) {
    std::string bytes;
    if (!parse_element(datatype, text, bytes).ok() || bytes == element) break;
    simpler.push_back(std::move(bytes));
  }
  return simpler;
}

// Walks through the parts of a plan, and offers a copy of the plan for each way to simplify one.
class Simplifier {
 public:
  Simplifier(const ExploredModel& explored, const Plan& plan) : explored_(explored), plan_(plan) {}

  std::vector<Plan> all() && {
    offer_for_the_whole();
    for (step_ = 0; step_ < plan_.steps.size(); ++step_) {
      for (request_ = 0; request_ < plan_.steps[step_].requests.size(); ++request_) {
        offer_for_the_request();
        for (input_ = 0; input_ < planned_request().request().inputs.size(); ++input_) offer_for_the_input();
      }
    }
    return std::move(plans_);
  }

 private:
  const PlannedRequest& planned_request() const { return plan_.steps[step_].requests[request_]; }
  const Tensor& input() const { return planned_request().request().inputs[input_]; }

  // Each adds a copy of the plan, and returns the part to change.
  Plan& new_plan() { return plans_.emplace_back(plan_); }
  PlannedRequest& new_request() { return new_plan().steps[step_].requests[request_]; }
  Tensor& new_input() { return new_request().request().inputs[input_]; }

  void offer_for_the_whole() {
    for (std::size_t step = 0; step < plan_.steps.size(); ++step) {
      if (plan_.steps.size() > 1) erase_at(new_plan().steps, step);
      if (const std::size_t count = plan_.steps[step].requests.size(); count > 1) {
        for (std::size_t i = 0; i < count; ++i) erase_at(new_plan().steps[step].requests, i);
      }
      if (!plan_.steps[step].faults.empty()) new_plan().steps[step].faults = {};
    }
    if (plan_.pinned_pool_bytes) new_plan().pinned_pool_bytes.reset();
    if (plan_.memory.copying != backends::CopyOptions()) new_plan().memory.copying = {};
    for (const auto place :
         {&backends::ModelMemory::inputs, &backends::ModelMemory::outputs, &backends::ModelMemory::state}) {
      if (plan_.memory.*place != backends::kCpu) new_plan().memory.*place = backends::kCpu;
    }
    for (const Wire wire : transport::kEveryForm) {
      if (wire != plan_.wire && (wire < plan_.wire || plan_.wire == Wire::kDirect) &&
          explored_.model.works(wire))
        new_plan().wire = wire;
    }
  }

  void offer_for_the_request() {
    const InferRequest& request = planned_request().request();
    if (planned_request().exchange.memory) new_request().exchange.memory.reset();
    if (planned_request().exchange.memory && !planned_request().exchange.memory->inputs.by_name.empty())
      new_request().exchange.memory->inputs = backends::RequestMemory().inputs;
    if (planned_request().exchange.json_layout != JsonLayout::kFlat)
      new_request().exchange.json_layout = JsonLayout::kFlat;
    if (request.parameters.contains("oipcheck")) new_request().request().parameters.erase("oipcheck");
    if (!request.outputs.empty()) new_request().request().outputs.clear();
    for (const std::string& id : shorter_texts(request.id)) new_request().request().id = id;
  }

  void offer_for_the_input() {
    const InferRequest& request = planned_request().request();
    if (explored_.takes_any_name() && request.inputs.size() > 1 &&
        find_named(request.outputs, input().name) == nullptr) {
      PlannedRequest& fewer = new_request();
      if (fewer.exchange.memory) fewer.exchange.memory->inputs.by_name.erase(input().name);
      erase_at(fewer.request().inputs, input_);
    }
    if (const std::string name = fmt::format("x{}", input_);
        explored_.takes_any_name() && !planned_request().exchange.memory && request.outputs.empty() &&
        find_named(request.inputs, name) == nullptr)
      new_input().name = name;
    for (std::size_t axis = 0; axis < input().shape.size(); ++axis) offer_for_the_axis(axis);
    for (const DataType datatype : {DataType::kInt32, DataType::kFp32}) {
      if (!explored_.takes_any_shape() || input().datatype == datatype) break;
      new_input() = conformance::ordinary_tensor(input().name, datatype, input().shape);
    }
    offer_for_the_values();
  }

  // Inputs that agree on the axis go on doing so, unless they need not.
  void offer_for_the_axis(std::size_t axis) {
    const std::int64_t size = input().shape[axis];
    const bool alone = explored_.takes_any_shape() && (axis > 0 || !explored_.batched());
    if (size == 1 && alone && input().shape.size() > 1) erase_at(new_input().shape, axis);
    if (size < 2) return;
    for (const auto& [begin, end] : {std::pair(size / 2, size), {0, size / 2}, {size - 1, size}, {0, 1}}) {
      for (Tensor& other : new_request().request().inputs) {
        if (other.name == input().name || (!alone && axis < other.shape.size() && other.shape[axis] == size))
          cut_out(other, axis, begin, end);
      }
    }
  }

  void offer_for_the_values() {
    constexpr std::size_t kMaxElements = 16;
    const conformance::Elements elements = conformance::elements_of(input());
    const std::string zero(element_size(input().datatype), '\0');
    if (std::ranges::count(elements, zero) + 1 < std::ssize(elements))
      conformance::set_elements(new_input(), conformance::Elements(elements.size(), zero));
    if (elements.size() > kMaxElements) return;
    for (std::size_t i = 0; i < elements.size(); ++i) {
      for (const std::string& simpler : simpler_elements(input().datatype, elements[i])) {
        conformance::Elements changed = elements;
        changed[i] = simpler;
        conformance::set_elements(new_input(), changed);
      }
    }
  }

  const ExploredModel& explored_;
  const Plan& plan_;
  std::size_t step_ = 0;
  std::size_t request_ = 0;
  std::size_t input_ = 0;
  std::vector<Plan> plans_;
};

}  // namespace

std::vector<Plan> simpler_plans(const ExploredModel& explored, const Plan& plan) {
  return Simplifier(explored, plan).all();
}

}  // namespace oipcheck::harness
