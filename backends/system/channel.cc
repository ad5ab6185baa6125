#include "backends/system/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <array>
#include <cstring>
#include <vector>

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

ssize_t send_part(int socket, iovec bytes, std::span<const int> descriptors) {
  msghdr message{.msg_iov = &bytes, .msg_iovlen = 1};
  std::vector<char> control;
  if (!descriptors.empty()) {
    const cmsghdr header{CMSG_LEN(descriptors.size_bytes()), SOL_SOCKET, SCM_RIGHTS};
    control.resize(CMSG_SPACE(descriptors.size_bytes()));
    std::memcpy(control.data(), &header, sizeof header);
    std::memcpy(control.data() + CMSG_LEN(0), descriptors.data(), descriptors.size_bytes());
    message.msg_control = control.data();
    message.msg_controllen = control.size();
  }
  return sendmsg(socket, &message, MSG_NOSIGNAL);
}

}  // namespace

Result<SocketPair> make_socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return unavailable("cannot make a channel to another process: {}", last_system_error());
  return SocketPair{Descriptor(ends[0]), Descriptor(ends[1])};
}

bool Channel::send(std::string_view message, std::span<const int> descriptors) const {
  std::string frame;
  store<std::uint64_t>(message.size(), frame);
  frame += message;
  // The descriptors go with the first byte.
  return transfer_all(frame.data(), frame.size(), [&](char* data, std::size_t size) {
    return send_part(socket_.get(), {data, size},
                     data == frame.data() ? descriptors : std::span<const int>());
  });
}

void Channel::limit_sends(std::chrono::milliseconds limit) const {
  const timeval time{limit.count() / 1000, limit.count() % 1000 * 1000};
  setsockopt(socket_.get(), SOL_SOCKET, SO_SNDTIMEO, &time, sizeof time);
}

void Channel::shut_down() const { shutdown(socket_.get(), SHUT_RDWR); }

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
