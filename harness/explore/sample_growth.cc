#include "harness/explore/sample_growth.h"

#include <cmath>
#include <numeric>

#include "backends/tensor/floats.h"
#include "conformance/probes/inputs.h"
#include "conformance/probes/tensor_edits.h"

namespace oipcheck::harness {
namespace {

// An input grows to this size, or to so many times its size in the sample if that is more.
constexpr std::size_t kMaxGrownBytes = std::size_t{256} << 10;
constexpr std::size_t kMaxGrowthFactor = 4;

// Returns a place near the middle at which the text can be cut without splitting a character.
std::size_t middle_of(std::string_view text) {
  std::size_t at = text.size() / 2;
  while (at > 0 && (static_cast<unsigned char>(text[at]) & 0xc0) == 0x80) --at;
  return at;
}

std::string lengthened(const std::string& text, std::size_t least_bytes) {
  std::string longer = text;
  while (longer.size() < least_bytes) longer += " " + text;
  return longer;
}

}  // namespace

SampleGrowth::SampleGrowth(const ExploredModel& explored, Wire wire, Dice& dice)
    : explored_(explored), sample_(explored.model.plain->inputs), wire_(wire), dice_(dice) {
  if (explored.batched() && !explored.stateful() && rows_of(sample_)) {
    rows_ = {.inputs = std::vector<std::size_t>(sample_.size())};
    std::iota(rows_->inputs.begin(), rows_->inputs.end(), 0);
  }
  plan_axis_trials();
  plan_datatype_trials();
}

void SampleGrowth::plan_axis_trials() {
  // The configuration decides the rows of a model that batches, and a step of a sequence has one row.
  const bool rows_are_settled = explored_.batched() || (explored_.stateful() && !explored_.model.config);
  std::map<std::pair<std::size_t, std::int64_t>, std::vector<std::size_t>> by_axis_and_size;
  for (std::size_t input = 0; input < sample_.size(); ++input) {
    const Shape& shape = sample_[input].shape;
    const TensorMetadata* declared = explored_.declaration_of(sample_[input].name);
    for (std::size_t axis = rows_are_settled ? 1 : 0; axis < shape.size(); ++axis) {
      const bool is_fixed = declared != nullptr && declared->shape[axis] != kAnySize;
      if (!is_fixed && shape[axis] > 0) by_axis_and_size[{axis, shape[axis]}].push_back(input);
    }
  }
  for (auto& [key, inputs] : by_axis_and_size) add_axis_trial(key.first, std::move(inputs));
}

void SampleGrowth::add_axis_trial(std::size_t index, std::vector<std::size_t> inputs) {
  Axis axis{index, std::move(inputs)};
  const std::int64_t size = size_of(axis);
  // They are tried from the back. A model may take only multiples, or nothing longer than the sample.
  if (size > 1) axis.sizes_to_try = {size / 2, 2 * size};
  axis.sizes_to_try.push_back(size + 1);
  untried_axes_.push_back(std::move(axis));
}

// A datatype other than the declared one would make the request invalid, even if a lenient server took it.
void SampleGrowth::plan_datatype_trials() {
  std::map<DataType, std::vector<std::size_t>> by_datatype;
  for (std::size_t input = 0; input < sample_.size(); ++input) {
    const TensorMetadata* declared = find_named(explored_.model.metadata.inputs, sample_[input].name);
    if (declared == nullptr || declared->datatype != sample_[input].datatype)
      by_datatype[sample_[input].datatype].push_back(input);
  }
  for (const auto& [own, inputs] : by_datatype) {
    for (const DataType other : kDataTypes) {
      if (other != own && !conformance::edge_elements(other, wire_).empty())
        untried_datatypes_.push_back({inputs, other});
    }
  }
}

std::optional<std::vector<Tensor>> SampleGrowth::try_an_axis() {
  while (!untried_axes_.empty()) {
    Axis axis = std::move(untried_axes_.front());
    untried_axes_.pop_front();
    std::vector<Tensor> inputs = sample_;
    resize(axis, axis.sizes_to_try.back(), inputs);
    axis.sizes_to_try.pop_back();
    on_trial_ = std::move(axis);
    if (inputs != sample_) return inputs;
    note_outcome(false);
  }
  return std::nullopt;
}

std::optional<std::vector<Tensor>> SampleGrowth::try_a_datatype() {
  if (untried_datatypes_.empty()) return std::nullopt;
  std::swap(untried_datatypes_[dice_.below(untried_datatypes_.size())], untried_datatypes_.back());
  Retyping retyping = std::move(untried_datatypes_.back());
  untried_datatypes_.pop_back();
  std::vector<Tensor> inputs = sample_;
  for (const std::size_t input : retyping.inputs)
    inputs[input] = conformance::converted(inputs[input], retyping.datatype);
  on_trial_ = std::move(retyping);
  return inputs;
}

void SampleGrowth::note_outcome(bool served) {
  auto trial = std::exchange(on_trial_, {});
  if (auto* retyping = std::get_if<Retyping>(&trial); retyping != nullptr && served)
    taken_datatypes_.push_back(std::move(*retyping));
  Axis* axis = std::get_if<Axis>(&trial);
  if (axis == nullptr) return;
  if (served) {
    variable_axes_.push_back(std::move(*axis));
  } else if (!axis->sizes_to_try.empty()) {
    untried_axes_.push_back(std::move(*axis));
  } else if (axis->inputs.size() > 1) {
    // The inputs may have had the same size by chance.
    for (const std::size_t input : axis->inputs) add_axis_trial(axis->index, {input});
  }
}

// The inputs all take the same places of the axis, so that what belongs together in them stays together.
void SampleGrowth::resize(const Axis& axis, std::int64_t size, std::vector<Tensor>& inputs) {
  const auto old_size = static_cast<std::size_t>(size_of(axis));
  std::vector<std::size_t> places(size);
  for (const std::size_t input : axis.inputs) {
    const std::size_t limit = std::max(kMaxGrownBytes, kMaxGrowthFactor * sample_[input].bytes.size());
    if (inputs[input].bytes.size() / old_size * places.size() > limit) return;
  }
  const bool keeps_the_order = dice_.one_in(2);
  for (std::size_t i = 0; i < places.size(); ++i)
    places[i] = keeps_the_order ? i % old_size : dice_.below(old_size);
  for (const std::size_t input : axis.inputs)
    inputs[input] = conformance::select_along(inputs[input], axis.index, places);
}

std::vector<Tensor> SampleGrowth::resized() {
  std::vector<Tensor> inputs = sample_;
  for (const Axis& axis : variable_axes_) {
    if (dice_.one_in(3)) continue;
    const std::int64_t own = size_of(axis);
    resize(axis, dice_.pick(std::to_array<std::int64_t>({0, 1, 2, 5, 17, 300, own - 1, own + 1, 2 * own})),
           inputs);
  }
  return inputs;
}

void SampleGrowth::vary_rows(std::vector<Tensor>& inputs) {
  constexpr std::int64_t kMaxUsualRows = 8;
  constexpr std::int64_t kMaxRows = 256;
  if (!rows_) return;
  const std::int64_t largest = std::min(explored_.model.config->max_rows, kMaxRows);
  auto rows = static_cast<std::int64_t>(1 + dice_.below(std::min(largest, kMaxUsualRows)));
  if (dice_.one_in(8)) rows = largest;
  resize(*rows_, rows, inputs);
}

void SampleGrowth::vary_datatypes(std::vector<Tensor>& inputs) {
  if (taken_datatypes_.empty() || dice_.one_in(2)) return;
  const Retyping retyping = dice_.pick(taken_datatypes_);
  for (const std::size_t input : retyping.inputs)
    inputs[input] = conformance::converted(inputs[input], retyping.datatype);
}

std::string SampleGrowth::mutated_text(std::string text) {
  switch (dice_.below(7)) {
    case 0:
      return "";
    case 1:
      return lengthened(text, dice_.pick(std::array{300U, 5000U}));
    case 2:
      return text.insert(middle_of(text), 1, '\0');
    case 3:
      return text.insert(middle_of(text), dice_.pick(std::array{"é", "請求", "😀"}));
    case 4:
      return text.substr(0, middle_of(text));
    case 5:
      return text + dice_.pick(conformance::edge_elements(DataType::kBytes, wire_));
    default:
      return dice_.pick(conformance::edge_elements(DataType::kBytes, wire_));
  }
}

std::string SampleGrowth::mutated_number(DataType datatype, std::string element) {
  if (datatype == DataType::kBool || dice_.one_in(2))
    return dice_.pick(conformance::edge_elements(datatype, wire_));
  if (!is_float(datatype)) {
    // This is a number near the sample's, such as another word of the same vocabulary.
    element.front() = static_cast<char>(element.front() ^ (1 + dice_.below(7)));
    return element;
  }
  std::string scaled;
  store_float(datatype, load_float(datatype, element) * dice_.pick(std::array{-1.0, 0.1, 1e3, 1e9}), scaled);
  // Not every form can carry an infinity.
  if (!std::isfinite(load_float(datatype, scaled))) return element;
  return scaled;
}

void SampleGrowth::mutate(Tensor& tensor, bool tame) {
  // The elements of a packed tensor must keep their width.
  if (tensor.bytes.empty() || tensor.packed) return;
  conformance::Elements elements = conformance::elements_of(tensor);
  for (std::size_t changes = 1 + dice_.below(3); changes > 0; --changes) {
    std::string& element = elements[dice_.below(elements.size())];
    const bool is_text = tensor.datatype == DataType::kBytes;
    if (tame && is_text) {
      element += fmt::format(" {}", dice_.below(1000));
    } else if (tame) {
      element = conformance::ordinary_tensor("", tensor.datatype, {1}, dice_.below(9)).bytes;
    } else if (is_text) {
      element = mutated_text(element);
    } else {
      element = mutated_number(tensor.datatype, element);
    }
  }
  conformance::set_elements(tensor, elements);
}

}  // namespace oipcheck::harness
