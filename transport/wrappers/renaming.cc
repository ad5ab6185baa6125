#include "transport/wrappers/renaming.h"

#include <atomic>
#include <random>

#include "backends/codecs/grpc_codec.h"
#include "backends/codecs/rest_codec.h"
#include "backends/tensor/text.h"

namespace oipcheck::transport {
namespace {

// Counts up from a random start, within what a model's INT32 id input can hold.
std::int64_t fresh_number() {
  static std::atomic<std::int64_t> next =
      (std::int64_t{1} << 20) + std::random_device()() % (std::int64_t{1} << 30);
  return next++;
}

// An id keeps its kind. One that means "no sequence", or is illegal, stays as it is: that is the test.
Parameter fresh_id_like(const Parameter& id) {
  if (const auto* number = std::get_if<std::int64_t>(&id); number != nullptr && *number > 0)
    return fresh_number();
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
  parts.reserve(inference.inputs.size());
  for (const Tensor& input : inference.inputs)
    parts.push_back(fmt::format("{}_{}", name_of(input.datatype), input.shape.size()));
  return join(parts, "_");
}

}  // namespace

std::string mapped_model(const ModelMap& models, const Request& request) {
  constexpr std::string_view kPlaceholder = "{signature}";
  const auto found = models.find(model_of(request));
  if (found == models.end()) return model_of(request);
  std::string theirs = found->second;
  if (const std::size_t at = theirs.find(kPlaceholder); at != std::string::npos)
    theirs.replace(at, kPlaceholder.size(), signature_of(request));
  return theirs;
}

Reply Renaming::send(const Request& request, const SendOptions& options) {
  // Most requests need no copy.
  if (!models_.contains(model_of(request)) && !may_be_in_a_sequence(request))
    return EndpointWrapper::send(request, options);
  return undo(EndpointWrapper::send(apply(request), options));
}

Reply Renaming::stream(std::span<const InferRequest> requests, const SendOptions& options,
                       const OnMessage& on_message) {
  std::vector<InferRequest> renamed;
  renamed.reserve(requests.size());
  for (const InferRequest& request : requests) renamed.push_back(std::get<InferRequest>(apply(request)));
  return EndpointWrapper::stream(renamed, options, [&](std::optional<std::size_t> request, Reply message) {
    on_message(request, undo(std::move(message)));
  });
}

Request Renaming::apply(Request request) {
  const std::scoped_lock lock(mutex_);
  if (auto* infer = std::get_if<InferRequest>(&request)) {
    if (const auto id = infer->parameters.find(kSequenceId); id != infer->parameters.end()) {
      const auto [entry, is_new] = theirs_by_ours_.try_emplace(id->second, fresh_id_like(id->second));
      if (is_new) ours_by_theirs_.emplace(entry->second, entry->first);
      id->second = entry->second;
    }
  } else if (const auto raw = inference_in(request); raw && raw->parameters.contains(kSequenceId)) {
    // A raw step goes as it is written, so the later requests of its sequence must keep the id too.
    const Parameter& id = raw->parameters.find(kSequenceId)->second;
    theirs_by_ours_.try_emplace(id, id);
  }

  const std::string theirs = mapped_model(models_, request);
  // Every message that names a model does so in field 1, and a later value of a field replaces an earlier.
  if (auto* grpc = std::get_if<RawGrpc>(&request); grpc != nullptr && models_.contains(grpc->model))
    grpc->body += encode_grpc_model_reference({.name = theirs});
  std::visit([&](auto& any) { any.model = theirs; }, request);
  return request;
}

Reply Renaming::undo(Reply reply) {
  if (!reply.response.ok()) return reply;
  const std::scoped_lock lock(mutex_);
  for (auto& [name, value] : reply.response->parameters) {
    if (const auto sent = ours_by_theirs_.find(value); sent != ours_by_theirs_.end()) value = sent->second;
  }
  return reply;
}

}  // namespace oipcheck::transport
