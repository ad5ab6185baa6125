// Values, shapes and names that only an echo model is sent: another may fail on them, or work for hours.
#include "conformance/probes/edge_values.h"
#include "conformance/probes/inputs.h"
#include "conformance/probes/probes.h"
#include "fixtures/format/wire_support.h"

namespace oipcheck::conformance {
namespace {

void allow_a_size_limit(ValidRequest& valid) {
  if (is_large(valid.request.inputs)) valid.optional_part = "a large request";
}

ValidRequest plain_echo(ProbeContext& probe) {
  if (!probe.model().echo) probe.skip(kNeedsEcho);
  return {probe.plain()};
}

// With a sample, the user has vouched for no other tensors than its own.
void replace_first_input(ProbeContext& probe, ValidRequest& valid, DataType datatype, const Shape& shape) {
  Tensor& input = valid.request.inputs.front();
  if (probe.model().sample) valid.optional_part = "other tensors than the sample's";
  input = ordinary_tensor(input.name, datatype, shape);
}

// Fills the inputs of the datatype with values from `next` on. Returns how many each has taken, at least.
std::size_t fill_from(InferRequest& request, const EdgeValues& edge, std::size_t next) {
  constexpr std::size_t kMaxBytes = std::size_t{256} << 10;
  std::size_t taken = edge.elements.size();
  for (Tensor& input : request.inputs) {
    if (input.datatype != edge.datatype) continue;
    const std::size_t count = *element_count(input.shape);
    input.bytes.clear();
    for (std::size_t i = 0; i < count; ++i)
      input.bytes += input.bytes.size() > kMaxBytes ? edge.elements.back()
                                                    : edge.elements[(next + i) % edge.elements.size()];
    taken = std::min(taken, std::max<std::size_t>(count, 1));
  }
  return taken;
}

ProbeContext::Script edge_probe(const EdgeValues& edge) {
  return [edge](ProbeContext& probe) {
    ValidRequest ordinary = plain_echo(probe);
    const auto has_datatype = [&] {
      return std::ranges::count(ordinary.request.inputs, edge.datatype, &Tensor::datatype) > 0;
    };
    if (!has_datatype() && probe.model().takes_any_tensors())
      replace_first_input(probe, ordinary, edge.datatype, {2, 3});
    if (!has_datatype()) probe.does_not_apply("the model takes no input of this datatype");
    ordinary.if_refused = rule_for_refusal(ordinary.request.inputs, probe.wire());

    ValidRequest valid{.request = ordinary.request, .if_changed = probe.rule()};
    for (std::size_t next = 0; next < edge.elements.size();) {
      next += fill_from(valid.request, edge, next);
      transport::Reply reply = probe.send(valid);
      // If ordinary values fare no better, the datatype is at fault.
      if (reply.refused() || edge.beyond_doubles) probe.accept(ordinary);
      if (edge.datatype == DataType::kBytes) allow_a_size_limit(valid);

      probe.judge(valid, std::move(reply));
    }
  };
}

struct ShapeCase {
  const char* name;
  Shape any;                           // For a model that declares none.
  std::optional<std::int64_t> others;  // For the variable sizes after the first, of one that does.
};

ProbeContext::Script shape_probe(const ShapeCase& shape) {
  return [shape](ProbeContext& probe) {
    ValidRequest valid = plain_echo(probe);
    std::vector<Tensor>& inputs = valid.request.inputs;
    if (probe.model().takes_any_tensors()) {
      replace_first_input(probe, valid, inputs.front().datatype, shape.any);
    } else {
      const Shape& first = inputs.front().shape;
      const auto reshaped = inputs_from(probe.model().metadata.inputs,
                                        {first.empty() ? 1 : first[0], shape.others.value_or(0)});
      if (!shape.others || !reshaped.ok() ||
          std::ranges::equal(*reshaped, inputs, {}, &Tensor::shape, &Tensor::shape))
        probe.does_not_apply("the metadata allows no such shape");
      if (probe.model().sample) valid.optional_part = "other tensors than the sample's";
      inputs = *reshaped;
    }
    allow_a_size_limit(valid);
    probe.accept(valid);
  };
}

ValidRequest with_any_inputs(ProbeContext& probe) {
  ValidRequest valid = plain_echo(probe);
  require_any_tensors(probe);
  if (probe.model().sample) probe.does_not_apply("the sample vouches for no other tensors");
  valid.request.inputs.clear();
  valid.request.outputs.clear();
  return valid;
}

ProbeContext::Script named(const std::vector<std::string>& names, bool unusual = false) {
  return [=](ProbeContext& probe) {
    ValidRequest valid = with_any_inputs(probe);
    if (unusual) valid.optional_part = "an unusual name";
    for (const std::string& name : names) {
      const std::size_t index = valid.request.inputs.size();
      valid.request.inputs.push_back(
          ordinary_tensor(name, DataType::kFp32, {2, 1 + static_cast<std::int64_t>(index)}, index));
    }
    probe.accept(valid);
  };
}

// Odd sizes, so that no tensor after the first starts at a multiple of its width.
void mixed_datatypes(ProbeContext& probe) {
  using enum DataType;
  ValidRequest valid = with_any_inputs(probe);
  std::vector<Tensor> inputs;
  for (const DataType datatype : {kBool, kFp64, kBytes, kInt16, kUint8, kInt64}) {
    inputs.push_back(ordinary_tensor(to_lower(name_of(datatype)), datatype, {1, 3}, inputs.size()));
    valid.request.inputs = {inputs.back()};
    valid.if_refused = rule_for_refusal(valid.request.inputs, probe.wire());
    probe.accept(valid);
  }
  valid.request.inputs = std::move(inputs);
  probe.accept({valid.request});
}

void empty_among_others(ProbeContext& probe) {
  ValidRequest valid = with_any_inputs(probe);
  valid.request.inputs = {ordinary_tensor("before", DataType::kFp32, {1, 2}),
                          ordinary_tensor("empty", DataType::kFp32, {1, 0}),
                          ordinary_tensor("after", DataType::kFp32, {1, 3}, 2)};
  probe.accept(valid);
}

}  // namespace

void require_any_tensors(ProbeContext& probe) {
  if (!probe.model().metadata.inputs.empty())
    probe.does_not_apply("needs an echo model that declares no inputs");
  if (!probe.model().echo) probe.skip(kNeedsEcho);
}

void add_echo_probes(Probes& probes) {
  const auto add = [&](std::string name, ProbeContext::Script script) {
    probes.push_back({"echo.exact", std::move(name), transport::kEveryForm, std::move(script)});
  };
  for (const EdgeValues& edge : edge_values()) {
    add(edge.name, edge_probe(edge));
    // A form that cannot carry the values would only ever skip.
    const Tensor all{
        "", edge.datatype, {static_cast<std::int64_t>(edge.elements.size())}, join(edge.elements, "")};
    std::erase_if(probes.back().wires, [&](Wire wire) {
      return fixtures::wire_support_for(all, wire).level == fixtures::WireSupport::Level::kImpossible ||
             (edge.beyond_doubles && encoding_of(wire) == Encoding::kJson);
    });
    if (edge.beyond_doubles)
      probes.push_back({"tensor.int64-exact", edge.name, {Wire::kRestJson}, edge_probe(edge)});
  }
  for (const ShapeCase& shape : std::initializer_list<ShapeCase>{{"one-element", {1, 1}, 1},
                                                                 {"vector", {5}},
                                                                 {"column", {3, 1}},
                                                                 {"wide", {2, 17}, 17},
                                                                 {"three-dimensions", {2, 3, 4}},
                                                                 {"six-dimensions", {1, 2, 1, 3, 1, 2}},
                                                                 {"scalar", {}},
                                                                 {"zero-size", {2, 0}, 0},
                                                                 {"zero-rows", {0, 3}},
                                                                 {"large", {2, 20'011}, 20'011}})
    add(fmt::format("shape-{}", shape.name), shape_probe(shape));
  add("names-alike", named({"x", "X", "x1", "x10", "x2", "0"}));
  add("names-with-punctuation", named({"scope/layer:0", "input.1", "a b", R"(q"\%s)"}, true));
  add("names-in-unicode", named({"é", "請求😀"}, true));
  add("mixed-datatypes", mixed_datatypes);
  add("empty-among-others", empty_among_others);
}

}  // namespace oipcheck::conformance
