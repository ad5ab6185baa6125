#include "harness/targets/inner_tensor_log.h"

#include "backends/models/ensemble_model.h"

namespace oipcheck::harness {
namespace {

std::string describe_writer(const backends::ModelSpec& ensemble, std::size_t step) {
  return fmt::format("{} of ensemble {}", backends::describe_step(ensemble, step), cite(ensemble.name));
}

}  // namespace

void InnerTensorLog::restart(const fixtures::Step& step, std::span<const backends::ModelSpec> models) {
  const std::scoped_lock lock(mutex_);
  called_.clear();
  expected_.clear();
  tensors_.clear();
  for (const fixtures::ExpectedTensor& expected : step.expect.inner_tensors)
    expected_.insert(expected.tensor.name);
  if (expected_.empty()) return;
  for (const fixtures::Exchange& exchange : step.exchanges) called_.insert(exchange.model());
  // A step that never runs must be named too.
  for (const backends::ModelSpec& model : models) {
    for (std::size_t index = 0; index < model.steps.size(); ++index) {
      for (const auto& [own_name, tensor] : model.steps[index].outputs)
        tensors_[name_for(model, tensor)].writer = describe_writer(model, index);
    }
  }
}

void InnerTensorLog::note(const backends::ModelSpec& ensemble, std::size_t step,
                          const backends::TensorView& tensor) {
  const std::scoped_lock lock(mutex_);
  const std::string name = name_for(ensemble, tensor.name);
  if (!expected_.contains(name)) return;
  conformance::InnerTensor& kept = tensors_[name];
  kept.writer = describe_writer(ensemble, step);
  if (Result<Tensor> value = backends::fetch(device_, tensor); value.ok()) {
    value->name = name;
    kept.values.push_back(*std::move(value));
  }
}

std::map<std::string, conformance::InnerTensor> InnerTensorLog::take() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(tensors_, {});
}

std::string InnerTensorLog::name_for(const backends::ModelSpec& ensemble, const std::string& tensor) const {
  return called_.contains(ensemble.name) ? tensor : ensemble.name + "/" + tensor;
}

}  // namespace oipcheck::harness
