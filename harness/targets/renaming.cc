#include "harness/targets/renaming.h"

#include <random>

#include "backends/codecs/grpc_codec.h"
#include "backends/codecs/rest_codec.h"
#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

// Counts up from a random start, within what a model's INT32 id input can hold.
std::int64_t fresh_number() {
  static std::int64_t next = (std::int64_t{1} << 20) + std::random_device()() % (std::int64_t{1} << 30);
  return next++;
}

// An id keeps its kind. One that means "no sequence", or is illegal, stays as it is: that is the test.
Parameter fresh_id_like(const Parameter& id) {
  if (const auto* number = std::get_if<std::int64_t>(&id)) return *number > 0 ? fresh_number() : *number;
  if (std::holds_alternative<std::uint64_t>(id))
    return (std::uint64_t{1} << 63) + static_cast<std::uint64_t>(fresh_number());
  const auto* text = std::get_if<std::string>(&id);
  if (text == nullptr || text->empty() || text->size() > kMaxSequenceIdBytes) return id;
  const std::string prefix = fmt::format("{}-", fresh_number());
  if (prefix.size() + text->size() <= kMaxSequenceIdBytes) return prefix + *text;
  return fmt::format("{:x<{}}", prefix, text->size());
}

std::string signature_of(const Request& request) {
  std::vector<std::string> parts;
  const InferRequest inference = inference_in(request).value_or(InferRequest());
  for (const Tensor& input : inference.inputs)
    parts.push_back(fmt::format("{}_{}", name_of(input.datatype), input.shape.size()));
  return join(parts, "_");
}

}  // namespace

std::string Renaming::model(const Request& request) const {
  constexpr std::string_view kPlaceholder = "{signature}";
  const std::string& ours =
      std::visit([](const auto& any) -> const std::string& { return any.model; }, request);
  const auto found = models_.find(ours);
  if (found == models_.end()) return ours;
  std::string theirs = found->second;
  if (const std::size_t at = theirs.find(kPlaceholder); at != std::string::npos)
    theirs.replace(at, kPlaceholder.size(), signature_of(request));
  return theirs;
}

std::optional<ModelVersion> Renaming::model_needed(const Request& request) const {
  std::optional<ModelVersion> wanted = model_needed_by(request);
  const std::string& ours =
      std::visit([](const auto& any) -> const std::string& { return any.model; }, request);
  if (wanted && models_.contains(ours)) wanted->model = model(request);
  return wanted;
}

bool Renaming::changes(const Request& request) const {
  const auto* infer = std::get_if<InferRequest>(&request);
  return infer == nullptr || models_.contains(infer->model) || infer->parameters.contains(kSequenceId);
}

Request Renaming::apply(Request request) {
  const std::string theirs = model(request);
  if (auto* infer = std::get_if<InferRequest>(&request)) {
    if (const auto id = infer->parameters.find(kSequenceId); id != infer->parameters.end())
      id->second = sequence_id(id->second);
  }
  // Every message that names a model does so in field 1, and a later value of a field replaces an earlier.
  if (auto* grpc = std::get_if<RawGrpc>(&request); grpc != nullptr && models_.contains(grpc->model)) {
    grpc->body += encode_grpc_model_reference({.name = theirs});
  }
  std::visit([&](auto& any) { any.model = theirs; }, request);
  return request;
}

Reply Renaming::undo(Reply reply) const {
  if (!reply.response.ok()) return reply;
  for (auto& [name, value] : reply.response->parameters) {
    const auto sent = std::ranges::find(sequence_ids_, value, [](const auto& ids) { return ids.second; });
    if (sent != sequence_ids_.end()) value = sent->first;
  }
  return reply;
}

Parameter Renaming::sequence_id(const Parameter& ours) {
  if (!sequence_ids_.contains(ours)) sequence_ids_.emplace(ours, fresh_id_like(ours));
  return sequence_ids_.at(ours);
}

}  // namespace oipcheck
