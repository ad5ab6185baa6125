// This keeps the tensors that pass between the steps of ensembles, as far as a step of a case expects them.
// It is thread-safe.
#pragma once

#include <mutex>
#include <set>

#include "conformance/conversation/step_record.h"

namespace oipcheck::harness {

class InnerTensorLog {
 public:
  explicit InnerTensorLog(backends::Device& device) : device_(device) {}

  // An ensemble that the step does not call itself has its name in front of its tensors', as in "inner/x".
  void restart(const fixtures::Step& step, std::span<const backends::ModelSpec> models);
  void note(const backends::ModelSpec& ensemble, std::size_t step, const backends::TensorView& tensor);
  std::map<std::string, conformance::InnerTensor> take();

 private:
  std::string name_for(const backends::ModelSpec& ensemble, const std::string& tensor) const;

  backends::Device& device_;
  std::mutex mutex_;
  std::set<std::string> called_;
  std::set<std::string> expected_;
  std::map<std::string, conformance::InnerTensor> tensors_;
};

}  // namespace oipcheck::harness
