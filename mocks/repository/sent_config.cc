#include "mocks/repository/sent_config.h"

#include "backends/runtimes/model_files.h"
#include "backends/tensor/text.h"
#include "mocks/repository/model_folder.h"
#include "oip_model_config.pb.h"

namespace oipcheck::mocks {
namespace {

// The field that names a file stands for what the file is used as.
struct FileUse {
  std::string field;
  std::string name;

  auto operator<=>(const FileUse&) const = default;
};

std::set<FileUse> data_files_of(const inference::ModelConfig& config) {
  std::set<FileUse> uses;
  for (const auto& output : config.output()) {
    if (!output.label_filename().empty()) uses.insert({"label_filename", output.label_filename()});
  }
  for (const auto& state : config.sequence_batching().state()) {
    for (const auto& initial : state.initial_state()) {
      if (initial.has_data_file()) uses.insert({"data_file", initial.data_file()});
    }
  }
  for (const auto& warmup : config.model_warmup()) {
    for (const auto& [name, input] : warmup.inputs()) {
      if (input.has_input_data_file()) uses.insert({"input_data_file", input.input_data_file()});
    }
  }
  return uses;
}

bool may_run_model_file(const inference::ModelConfig& sent, const inference::ModelConfig& own) {
  if (!backends::runs_a_file(sent)) return true;
  if (sent.backend() == own.backend() && sent.default_model_filename() == own.default_model_filename())
    return true;
  // A file of this name is the model by Triton's convention, even if the folder's configuration is broken.
  return sent.backend() == backends::kOnnxBackend && sent.default_model_filename() == "model.onnx";
}

}  // namespace

std::vector<backends::ConfigFault> check_files_of_sent_config(const inference::ModelConfig& sent,
                                                              const inference::ModelConfig& own) {
  std::vector<backends::ConfigFault> faults;
  const std::set<FileUse> allowed = data_files_of(own);
  for (const FileUse& use : data_files_of(sent)) {
    if (allowed.contains(use)) continue;
    faults.push_back(
        {"", fmt::format("the {} in the model's folder has no {} {}, so a client cannot use that file",
                         kConfigFile, use.field, cite(use.name))});
  }
  if (!may_run_model_file(sent, own)) {
    faults.push_back(
        {"", fmt::format("the backend {} can run only the file that the {} in the model's folder "
                         "gives it; check default_model_filename",
                         cite(sent.backend()), kConfigFile)});
  }
  return faults;
}

}  // namespace oipcheck::mocks
