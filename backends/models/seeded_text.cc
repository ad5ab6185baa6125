#include "backends/models/seeded_text.h"

#include <random>

#include "backends/tensor/element.h"

namespace oipcheck::backends {
namespace {

constexpr std::int64_t kUsualTokens = 20;
constexpr std::int64_t kMaxTokens = 100'000;
constexpr std::int64_t kUsualTokensPerSecond = 1000;
constexpr std::size_t kMaxStops = 16;

// Some have characters of two, three and four bytes, or need an escape in JSON, since clients get those
// wrong.
constexpr auto kVocabulary = std::to_array<std::string_view>(
    {" the",  " a",       " river",  " café",    " light", " over",  " and",   " slow",
     " 東京", " stone",   " runs",   " under",   ".",      ",",      "\n",     " 🙂",
     " old",  " naïve",   " bridge", " \"yes\"", " wind",  " of",    " turns", " green",
     " — ",   " morning", " in",     " small",   " boat",  " waits", " by",    " über"});

struct TextOptions {
  std::string prompt;
  std::int64_t max_tokens = 0;
  std::int64_t seed = 0;
  std::int64_t tokens_per_second = 0;
  bool streams = true;
  std::vector<std::string> stops;
};

// An option is an input, or else a parameter of that name.
Result<std::int64_t> whole_option(const InferRequest& request, const std::string& name, std::int64_t usual,
                                  std::pair<std::int64_t, std::int64_t> range) {
  Parameter given = usual;
  if (const Tensor* input = find_named(request.inputs, name)) {
    given = input->datatype == DataType::kInt32 ? load<std::int32_t>(input->bytes)
                                                : load<std::int64_t>(input->bytes);
  } else if (request.parameters.contains(name)) {
    given = request.parameters.at(name);
  }
  const auto* value = std::get_if<std::int64_t>(&given);
  if (value != nullptr && *value >= range.first && *value <= range.second) return *value;
  return invalid_argument("'{}' must be a whole number from {} to {}, not {}", name, range.first,
                          range.second, describe(given));
}

Result<TextOptions> options_of(const InferRequest& request) {
  TextOptions options{std::string(ElementCursor(*find_named(request.inputs, "text_input")).next())};
  OIP_ASSIGN(options.max_tokens, whole_option(request, "max_tokens", kUsualTokens, {1, kMaxTokens}));
  OIP_ASSIGN(options.seed, whole_option(request, "seed", 0, {INT64_MIN, INT64_MAX}));
  OIP_ASSIGN(options.tokens_per_second,
             whole_option(request, "tokens_per_second", kUsualTokensPerSecond, {1, 1'000'000}));
  if (const auto stream = request.parameters.find(kStreamOption); stream != request.parameters.end())
    options.streams = stream->second != Parameter(false);
  if (const auto stop = request.parameters.find("stop"); stop != request.parameters.end()) {
    if (!std::holds_alternative<std::string>(stop->second)) return invalid_argument("'stop' must be a text");
    options.stops.push_back(std::get<std::string>(stop->second));
  }
  if (const Tensor* stop = find_named(request.inputs, "stop")) {
    for (ElementCursor cursor(*stop); !cursor.done();) options.stops.emplace_back(cursor.next());
  }
  if (options.stops.size() > kMaxStops)
    return invalid_argument("'stop' may have at most {} texts", kMaxStops);
  std::erase(options.stops, "");
  return options;
}

// The standard fixes what a seed sequence and this engine give, so the text is the same on every machine.
std::mt19937 engine_for(const TextOptions& options) {
  const auto seed = static_cast<std::uint64_t>(options.seed);
  std::vector<std::uint32_t> words{static_cast<std::uint32_t>(seed), static_cast<std::uint32_t>(seed >> 32)};
  for (const unsigned char byte : options.prompt) words.push_back(byte);
  std::seed_seq sequence(words.begin(), words.end());
  return std::mt19937(sequence);
}

// Gives the tokens in turn. The text ends before the first stop, even if that spans tokens.
class TokenWriter {
 public:
  explicit TokenWriter(const TextOptions& options) : random_(engine_for(options)) {
    std::mt19937 ahead = random_;
    std::string text;
    for (std::int64_t count = 0; count < options.max_tokens; ++count) text += draw(ahead);
    bytes_left_ = text.size();
    for (const std::string& stop : options.stops) bytes_left_ = std::min(bytes_left_, text.find(stop));
  }

  bool done() const { return bytes_left_ == 0; }

  std::string_view next() {
    const std::string_view token = draw(random_).substr(0, bytes_left_);
    bytes_left_ -= token.size();
    return token;
  }

 private:
  static std::string_view draw(std::mt19937& random) { return kVocabulary.at(random() % kVocabulary.size()); }

  std::mt19937 random_;
  std::size_t bytes_left_ = 0;
};

class SeededTextModel final : public RequestModel {
 public:
  using RequestModel::RequestModel;

 private:
  Answer answer(const InferRequest& request, const ModelRequest& /*given*/) override {
    const Result<TextOptions> options = options_of(request);
    if (!options.ok()) return {{options.status()}};
    const Duration gap = Duration(std::chrono::seconds(1)) / options->tokens_per_second;
    // Even an empty text is a response.
    return {.paced = [tokens = TokenWriter(*options), gap, streams = options->streams,
                      has_sent = false]() mutable -> std::optional<PacedResponse> {
      if (std::exchange(has_sent, true) && tokens.done()) return std::nullopt;
      std::string text(tokens.next());
      Duration takes = gap;
      for (; !streams && !tokens.done(); takes += gap) text += tokens.next();
      Tensor output{"text_output", DataType::kBytes, {1}};
      static_cast<void>(append_bytes_element(text, output.bytes));
      return PacedResponse{takes, InferResponse{.outputs = {std::move(output)}}};
    }};
  }
};

}  // namespace

Status complete_seeded_text(ModelSpec& spec) {
  const auto option = [](const char* name, DataType datatype, std::int64_t size) {
    return TensorSpec{.name = name, .datatype = datatype, .dims = {size}, .optional = true};
  };
  const std::vector<TensorSpec> inputs = {{"text_input", DataType::kBytes, {1}},
                                          option("max_tokens", DataType::kInt32, 1),
                                          option("stop", DataType::kBytes, kAnySize),
                                          option("seed", DataType::kInt64, 1)};
  const std::vector<TensorSpec> outputs = {{"text_output", DataType::kBytes, {1}}};
  // A client may send the model's own configuration back.
  const auto is_the_same = [](const TensorSpec& left, const TensorSpec& right) {
    return left.name == right.name && left.datatype == right.datatype && left.dims == right.dims;
  };
  const bool declares_its_own = std::ranges::equal(spec.inputs, inputs, is_the_same) &&
                                std::ranges::equal(spec.outputs, outputs, is_the_same);
  if (spec.batched() || !(spec.takes_any_tensors() || declares_its_own))
    return invalid_argument("backend {} takes no tensors but its own, and no max_batch_size", spec.backend);
  spec.inputs = inputs;
  spec.outputs = outputs;
  spec.decoupled = true;
  return {};
}

std::unique_ptr<Model> make_seeded_text_model(const ModelSpec& spec, const ModelResources& resources) {
  return std::make_unique<SeededTextModel>(spec, resources);
}

}  // namespace oipcheck::backends
