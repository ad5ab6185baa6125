#include "backends/python/message_pipe.h"

#include <sys/mman.h>

#include "backends/tensor/messages.h"
#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

constexpr std::size_t kNumberBytes = sizeof(std::uint64_t);
constexpr std::size_t kSizesBytes = 4 * kNumberBytes;
constexpr std::size_t kLeastSharedBytes = std::size_t{32} << 10;
constexpr std::uint64_t kFirstSharedOffset = 4096;

std::string frame_start(std::string_view head, std::string_view json, std::uint64_t shared_offset,
                        std::uint64_t shared_size) {
  std::string frame;
  for (const std::uint64_t number : {head.size(), json.size(), shared_offset, shared_size})
    store(number, frame);
  return frame.append(head).append(json);
}

// `transfer` is pread or pwrite.
template <typename Byte, typename Transfer>
Status transfer_at(Transfer transfer, const Descriptor& memory, std::span<Byte> bytes, std::uint64_t offset) {
  while (!bytes.empty()) {
    const ssize_t done =
        TEMP_FAILURE_RETRY(transfer(memory.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)));
    if (done <= 0)
      return unavailable("shared memory fails: {}", done < 0 ? last_system_error() : "it is too short");
    bytes = bytes.subspan(done);
    offset += done;
  }
  return {};
}

Status gone() { return unavailable("the process has gone"); }

}  // namespace

Result<Frame> parse_frame(std::string_view bytes) {
  if (bytes.size() < kSizesBytes) return invalid_argument("a message is cut short");
  const auto number = [bytes](std::size_t index) {
    return load<std::uint64_t>(bytes.substr(index * kNumberBytes));
  };
  const std::string_view rest = bytes.substr(kSizesBytes);
  const std::uint64_t head_size = number(0);
  const std::uint64_t json_size = number(1);
  if (head_size > rest.size() || json_size > rest.size() - head_size)
    return invalid_argument("a message is cut short");
  if (number(3) > kMaxMessageBytes)
    return invalid_argument("a message has {} bytes; the limit is {} MiB", number(3), kMaxMessageBytes >> 20);
  return Frame{rest.substr(0, head_size), rest.substr(head_size, json_size),
               rest.substr(head_size + json_size), number(2), number(3)};
}

std::string text_in(const JsonValue& object, std::string_view key) {
  const JsonValue* member = object.is(JsonValue::Kind::kObject) ? object.find(key) : nullptr;
  return member == nullptr ? "" : std::string(member->text());
}

std::uint64_t number_in(const JsonValue& object, std::string_view key) {
  return parse_number<std::uint64_t>(text_in(object, key)).value_or(0);
}

bool flag_in(const JsonValue& object, std::string_view key) { return text_in(object, key) == "true"; }

std::vector<const JsonValue*> items_in(const JsonValue& object, std::string_view key) {
  const JsonValue* member = object.is(JsonValue::Kind::kObject) ? object.find(key) : nullptr;
  if (member == nullptr) return {};
  return member->children();
}

Result<Descriptor> make_message_memory() {
  Descriptor memory(memfd_create("oipcheck-tensors", MFD_CLOEXEC));
  if (memory.get() < 0 || ftruncate(memory.get(), kFirstSharedOffset) != 0)
    return unavailable("cannot make shared memory: {}", last_system_error());
  return memory;
}

Result<PythonMessage> MessageReader::receive() {
  const std::optional<std::string> bytes = channel_.receive();
  if (!bytes) return gone();
  OIP_ASSIGN(const Frame frame, parse_frame(*bytes));
  OIP_ASSIGN(JsonDocument document, JsonDocument::parse(frame.head));
  if (!document.root().is(JsonValue::Kind::kObject)) return invalid_argument("a message has no head");
  PythonMessage message{std::move(document), std::string(frame.json), std::string(frame.binary)};
  if (frame.shared_size == 0) return message;
  message.binary.resize(frame.shared_size);
  OIP_TRY(transfer_at(pread, memory_, std::span<char>(message.binary), frame.shared_offset));
  std::string count;
  store(++shared_count_, count);
  OIP_TRY(transfer_at(pwrite, memory_, std::span<const char>(count), 0));
  return message;
}

Status MessageWriter::send(std::string_view head, std::string_view json,
                           std::span<const std::string_view> binary) {
  std::size_t size = 0;
  for (const std::string_view piece : binary) size += piece.size();
  const std::scoped_lock lock(mutex_);
  std::string frame;
  if (size < kLeastSharedBytes) {
    frame = frame_start(head, json, 0, 0);
    for (const std::string_view piece : binary) frame += piece;
  } else {
    OIP_ASSIGN(const std::uint64_t offset, write_shared(binary));
    frame = frame_start(head, json, offset, size);
  }
  return channel_.send(frame) ? Status() : gone();
}

Status MessageWriter::send_with_descriptors(std::string_view head, std::span<const int> descriptors) {
  const std::scoped_lock lock(mutex_);
  return channel_.send(frame_start(head, {}, 0, 0), descriptors) ? Status() : gone();
}

Result<std::uint64_t> MessageWriter::write_shared(std::span<const std::string_view> binary) {
  std::string taken(kNumberBytes, '\0');
  OIP_TRY(transfer_at(pread, memory_, std::span<char>(taken), 0));
  if (load<std::uint64_t>(taken) == shared_count_) shared_end_ = kFirstSharedOffset;
  const std::uint64_t start = shared_end_;
  for (const std::string_view piece : binary) {
    OIP_TRY(transfer_at(pwrite, memory_, std::span<const char>(piece), shared_end_));
    shared_end_ += piece.size();
  }
  ++shared_count_;
  return start;
}

}  // namespace oipcheck::backends
