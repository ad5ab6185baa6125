#include "conformance/probes/risky_inputs.h"

namespace oipcheck::conformance {

bool may_be_an_index(const Tensor& input, const ModelUnderTest& model) {
  if (!is_integer(input.datatype) || model.permissions.crashes) return false;
  if (model.config && model.config->runs_on_gpu) return *model.config->runs_on_gpu;
  constexpr std::array kWordsForAnIndex{"id", "token", "index", "indices", "position", "segment", "label"};
  const std::string name = to_lower(input.name);
  return std::ranges::any_of(kWordsForAnIndex,
                             [&](const char* word) { return name.find(word) != std::string::npos; });
}

bool may_set_the_work(const Tensor& input, const ModelUnderTest& model) {
  if ((!is_integer(input.datatype) && !is_float(input.datatype)) || model.permissions.crashes) return false;
  if (model.is_decoupled()) return true;
  // The first size may be that of the batch.
  const bool is_single = input.shape.size() < 2
                             ? *element_count(input.shape) == 1
                             : *element_count({input.shape.begin() + 1, input.shape.end()}) == 1;
  return is_single && model.plain && model.plain->inputs.size() > 1;
}

}  // namespace oipcheck::conformance
