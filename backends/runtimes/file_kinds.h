#pragma once

#include <climits>
#include <string_view>

#include "backends/system/whole_file.h"
#include "backends/tensor/status.h"
#include "oip_model_files.pb.h"

// These functions parse the kinds of model file, all of which are Protobuf messages.
namespace oipcheck::backends {

// This is the most that Protobuf parses, and so the most that these formats hold in one file.
inline constexpr std::size_t kMaxModelFileBytes = INT_MAX;

// Whether the file only stands for one that `git lfs pull` would fetch.
bool is_git_lfs_pointer(const FileReader& read, const std::string& path);

// Each refuses a file of another kind, and says which if it can tell.
Result<files::OnnxModel> parse_onnx(std::string_view file);
Result<files::CoreMlModel> parse_coreml(std::string_view file);
Result<files::SentencePieceModel> parse_sentencepiece(std::string_view file);

}  // namespace oipcheck::backends
