#include "backends/python/python_instance.h"

#include <array>

#include "backends/codecs/json_writer.h"
#include "backends/codecs/rest_codec.h"
#include "backends/system/start_thread.h"
#include "backends/tensor/extensions.h"

namespace oipcheck::backends {
namespace {

constexpr std::chrono::milliseconds kTickInterval(50);

struct TritonCode {
  std::string_view name;
  Code code;
  Cause cause = Cause::kOther;
};

constexpr auto kTritonCodes = std::to_array<TritonCode>({
    {"UNKNOWN", Code::kInternal, Cause::kUnknownToTheModel},
    {"ALREADY_EXISTS", Code::kInvalidArgument, Cause::kAlreadyExists},
    {"CANCELLED", Code::kUnavailable, Cause::kCancelled},
    {"INTERNAL", Code::kInternal},
    {"NOT_FOUND", Code::kNotFound},
    {"INVALID_ARG", Code::kInvalidArgument},
    {"UNAVAILABLE", Code::kUnavailable},
    {"UNSUPPORTED", Code::kUnimplemented},
});

std::string_view triton_code_of(const Status& error) {
  const auto* const found = std::ranges::find_if(kTritonCodes, [&](const TritonCode& entry) {
    return entry.code == error.code() && (entry.cause == error.cause() || entry.cause == Cause::kOther);
  });
  return found->name;
}

std::string reply_head(std::uint64_t question, bool final, const Status& status,
                       std::string_view value = "null") {
  JsonWriter head;
  head.begin_object().key("question").integer(question).key("final").boolean(final).key("value").token(value);
  if (!status.ok()) {
    const std::string& text = status.message();
    head.key("error")
        .string(is_utf8(text) ? text : printable(text))
        .key("code")
        .string(triton_code_of(status));
  }
  return head.end_object().take();
}

// Python writes a number as text, since JSON has no infinity.
double real_in(std::string_view text) { return parse_number<double>(text).value_or(0); }

ModelChange load_in(const PythonMessage& message) {
  ModelChange load{ModelChange::Kind::kLoad, message.text("model")};
  if (!message.text("config").empty()) load.sent.config_json = message.text("config");
  const std::vector<const JsonValue*> files = items_in(message.head(), "files");
  std::string_view contents = message.binary;
  for (std::size_t i = 0; i + 1 < files.size(); i += 2) {
    std::string_view name = files[i]->text();
    if (name.starts_with(kFileOverridePrefix)) name.remove_prefix(kFileOverridePrefix.size());
    const std::string_view file =
        contents.substr(0, parse_number<std::size_t>(files[i + 1]->text()).value_or(0));
    load.sent.files[std::string(name)] = file;
    contents.remove_prefix(file.size());
  }
  return load;
}

}  // namespace

Status error_in(const PythonMessage& message) {
  if (!message.has("error")) return {};
  const TritonCode* given = find_named(kTritonCodes, message.text("code"));
  if (given == nullptr) return {Code::kInternal, message.text("error")};
  return Status(given->code, message.text("error")).because(given->cause);
}

Status PythonInstance::start(std::shared_ptr<PythonProcess> process, std::string_view args,
                             std::chrono::milliseconds limit, std::chrono::milliseconds patience) {
  process_ = std::move(process);
  OIP_ASSIGN(SocketPair reply_ends, make_socket_pair());
  OIP_ASSIGN(Descriptor request_memory, make_message_memory());
  OIP_ASSIGN(Descriptor reply_memory, make_message_memory());
  OIP_ASSIGN(Descriptor their_memory, make_message_memory());
  const std::array theirs{reply_ends.theirs.get(), request_memory.get(), reply_memory.get(),
                          their_memory.get()};
  const Channel& channel = process_->channel();
  reply_channel_.emplace(std::move(reply_ends.ours));
  channel.limit_sends(patience);
  reply_channel_->limit_sends(patience);
  reader_.emplace(channel, std::move(their_memory));
  requests_.emplace(channel, std::move(request_memory));
  replies_.emplace(*reply_channel_, std::move(reply_memory));
  OIP_TRY(requests_->send_with_descriptors(fmt::format(R"({{"op":"serve","args":{}}})", args), theirs));

  std::future<Status> initialized = initialized_.get_future();
  OIP_ASSIGN(thread_, start_thread([this] { listen(); }));
  if (initialized.wait_for(limit) == std::future_status::ready) {
    Status status = initialized.get();
    if (status.code() != Code::kUnavailable) return status;
    return internal_error("its process {} in initialize", kill());
  }
  show_stack();
  kill();
  return internal_error("initialize hung for {:g} s", std::chrono::duration<double>(limit).count());
}

void PythonInstance::finalize(std::chrono::milliseconds limit) {
  if (!has_ended_ && requests_->send(R"({"op":"finalize"})").ok() &&
      ended_.get_future().wait_for(limit) != std::future_status::ready) {
    show_stack();
    const double seconds = std::chrono::duration<double>(limit).count();
    server_.report({model_, "backend.no-hang", fmt::format("it had not finalized after {:g} s", seconds)});
  }
  kill();
}

std::string PythonInstance::kill() {
  if (!process_) return "has gone";
  std::string ending = process_->stop();
  if (reply_channel_) reply_channel_->shut_down();
  if (thread_.joinable()) thread_.join();
  if (!garbled_.ok()) return "was stopped, since " + garbled_.message();
  return ending;
}

void PythonInstance::listen() {
  bool is_initialized = false;
  std::vector<PythonMessage> together;
  auto next_tick = std::chrono::steady_clock::now();
  while (true) {
    if (const auto now = std::chrono::steady_clock::now(); now >= next_tick) {
      listener_.on_tick();
      next_tick = now + kTickInterval;
    }
    if (!process_->channel().wait(kTickInterval)) continue;
    Result<PythonMessage> message = reader_->receive();
    if (!message.ok()) {
      if (message.status().code() == Code::kInvalidArgument) garbled_ = message.status();
      break;
    }
    if (message->text("op") == "initialized" && !std::exchange(is_initialized, true)) {
      initialized_.set_value(error_in(*message));
    } else if (!answer(*message)) {
      last_heard_ = std::chrono::steady_clock::now();
      const bool more_follows = message->flag("more");
      together.push_back(*std::move(message));
      if (!more_follows) listener_.on_messages(std::exchange(together, {}));
    }
  }
  metrics_.clear();
  has_ended_ = true;
  if (!is_initialized) initialized_.set_value(unavailable("the process has ended"));
  listener_.on_tick();
  ended_.set_value();
}

bool PythonInstance::answer(const PythonMessage& message) {
  const std::string op = message.text("op");
  const std::uint64_t question = message.number("question");
  const auto as_json = [](bool flag) { return std::string(flag ? "true" : "false"); };
  if (op == "is_cancelled") {
    reply_with_value(question, as_json(listener_.is_cancelled(message.number("serial"))));
  } else if (op == "is_ready") {
    reply_with_value(question,
                     as_json(server_.find_spec(message.text("model"), message.text("version")).ok()));
  } else if (op == "load") {
    change_model(message, load_in(message));
  } else if (op == "unload") {
    change_model(message,
                 {ModelChange::Kind::kUnload, message.text("model"), {}, message.flag("with_steps")});
  } else if (op == "breach") {
    server_.report({model_, message.text("rule"), message.text("text"),
                    message.flag("harmless") ? Breach::Harm::kNone : Breach::Harm::kFailedARequest});
  } else if (op == "add_metric") {
    reply_with_value(question, add_metric(message));
  } else if (op == "change_metric") {
    change_metric(message);
  } else if (op == "read_metric") {
    const auto metric = metrics_.find(message.number("metric"));
    reply_with_value(question, fmt::format("\"{}\"", metric == metrics_.end() ? 0 : metric->second->value()));
  } else if (op == "drop_metric") {
    metrics_.erase(message.number("metric"));
  } else {
    return false;
  }
  return true;
}

// A process that has gone needs no reply, and its end is noticed elsewhere.
void PythonInstance::reply_with_value(std::uint64_t question, const Result<std::string>& json) {
  static_cast<void>(replies_->send(reply_head(question, true, json.status(), json.ok() ? *json : "null")));
}

void PythonInstance::reply(std::uint64_t question, const Result<InferResponse>& response, bool final) {
  Result<RestBody> body = response.status();
  if (response.ok()) body = encode_rest_response(*response, {.by_default = true});
  const std::string head = reply_head(question, final, body.status());
  if (!body.ok()) {
    static_cast<void>(replies_->send(head));
    return;
  }
  const std::string_view bytes = body->bytes;
  const std::size_t json_size = body->json_length.value_or(bytes.size());
  static_cast<void>(replies_->send(head, bytes.substr(0, json_size), std::array{bytes.substr(json_size)}));
}

Result<std::string> PythonInstance::add_metric(const PythonMessage& message) {
  const MetricFamily family{message.text("name"), message.text("description"),
                            parse_metric_kind(message.text("kind")).value_or(MetricKind::kGauge)};
  MetricLabels labels;
  const std::vector<const JsonValue*> pairs = items_in(message.head(), "labels");
  for (std::size_t i = 0; i + 1 < pairs.size(); i += 2)
    labels.emplace(pairs[i]->text(), pairs[i + 1]->text());
  std::vector<double> bounds;
  for (const JsonValue* bound : items_in(message.head(), "buckets")) bounds.push_back(real_in(bound->text()));
  OIP_ASSIGN(auto metric, server_.metrics().add(family, labels, std::move(bounds)));
  metrics_[message.number("metric")] = std::move(metric);
  return std::string("null");
}

void PythonInstance::change_metric(const PythonMessage& message) {
  const auto metric = metrics_.find(message.number("metric"));
  if (metric == metrics_.end()) return;
  const std::string how = message.text("how");
  const double value = real_in(message.text("value"));
  if (how == "increment") metric->second->increment(value);
  if (how == "set") metric->second->set(value);
  if (how == "observe") metric->second->observe(value);
}

void PythonInstance::change_model(const PythonMessage& message, ModelChange change) {
  const std::uint64_t question = message.number("question");
  // The change would wait for the very request that waits for it.
  if (change.model == model_) {
    reply_with_value(question, invalid_argument("a model cannot load or unload itself"));
    return;
  }
  server_.change(std::move(change), [asker = weak_from_this(), question](const Status& status) {
    const Result<std::string> outcome = status.ok() ? Result<std::string>(std::string("null")) : status;
    if (const auto instance = asker.lock()) instance->reply_with_value(question, outcome);
  });
}

}  // namespace oipcheck::backends
