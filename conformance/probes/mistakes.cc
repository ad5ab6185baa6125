#include "conformance/probes/mistakes.h"

#include "backends/tensor/element.h"
#include "conformance/probes/handwritten_requests.h"
#include "conformance/probes/inputs.h"
#include "conformance/probes/risky_inputs.h"
#include "conformance/probes/tensor_edits.h"
#include "fixtures/format/wire_support.h"

namespace oipcheck::conformance {
namespace {

// Values that models often refuse, each as text.
std::vector<std::string> suspect_values(const Tensor& input, const ModelUnderTest& model) {
  if (input.datatype == DataType::kBytes) return {"", "\xff\xfe"};
  if (input.datatype == DataType::kBool || !takes_extreme_values(input, model)) return {};
  if (is_float(input.datatype)) return {"NaN", "-1000", "1e30"};
  return {"-1", "2000000000"};
}

// Its own elements fill the new shape, since a server may let the request through to the model.
Tensor with_shape(Tensor input, Shape shape) {
  const Elements own = elements_of(input);
  if (own.empty()) return ordinary_tensor(input.name, input.datatype, std::move(shape));
  Elements repeated(*element_count(shape));
  for (std::size_t i = 0; i < repeated.size(); ++i) repeated[i] = own[i % own.size()];
  input.shape = std::move(shape);
  input.packed = false;
  set_elements(input, repeated);
  return input;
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

  add("an unknown output").outputs = {{"oipcheck-no-such-output"}};
  add("an unknown input").inputs.back().name = "oipcheck-no-such-input";
  const DataType other_datatype = first.datatype == DataType::kBytes ? DataType::kFp32 : DataType::kBytes;
  Tensor& retyped = add("another datatype").inputs.front();
  retyped = ordinary_tensor(first.name, other_datatype, first.shape);
  retyped.parameters = first.parameters;
  Shape wider = first.shape;
  if (!wider.empty()) {
    ++wider.back();
    add("another size").inputs.front() = with_shape(first, wider);
  }
  Shape deeper = first.shape;
  deeper.push_back(2);
  add("another rank").inputs.front() = with_shape(first, deeper);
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
  request.inputs.front() = with_shape(declared, {std::max<std::int64_t>(count, 0)});
  return misdeclared(request, wire, std::string(name_of(declared.datatype)), declared.shape);
}

}  // namespace oipcheck::conformance
