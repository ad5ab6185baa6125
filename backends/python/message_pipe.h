// These classes carry messages to and from a Python process. python/oipcheck_models/pipes.py is the other
// side.
//
// A message has a head, which is JSON and says what it is. A request or a response also has a body, in the
// form of REST with binary data. On the channel, a frame is four 64-bit numbers (the sizes of the head and of
// the body's JSON, and the offset and size of binary data in shared memory), and then the head, the JSON, and
// any binary data that is too small to be worth sharing.
//
// Each direction has its own shared memory. The reader keeps the count of the messages that it has taken from
// there in the first eight bytes. Once it has taken all, the writer starts again from the front.
#pragma once

#include <mutex>
#include <span>

#include "backends/codecs/json_reader.h"
#include "backends/system/channel.h"

namespace oipcheck::backends {

// The views point into the frame.
struct Frame {
  std::string_view head;
  std::string_view json;
  std::string_view binary;
  std::uint64_t shared_offset = 0;
  std::uint64_t shared_size = 0;
};

Result<Frame> parse_frame(std::string_view bytes);

// Each of these returns nothing, zero or false for a member that is absent or of another kind.
std::string text_in(const JsonValue& object, std::string_view key);
std::uint64_t number_in(const JsonValue& object, std::string_view key);
bool flag_in(const JsonValue& object, std::string_view key);
// Returns an array's items, or an object's keys and values in turn.
std::vector<const JsonValue*> items_in(const JsonValue& object, std::string_view key);

struct PythonMessage {
  JsonDocument document;
  std::string json;
  std::string binary;

  const JsonValue& head() const { return document.root(); }
  std::string text(std::string_view key) const { return text_in(head(), key); }
  std::uint64_t number(std::string_view key) const { return number_in(head(), key); }
  bool flag(std::string_view key) const { return flag_in(head(), key); }
  bool has(std::string_view key) const { return head().find(key) != nullptr; }
};

// Returns memory for one direction. It has no name, and is gone once both processes have closed it.
Result<Descriptor> make_message_memory();

// Use it from one thread at a time. The channel must outlive it.
class MessageReader {
 public:
  explicit MessageReader(const Channel& channel, Descriptor memory = Descriptor())
      : channel_(channel), memory_(std::move(memory)) {}

  // Fails if the process has gone, or has sent what is no message.
  Result<PythonMessage> receive();

 private:
  const Channel& channel_;
  Descriptor memory_;
  std::uint64_t shared_count_ = 0;
};

// It is thread-safe. The channel must outlive it.
class MessageWriter {
 public:
  explicit MessageWriter(const Channel& channel, Descriptor memory = Descriptor())
      : channel_(channel), memory_(std::move(memory)) {}

  Status send(std::string_view head, std::string_view json = {},
              std::span<const std::string_view> binary = {});
  // The process gets copies of the descriptors.
  Status send_with_descriptors(std::string_view head, std::span<const int> descriptors);

 private:
  Result<std::uint64_t> write_shared(std::span<const std::string_view> binary);

  const Channel& channel_;
  Descriptor memory_;
  std::mutex mutex_;
  std::uint64_t shared_count_ = 0;
  std::uint64_t shared_end_ = 0;
};

}  // namespace oipcheck::backends
