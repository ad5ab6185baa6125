#include "conformance/probes/mistakes.h"

#include "backends/tensor/element.h"
#include "conformance/probes/handwritten_requests.h"
#include "conformance/probes/inputs.h"
#include "fixtures/format/wire_support.h"

namespace oipcheck::conformance {
namespace {

// Values that models often refuse, each as text.
std::vector<std::string> suspect_values(const Tensor& input, const ModelUnderTest& model) {
  if (input.datatype == DataType::kBytes) return {"", "\xff\xfe"};
  if (is_float(input.datatype)) return {"NaN", "-1000", "1e30"};
  if (!is_integer(input.datatype) || may_be_an_index(input, model)) return {};
  return {"-1", "2000000000"};
}

void add_suspect_values(const InferRequest& valid, const ModelUnderTest& model,
                        std::vector<Mistake>& mistakes) {
  const Tensor& first = valid.inputs.front();
  if (first.bytes.empty() || first.packed) return;
  ElementCursor cursor(first);
  cursor.next();
  for (const std::string& value : suspect_values(first, model)) {
    std::string bytes;
    if (!parse_element(first.datatype, value, bytes).ok()) continue;
    Mistake& mistake = mistakes.emplace_back(Mistake{"the value " + cite(value), valid});
    mistake.request.inputs.front().bytes = bytes + first.bytes.substr(cursor.offset());
  }
}

}  // namespace

std::vector<Mistake> mistakes_in(const InferRequest& valid, const ModelUnderTest& model, Wire wire) {
  std::vector<Mistake> mistakes;
  const auto add = [&](std::string what) -> InferRequest& {
    return mistakes.emplace_back(Mistake{std::move(what), valid}).request;
  };
  const Tensor& first = valid.inputs.front();
  const auto add_with_first_input = [&](std::string what, DataType datatype, const Shape& shape) {
    Tensor& input = add(std::move(what)).inputs.front();
    input = ordinary_tensor(first.name, datatype, shape);
    input.parameters = first.parameters;
  };

  add("an unknown output").outputs = {{"oipcheck-no-such-output"}};
  add("an unknown input").inputs.back().name = "oipcheck-no-such-input";
  add_with_first_input("another datatype",
                       first.datatype == DataType::kBytes ? DataType::kFp32 : DataType::kBytes, first.shape);
  Shape wider = first.shape;
  if (!wider.empty()) {
    ++wider.back();
    add_with_first_input("another size", first.datatype, wider);
  }
  Shape deeper = first.shape;
  deeper.push_back(2);
  add_with_first_input("another rank", first.datatype, deeper);
  add_suspect_values(valid, model, mistakes);
  std::erase_if(mistakes, [wire](const Mistake& mistake) {
    return fixtures::wire_support_for(mistake.request.inputs, wire).level ==
           fixtures::WireSupport::Level::kImpossible;
  });
  return mistakes;
}

Request miscounted(InferRequest request, Wire wire, std::size_t position, std::int64_t change) {
  // Inputs go by their names, so the one to spoil can come first.
  std::swap(request.inputs.front(), request.inputs.at(position));
  const Tensor declared = request.inputs.front();
  const std::int64_t count = static_cast<std::int64_t>(*element_count(declared.shape)) + change;
  request.inputs.front() =
      ordinary_tensor(declared.name, declared.datatype, {std::max<std::int64_t>(count, 0)});
  request.inputs.front().parameters = declared.parameters;
  return misdeclared(request, wire, std::string(name_of(declared.datatype)), declared.shape);
}

bool may_be_an_index(const Tensor& input, const ModelUnderTest& model) {
  if (!is_integer(input.datatype)) return false;
  if (model.config && model.config->runs_on_gpu) return *model.config->runs_on_gpu;
  constexpr std::array kWordsForAnIndex{"id", "token", "index", "indices", "position", "segment", "label"};
  const std::string name = to_lower(input.name);
  return std::ranges::any_of(kWordsForAnIndex,
                             [&](const char* word) { return name.find(word) != std::string::npos; });
}

}  // namespace oipcheck::conformance
