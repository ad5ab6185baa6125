#include "conformance/probes/request_maker.h"

#include "backends/tensor/element.h"
#include "conformance/probes/inputs.h"
#include "conformance/probes/risky_inputs.h"
#include "conformance/probes/tensor_edits.h"

namespace oipcheck::conformance {
namespace {

constexpr auto kWords =
    std::to_array<std::string_view>({"a",    "cat",   "sat",      "on",    "the",  "Green",  "river",  "of",
                                     "good", "bad",   "weather",  "I",     "like", "42",     "trains", "NOW",
                                     "very", "quiet", "mountain", "sings", "and",  "yellow", "Paris",  "do"});

// Each word of a text counts as an element. A text that has not been made yet is to have `words`.
std::size_t count_elements(std::span<const Tensor> tensors, std::int64_t words = 0) {
  constexpr std::size_t kWordBytes = 5;
  std::size_t total = 0;
  for (const Tensor& tensor : tensors) {
    const Result<std::size_t> count = element_count(tensor.shape);
    const std::size_t elements = count.ok() ? std::min(*count, kMaxMessageBytes) : kMaxMessageBytes;
    if (tensor.datatype != DataType::kBytes) {
      total += elements;
    } else {
      total +=
          std::max({elements, elements * static_cast<std::size_t>(words), tensor.bytes.size() / kWordBytes});
    }
  }
  return total;
}

}  // namespace

RequestMaker::RequestMaker(ProbeContext& probe) : probe_(probe) {
  // Each form gets its own values, or a cache could answer for all but the first.
  const std::string name = fmt::format("{}/{}", probe.rule()->id, name_of(probe.wire()));
  std::seed_seq seed(name.begin(), name.end());
  random_.seed(seed);
  if (probe.model().is_decoupled()) {
    find_a_request_to_stream();
    return;
  }
  const InferRequest plain = probe.plain();
  const FormState& form = probe.model().forms.at(probe.wire());
  usual_ = {plain, answer_in("", form.reply)};
  if (!usual_.answer.is_usable()) probe.skip("the reply cannot be read");
  note_cost(usual_, form.time);
}

void RequestMaker::find_a_request_to_stream() {
  if (probe_.transport() != Transport::kGrpc) probe_.skip(probe_.model().why_no_plain);
  for (const InferRequest& request : requests_to_decoupled(probe_)) {
    const auto start = std::chrono::steady_clock::now();
    usual_ = {request, ask_model(probe_, request)};
    if (usual_.answer.is_usable()) return note_cost(usual_, std::chrono::steady_clock::now() - start);
  }
  probe_.skip_if_turned_away(*usual_.answer.reply);
  if (usual_.answer.reply->succeeded()) probe_.skip("the reply cannot be read");
  probe_.skip(kNoRequestWorks);
}

bool RequestMaker::is_variable(const Tensor& input, std::size_t axis) const {
  if (axis >= input.shape.size()) return false;
  const TensorMetadata* declared = find_named(probe_.model().metadata.inputs, input.name);
  if (declared != nullptr && declared->shape.size() == input.shape.size())
    return declared->shape[axis] == kAnySize;
  return axis == 0 || (axis == 1 && input.shape.size() == 2 && input.datatype != DataType::kBytes);
}

bool RequestMaker::has_rows() const {
  const std::vector<Tensor>& inputs = usual_.request.inputs;
  if (probe_.model().keeps_state() && probe_.model().config->batched) return false;
  return std::ranges::all_of(inputs, [&](const Tensor& input) {
    return is_variable(input, 0) && input.shape[0] == inputs.front().shape[0];
  });
}

bool RequestMaker::has_length() const {
  return std::ranges::count(usual_.request.inputs, DataType::kBytes, &Tensor::datatype) > 0 ||
         blank_inputs({.length = 1}) != blank_inputs({.length = 2});
}

std::vector<Tensor> RequestMaker::blank_inputs(Size size) const {
  const bool shares_rows = has_rows();
  const bool is_batched = probe_.model().config && probe_.model().config->batched;
  std::vector<Tensor> inputs;
  for (const Tensor& usual : usual_.request.inputs) {
    Shape shape = usual.shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (axis == 0 && (shares_rows || is_batched)) {
        if (shares_rows && size.rows > 0) shape[0] = size.rows;
      } else if (size.length > 0 && is_variable(usual, axis)) {
        shape[axis] = size.length;
      }
    }
    inputs.push_back({usual.name, usual.datatype, std::move(shape), {}, usual.parameters});
  }
  return inputs;
}

void RequestMaker::note_cost(const Tried& tried, std::chrono::duration<double> time) {
  const std::size_t elements = std::max<std::size_t>(count_elements(tried.request.inputs), 1);
  // The very first request may have waited for the model to warm up.
  if (elements < most_elements_ && time > their_time_ / 10) return;
  most_elements_ = elements;
  their_reply_elements_ = count_elements(tried.answer.outputs);
  their_time_ = time;
}

bool RequestMaker::is_affordable(Size size) const {
  constexpr double kMaxElements = 1 << 19;
  // A position is an index too, and few models have fewer than this.
  constexpr std::int64_t kSafePositions = 64;
  const auto is_an_index = [&](const Tensor& input) { return may_be_an_index(input, probe_.model()); };
  if (size.length > kSafePositions && std::ranges::any_of(usual_.request.inputs, is_an_index)) return false;
  const auto elements = static_cast<double>(count_elements(blank_inputs(size), words_for(size)));
  const double growth = elements / static_cast<double>(most_elements_);
  if (growth <= 1) return true;
  if (std::max(elements, growth * static_cast<double>(their_reply_elements_)) > kMaxElements) return false;
  // Little of the time for a tiny request goes into its elements.
  constexpr double kTinyElements = 2048;
  if (their_time_ < std::chrono::milliseconds(50) && elements <= kTinyElements) return true;
  constexpr double kAlwaysAffordableGrowth = 4;
  return growth <= kAlwaysAffordableGrowth || growth * their_time_ <= std::chrono::seconds(1);
}

std::string RequestMaker::new_element(DataType datatype, std::int64_t words) {
  if (datatype == DataType::kBool) return random_() % 2 == 0 ? "true" : "false";
  if (is_float(datatype)) return fmt::format("{}", static_cast<double>(1 + random_() % 63) / 64);
  if (datatype != DataType::kBytes || style_ == Style::kDigits) return std::to_string(1 + random_() % 9);
  if (words == 0) words = 2 + static_cast<std::int64_t>(random_() % 3);
  std::string text;
  for (std::int64_t i = 0; i < words; ++i) {
    if (i > 0) text += ' ';
    text += kWords.at(random_() % kWords.size());
  }
  return text;
}

void RequestMaker::fill(Tensor& input, const Tensor& usual, bool is_first, std::int64_t words) {
  const bool reuses =
      !usual.bytes.empty() && (may_be_an_index(usual, probe_.model()) || style_ == Style::kUsualElements ||
                               (style_ == Style::kFirstInputOnly && !is_first));
  const std::size_t count = *element_count(input.shape);
  if (!reuses) {
    for (std::size_t i = 0; i < count; ++i) {
      if (!parse_element(input.datatype, new_element(input.datatype, words), input.bytes).ok())
        throw std::logic_error("a value does not fit its datatype");
    }
    return;
  }
  const Elements usual_elements = elements_of(usual);
  Elements chosen(count);
  // The other inputs may be masks or offsets, whose order matters.
  for (std::size_t i = 0; i < count; ++i)
    chosen[i] = usual_elements[(is_first ? random_() : i) % usual_elements.size()];
  set_elements(input, chosen);
}

// Where an axis has taken the length, the texts along it stay short.
std::int64_t RequestMaker::words_for(Size size) const {
  return blank_inputs(size) == blank_inputs({.rows = size.rows}) ? size.length : 0;
}

InferRequest RequestMaker::make(Size size) {
  InferRequest request = usual_.request;
  request.inputs = blank_inputs(size);
  for (std::size_t i = 0; i < request.inputs.size(); ++i)
    fill(request.inputs[i], usual_.request.inputs[i], i == 0, words_for(size));
  return request;
}

std::optional<Tried> RequestMaker::try_accepted(Size size) {
  if (!is_affordable(size)) return std::nullopt;
  constexpr int kStyles = static_cast<int>(Style::kCount);
  const Style best = style_;
  // The best style comes twice, since a model may refuse only some of its values.
  for (int turn = 0; turn <= kStyles; ++turn) {
    Tried tried{make(size)};
    const auto start = std::chrono::steady_clock::now();
    tried.answer = try_model(probe_, tried.request);
    if (tried.answer.is_usable()) {
      note_cost(tried, std::chrono::steady_clock::now() - start);
      return tried;
    }
    // Other values would make it neither smaller nor easier to read.
    if (tried.answer.reply->too_large_to_take() || tried.answer.reply->succeeded()) break;
    probe_.skip_if_turned_away(tried.request, *tried.answer.reply);
    style_ = static_cast<Style>((static_cast<int>(best) + turn) % kStyles);
  }
  style_ = best;
  return std::nullopt;
}

Tried RequestMaker::accepted(std::initializer_list<Size> sizes) {
  for (const Size size : sizes) {
    if (std::optional<Tried> tried = try_accepted(size)) return *std::move(tried);
  }
  probe_.skip("the model refuses the other values and sizes that were tried");
}

}  // namespace oipcheck::conformance
