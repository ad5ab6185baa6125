#include "backends/runtimes/tokenizer.h"

#include "backends/models/request_model.h"
#include "backends/runtimes/default_tokenizer.h"
#include "backends/runtimes/file_kinds.h"
#include "backends/runtimes/sentencepiece.h"
#include "oip_model_config.pb.h"

namespace oipcheck::backends {
namespace {

constexpr int kMaxBatchSize = 64;
constexpr std::size_t kIdBytes = sizeof(std::uint32_t);
constexpr const char* kQuery = "QUERY";
constexpr const char* kIds = "INPUT_ID";
constexpr const char* kIdCounts = "REQUEST_INPUT_LEN";
constexpr const char* kTokens = "TOKENS_BATCH";
constexpr const char* kTokenCounts = "sequence_length";
constexpr const char* kText = "OUTPUT";

Signature signature_of(bool encodes) {
  using enum DataType;
  if (encodes) {
    return {{{kQuery, kBytes, {kAnySize, 1}}, {"REQUEST_OUTPUT_LEN", kUint32, {kAnySize, kAnySize}}},
            {{kIds, kUint32, {kAnySize, kAnySize}}, {kIdCounts, kUint32, {kAnySize, 1}}}};
  }
  return {{{kTokens, kUint32, {kAnySize, kAnySize, kAnySize}}, {kTokenCounts, kUint32, {kAnySize, kAnySize}}},
          {{kText, kBytes, {kAnySize, kAnySize}}}};
}

Result<InferResponse> encode(SentencePiece& tokenizer, const Tensor& query) {
  std::vector<std::string> rows;
  std::size_t longest = 0;
  for (ElementCursor cursor(query); !cursor.done();) {
    const std::string_view prompt = cursor.next();
    // SentencePiece would replace such bytes, and say nothing.
    if (!is_utf8(prompt)) return invalid_argument("prompt {} is not UTF-8: {}", rows.size(), cite(prompt));
    OIP_ASSIGN(rows.emplace_back(), tokenizer.encode(prompt));
    longest = std::max(longest, rows.back().size());
  }
  OIP_ASSIGN(const std::string padding, tokenizer.padding_id());
  Tensor ids{kIds, DataType::kUint32, {std::ssize(rows), static_cast<std::int64_t>(longest / kIdBytes)}};
  Tensor counts{kIdCounts, DataType::kUint32, {std::ssize(rows), 1}};
  for (const std::string& row : rows) {
    store(static_cast<std::uint32_t>(row.size() / kIdBytes), counts.bytes);
    ids.bytes += row;
    for (std::size_t size = row.size(); size < longest; size += kIdBytes) ids.bytes += padding;
  }
  return InferResponse{.outputs = {std::move(ids), std::move(counts)}};
}

Result<InferResponse> decode(SentencePiece& tokenizer, const Tensor& tokens, const Tensor& counts) {
  const Shape beams{tokens.shape[0], tokens.shape[1]};
  if (counts.shape != beams)
    return invalid_argument("'{}' is {}, but '{}' {} needs {}", kTokenCounts, format_shape(counts.shape),
                            kTokens, format_shape(tokens.shape), format_shape(beams));
  Tensor texts{kText, DataType::kBytes, beams};
  ElementCursor rows(tokens);
  ElementCursor lengths(counts);
  for (std::size_t beam = 0; !lengths.done(); ++beam) {
    const auto count = load<std::uint32_t>(lengths.next());
    const std::string place = format_shape(coordinates_of(beam, beams));
    if (count > tokens.shape[2])
      return invalid_argument("'{}' at {} is {}, but a beam has {}", kTokenCounts, place, count,
                              count_of(tokens.shape[2], "token"));
    const Result<std::string> text =
        tokenizer.decode(rows.next_of_fixed_size(tokens.shape[2]).substr(0, count * kIdBytes));
    OIP_TRY(text.status().within(fmt::format("'{}' at {}", kTokens, place)));
    OIP_TRY(append_bytes_element(*text, texts.bytes));
  }
  return InferResponse{.outputs = {std::move(texts)}};
}

// Each request is padded by itself, so that its answer does not depend on its neighbours.
class TokenizerModel final : public RequestModel {
 public:
  TokenizerModel(ModelSpec spec, ModelResources resources, SentencePiece& tokenizer)
      : RequestModel(std::move(spec), std::move(resources)), tokenizer_(tokenizer) {}

 private:
  Answer answer(const InferRequest& request, const ModelRequest& /*given*/) override {
    if (const Tensor* query = find_named(request.inputs, kQuery)) return {{encode(tokenizer_, *query)}};
    return {{decode(tokenizer_, *find_named(request.inputs, kTokens),
                    *find_named(request.inputs, kTokenCounts))}};
  }

  SentencePiece& tokenizer_;
};

class TokenizerFile final : public ModelFile {
 public:
  TokenizerFile(Facts facts, std::string path, std::string_view model)
      : ModelFile(std::move(facts)), path_(std::move(path)), tokenizer_(std::string(model)) {}

  Status prepare() const override { return tokenizer_.padding_id().status().within(printable(path_)); }
  std::unique_ptr<Model> load(const ModelSpec& spec, ModelResources resources) const override {
    return std::make_unique<TokenizerModel>(spec, std::move(resources), tokenizer_);
  }

 private:
  std::string path_;
  mutable SentencePiece tokenizer_;
};

Result<bool> encodes(const inference::ModelConfig& config) {
  for (const auto& input : config.input()) {
    if (input.name() == kQuery || input.name() == kTokens) return input.name() == kQuery;
  }
  if (config.name() == kPreprocessing || config.name() == kPostprocessing)
    return config.name() == kPreprocessing;
  return invalid_argument("a tokenizer must be named {} or {}, or declare the input {} or {}", kPreprocessing,
                          kPostprocessing, kQuery, kTokens);
}

}  // namespace

Result<std::shared_ptr<const ModelFile>> open_tokenizer(inference::ModelConfig& config,
                                                        const ModelSource& source) {
  const auto& [default_name, default_model] = *default_tokenizer_files().begin();
  OIP_ASSIGN(const FileBytes file,
             source.path.empty() ? FileBytes{default_model} : source.read(source.path, kMaxModelFileBytes));
  OIP_TRY(parse_sentencepiece(file.bytes).status());
  OIP_ASSIGN(const bool role, encodes(config));
  for (const auto& input : config.input()) {
    if (input.has_reshape() || input.allow_ragged_batch())
      return invalid_argument("a tokenizer's input takes neither reshape nor allow_ragged_batch");
  }
  if (config.max_batch_size() == 0) config.set_max_batch_size(kMaxBatchSize);
  return {std::make_shared<TokenizerFile>(ModelFile::Facts{.signature = signature_of(role),
                                                           .modified = file.modified,
                                                           .path = source.path,
                                                           .read = source.read},
                                          source.path.empty() ? std::string(default_name) : source.path,
                                          file.bytes)};
}

}  // namespace oipcheck::backends
