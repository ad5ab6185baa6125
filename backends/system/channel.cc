#include "backends/system/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include "backends/tensor/datatype.h"

namespace oipcheck {
namespace {

template <typename Byte, typename Transfer>
bool transfer_all(Byte* data, std::size_t size, Transfer transfer) {
  while (size > 0) {
    const ssize_t done = TEMP_FAILURE_RETRY(transfer(data, size));
    if (done <= 0) return false;
    data += done;
    size -= done;
  }
  return true;
}

}  // namespace

bool Channel::send(std::string_view message) const {
  std::string frame;
  store<std::uint64_t>(message.size(), frame);
  frame += message;
  return transfer_all(frame.data(), frame.size(), [this](const char* data, std::size_t size) {
    return ::send(socket_.get(), data, size, MSG_NOSIGNAL);
  });
}

std::optional<std::string> Channel::receive() const {
  const auto fill = [this](std::string& bytes) {
    return transfer_all(bytes.data(), bytes.size(),
                        [this](char* data, std::size_t size) { return recv(socket_.get(), data, size, 0); });
  };
  std::string length(sizeof(std::uint64_t), '\0');
  if (!fill(length)) return std::nullopt;
  std::string message(load<std::uint64_t>(length), '\0');
  if (!fill(message)) return std::nullopt;
  return message;
}

bool Channel::wait(std::chrono::milliseconds limit) const {
  pollfd watched{socket_.get(), POLLIN, 0};
  return TEMP_FAILURE_RETRY(poll(&watched, 1, static_cast<int>(limit.count()))) != 0;
}

}  // namespace oipcheck
