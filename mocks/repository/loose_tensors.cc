#include "mocks/repository/loose_tensors.h"

#include <set>

#include "backends/models/builtin_backends.h"
#include "backends/tensor/text.h"
#include "oip_model_config.pb.h"

namespace oipcheck::mocks {
namespace {

template <typename Tensors>
void drop_repeats(const char* field, Tensors& tensors, std::vector<backends::ConfigFault>& warnings) {
  std::set<std::string> seen;
  for (auto tensor = tensors.begin(); tensor != tensors.end();) {
    if (seen.insert(tensor->name()).second) {
      ++tensor;
      continue;
    }
    warnings.push_back(
        {field, fmt::format("{} {} is declared twice; the first counts", field, cite(tensor->name()))});
    tensor = tensors.erase(tensor);
  }
}

template <typename Tensors>
bool guess(Tensors& tensors) {
  bool guessed = tensors.empty();
  for (auto& tensor : tensors) {
    guessed = guessed || tensor.dims().empty() || tensor.data_type() == inference::TYPE_INVALID;
    if (tensor.data_type() == inference::TYPE_INVALID) tensor.set_data_type(inference::TYPE_FP32);
    if (!tensor.dims().empty()) continue;
    // Three dimensions suit every format.
    tensor.mutable_dims()->Resize(3, kAnySize);
    tensor.clear_reshape();
  }
  return guessed;
}

}  // namespace

std::vector<backends::ConfigFault> drop_repeated_tensors(inference::ModelConfig& config) {
  std::vector<backends::ConfigFault> warnings;
  drop_repeats("input", *config.mutable_input(), warnings);
  drop_repeats("output", *config.mutable_output(), warnings);
  return warnings;
}

bool guess_at_what_the_runtime_knows(inference::ModelConfig& config) {
  if (backends::find_backend(config.backend()).ok()) return false;
  if (config.has_ensemble_scheduling()) return config.input().empty() || config.output().empty();
  const bool inputs = guess(*config.mutable_input());
  return guess(*config.mutable_output()) || inputs;
}

}  // namespace oipcheck::mocks
