#include "backends/runtimes/file_kinds.h"

#include <algorithm>

#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

constexpr std::string_view kOnnx = "an ONNX model";
constexpr std::string_view kCoreMl = "a Core ML model";
constexpr std::string_view kSentencePiece = "a SentencePiece model";
constexpr std::string_view kGitLfsStart = "version https://git-lfs";

// Protobuf takes a file that ends after any field, so each kind must have the one that is written last.
bool is_whole(const files::OnnxModel& model) {
  return model.has_ir_version() && model.has_graph() && model.opset_import_size() > 0;
}

bool is_whole(const files::SentencePieceModel& model) {
  return model.pieces_size() > 0 && model.has_trainer_spec() && model.has_normalizer_spec();
}

bool is_whole(const files::CoreMlModel& model) {
  constexpr int kFirstBodyField = 200;
  const google::protobuf::UnknownFieldSet& rest = model.unknown_fields();
  return model.has_description() && !rest.empty() &&
         rest.field(rest.field_count() - 1).number() >= kFirstBodyField;
}

template <typename Message>
bool parse_whole(std::string_view file, Message&& message) {  // NOLINT(cppcoreguidelines-missing-std-forward)
  return message.ParseFromArray(std::to_address(file.begin()), static_cast<int>(file.size())) &&
         is_whole(message);
}

std::string_view what_it_is(std::string_view file) {
  if (file.empty()) return "empty";
  if (file.starts_with(kGitLfsStart)) return "a Git LFS pointer; run git lfs pull";
  if (file.starts_with("PK\3\4")) return "a zip archive";
  if (file.starts_with("\x93NUMPY")) return "a NumPy array";
  if (parse_whole(file, files::OnnxModel())) return kOnnx;
  if (parse_whole(file, files::CoreMlModel())) return kCoreMl;
  if (parse_whole(file, files::SentencePieceModel())) return kSentencePiece;
  return "cut short, damaged or of another kind";
}

template <typename Message>
Result<Message> parse(std::string_view file, std::string_view kind) {
  if (Message message; parse_whole(file, message)) return message;
  return invalid_argument("not {}: the file is {}", kind, what_it_is(file));
}

}  // namespace

bool is_git_lfs_pointer(const FileReader& read, const std::string& path) {
  constexpr std::size_t kMaxPointerBytes = 1024;
  const Result<FileBytes> file = read(path, kMaxPointerBytes);
  return file.ok() && file->bytes.starts_with(kGitLfsStart);
}

Result<files::OnnxModel> parse_onnx(std::string_view file) { return parse<files::OnnxModel>(file, kOnnx); }

Result<files::CoreMlModel> parse_coreml(std::string_view file) {
  return parse<files::CoreMlModel>(file, kCoreMl);
}

Result<files::SentencePieceModel> parse_sentencepiece(std::string_view file) {
  return parse<files::SentencePieceModel>(file, kSentencePiece);
}

}  // namespace oipcheck::backends
