// That tensors go by their names, whichever of them a request lists and in whatever order.
#include "conformance/probes/agreement.h"
#include "conformance/probes/inputs.h"
#include "conformance/probes/probes.h"

namespace oipcheck::conformance {
namespace {

// Fewer outputs may mean other arithmetic, so only another output's very bytes raise suspicion.
bool has_swap(const InferResponse& all, const InferResponse& chosen) {
  return std::ranges::any_of(chosen.outputs, [&](const Tensor& output) {
    const Tensor* own = find_named(all.outputs, output.name);
    return own != nullptr && own->bytes != output.bytes &&
           std::ranges::count(all.outputs, output.bytes, &Tensor::bytes) > 0;
  });
}

void accept_choice(ProbeContext& probe, const InferRequest& request) {
  ValidRequest all{.request = request, .if_refused = "infer.ok"};
  all.request.outputs.clear();
  const ValidRequest chosen{
      .request = request, .if_refused = "infer.outputs-requested", .leeway = {.any_order = true}};
  if (has_swap(*probe.accept(all).response, *probe.accept(chosen).response))
    expect_agreement(probe, "infer.by-name", all, chosen, "a requested output holds another's data");
  if (request.outputs.size() > 1) probe.applied("infer.by-name");
}

void outputs_reversed(ProbeContext& probe) {
  InferRequest request = naming_all_outputs(probe);
  std::ranges::reverse(request.outputs);
  accept_choice(probe, request);
}

void each_output_alone(ProbeContext& probe) {
  const InferRequest all = naming_all_outputs(probe);
  if (all.outputs.size() < 2) probe.does_not_apply("the model has only one output");
  for (const std::size_t index : {std::size_t{0}, all.outputs.size() / 2, all.outputs.size() - 1}) {
    InferRequest request = all;
    request.outputs = {all.outputs[index]};
    accept_choice(probe, request);
  }
}

// A model that declares no names has promised nothing about them.
void inputs_reversed(ProbeContext& probe) {
  const InferRequest plain = probe.plain();
  if (plain.inputs.size() < 2 || probe.model().metadata.inputs.size() < 2)
    probe.does_not_apply("the model declares fewer than two inputs");
  ValidRequest reversed{
      .request = plain, .optional_part = "inputs in another order", .leeway = {.any_order = true}};
  std::ranges::reverse(reversed.request.inputs);
  // A server may insist on its own order, but then it does so on every form.
  if (probe.send_unchecked(reversed.request).refused() &&
      std::ranges::any_of(transport::kEveryForm, [&](Wire wire) {
        return probe.model().works(wire) && wire != probe.wire() &&
               probe.send_unchecked_as(wire, reversed.request).succeeded();
      }))
    reversed.optional_part.clear();
  expect_agreement(probe, probe.rule(), {.request = plain, .if_refused = "infer.ok"}, reversed,
                   "inputs in another order give another answer");
}

}  // namespace

InferRequest naming_all_outputs(ProbeContext& probe) {
  InferRequest request = probe.plain();
  if (probe.model().takes_any_tensors() && !probe.model().sample) {
    for (const std::size_t index : {1, 2})
      request.inputs.push_back(
          ordinary_tensor(fmt::format("input{}", index), DataType::kFp32, {2, 3}, index));
  }
  request.outputs.clear();
  const transport::Reply reply = probe.accept(
      {.request = request, .optional_part = "a request for all outputs", .if_refused = "infer.ok"});
  for (const Tensor& output : reply.response->outputs) request.outputs.push_back({output.name});
  return request;
}

void add_order_probes(Probes& probes) {
  probes.insert(probes.end(),
                {{"infer.outputs-requested", "all-reversed", transport::kEveryForm, outputs_reversed},
                 {"infer.outputs-only", "each-alone", transport::kEveryForm, each_output_alone},
                 {"infer.by-name", "outputs-reversed", transport::kEveryForm, outputs_reversed},
                 {"infer.by-name", "inputs-reversed", transport::kEveryForm, inputs_reversed}});
}

}  // namespace oipcheck::conformance
