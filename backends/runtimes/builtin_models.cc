#include "backends/runtimes/builtin_models.h"

#include <google/protobuf/text_format.h>

#include "backends/models/model_config.h"
#include "backends/runtimes/model_files.h"
#include "oip_model_config.pb.h"

namespace oipcheck::backends {
namespace {

ModelSpec model_from(const char* text) {
  inference::ModelConfig config;
  const bool parsed = google::protobuf::TextFormat::ParseFromString(text, &config);
  const ConfigContext context{.file = config.backend() == kTokenizerBackend ? *open_model_file(config, {}, {})
                                                                            : nullptr};
  CheckedConfig checked = check_model_config(config, context);
  if (!parsed || !checked.faults.empty())
    throw std::logic_error(fmt::format("a built-in model is faulty: {}", text));
  return std::move(checked.spec);
}

}  // namespace

const std::vector<ModelSpec>& builtin_models() {
  static const std::vector<ModelSpec> kModels{
      model_from("name: 'echo' backend: 'echo'"),
      model_from("name: 'identity' backend: 'identity'"),
      model_from("name: 'add_sub' backend: 'add_sub' max_batch_size: 8 dynamic_batching {}"),
      model_from("name: 'accumulate' backend: 'accumulate' max_batch_size: 8"),
      model_from("name: 'unstack' backend: 'unstack'"),
      model_from("name: 'row_softmax' backend: 'softmax' max_batch_size: 8 dynamic_batching {}"),
      model_from("name: 'seeded_text' backend: 'seeded_text'"),
      // An echo that declares its one input, as a raw binary request needs.
      model_from("name: 'fp32_identity' backend: 'identity' max_batch_size: 8 dynamic_batching {} "
                 "input {name: 'INPUT0' data_type: TYPE_FP32 dims: -1} "
                 "output {name: 'OUTPUT0' data_type: TYPE_FP32 dims: -1}"),
      model_from("name: 'content_types' backend: 'content_types'"),
      model_from("name: 'preprocessing' backend: 'tokenizer'"),
      model_from("name: 'postprocessing' backend: 'tokenizer'"),
  };
  return kModels;
}

}  // namespace oipcheck::backends
