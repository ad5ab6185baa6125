// That tensors go by their names, whichever of them a request lists and in whatever order.
#include "conformance/probes/agreement.h"
#include "conformance/probes/inputs.h"
#include "conformance/probes/probes.h"

namespace oipcheck {
namespace {

// Fewer outputs may mean other arithmetic, so only another output's very bytes raise suspicion.
bool has_swap(const InferResponse& all, const InferResponse& chosen) {
  return std::ranges::any_of(chosen.outputs, [&](const Tensor& output) {
    const Tensor* own = find_named(all.outputs, output.name);
    return own != nullptr && own->bytes != output.bytes &&
           std::ranges::count(all.outputs, output.bytes, &Tensor::bytes) > 0;
  });
}

void accept_choice(Trial& trial, const InferRequest& request) {
  Attempt all{.request = request, .if_refused = "infer.ok"};
  all.request.outputs.clear();
  const Attempt chosen{
      .request = request, .if_refused = "infer.outputs-requested", .leeway = {.any_order = true}};
  if (has_swap(*trial.accept(all).response, *trial.accept(chosen).response))
    expect_agreement(trial, "infer.by-name", all, chosen, "a requested output holds another's data");
  if (request.outputs.size() > 1) trial.applied("infer.by-name");
}

void outputs_reversed(Trial& trial) {
  InferRequest request = naming_all_outputs(trial);
  std::ranges::reverse(request.outputs);
  accept_choice(trial, request);
}

void each_output_alone(Trial& trial) {
  const InferRequest all = naming_all_outputs(trial);
  if (all.outputs.size() < 2) trial.does_not_apply("the model has only one output");
  for (const std::size_t index : {std::size_t{0}, all.outputs.size() / 2, all.outputs.size() - 1}) {
    InferRequest request = all;
    request.outputs = {all.outputs[index]};
    accept_choice(trial, request);
  }
}

// A model that declares no names has promised nothing about them.
void inputs_reversed(Trial& trial) {
  const InferRequest plain = trial.plain();
  if (plain.inputs.size() < 2 || trial.subject().metadata.inputs.size() < 2)
    trial.does_not_apply("the model declares fewer than two inputs");
  Attempt reversed{
      .request = plain, .optional_part = "inputs in another order", .leeway = {.any_order = true}};
  std::ranges::reverse(reversed.request.inputs);
  expect_agreement(trial, trial.rule(), {.request = plain, .if_refused = "infer.ok"}, reversed,
                   "inputs in another order give another answer");
}

}  // namespace

InferRequest naming_all_outputs(Trial& trial) {
  InferRequest request = trial.plain();
  if (trial.subject().takes_any_tensors() && !trial.subject().sample) {
    for (const std::size_t index : {1, 2})
      request.inputs.push_back(
          ordinary_tensor(fmt::format("input{}", index), DataType::kFp32, {2, 3}, index));
  }
  request.outputs.clear();
  const Reply reply = trial.accept(
      {.request = request, .optional_part = "a request for all outputs", .if_refused = "infer.ok"});
  for (const Tensor& output : reply.response->outputs) request.outputs.push_back({output.name});
  return request;
}

void add_order_probes(Probes& probes) {
  probes.insert(probes.end(), {{"infer.outputs-requested", "all-reversed", kEveryForm, outputs_reversed},
                               {"infer.outputs-only", "each-alone", kEveryForm, each_output_alone},
                               {"infer.by-name", "outputs-reversed", kEveryForm, outputs_reversed},
                               {"infer.by-name", "inputs-reversed", kEveryForm, inputs_reversed}});
}

}  // namespace oipcheck
