#include "mocks/rest/request_head.h"

#include "mocks/engine/server.h"

namespace oipcheck::mocks {
namespace {

// A target that is too long but fits in this is refused by the router, and its connection stays open.
constexpr std::size_t kMaxRequestLineBytes = std::size_t{8} << 10;
constexpr std::string_view kLineEnd = "\r\n";

// Methods and the names of headers are tokens (RFC 9110, section 5.6.2).
bool is_token(std::string_view text) {
  constexpr std::string_view kPunctuation = "!#$%&'*+-.^_`|~";
  for (const char c : text) {
    const bool alphanumeric = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    if (!alphanumeric && kPunctuation.find(c) == std::string_view::npos) return false;
  }
  return !text.empty();
}

std::string_view without_blanks(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

// Removes the text up to the separator from `rest`, and the separator too, and returns that text.
std::string_view take_until(char separator, std::string_view& rest) {
  const std::string_view part = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(part.size() + 1, rest.size()));
  return part;
}

// Whether a list such as "keep-alive, TE" has this item, which is given in lower case.
bool list_has(std::string_view list, std::string_view item) {
  while (!list.empty()) {
    if (to_lower(without_blanks(take_until(',', list))) == item) return true;
  }
  return false;
}

}  // namespace

HttpRefusal target_too_long() {
  return {414, fmt::format("the path is longer than {} bytes", kMaxTargetBytes)};
}

std::size_t RequestHeadParser::feed(std::string_view bytes) {
  std::size_t taken = 0;
  while (taken < bytes.size() && !done()) {
    std::string_view piece = bytes.substr(taken);
    if (const std::size_t end = piece.find('\n'); end != std::string_view::npos)
      piece = piece.substr(0, end + 1);
    taken += piece.size();
    section_bytes_ += piece.size();

    // The empty line that ends the headers is not one of them.
    const std::size_t limit =
        in_request_line() ? kMaxRequestLineBytes : kMaxRequestHeaderBytes + kLineEnd.size();
    if (section_bytes_ > limit) {
      refuse_as_too_long();
      break;
    }
    line_ += piece;
    if (!line_.ends_with('\n')) break;
    if (const Status status = take_line(line_); !status.ok()) refusal_ = {400, status.message()};
    line_.clear();
  }
  return taken;
}

void RequestHeadParser::refuse_as_too_long() {
  if (in_request_line()) {
    refusal_ = target_too_long();
  } else {
    refusal_ = {400,
                fmt::format("the headers are larger than the limit of {} bytes", kMaxRequestHeaderBytes)};
  }
}

Status RequestHeadParser::take_line(std::string_view line) {
  line.remove_suffix(1);
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (line.find('\r') != std::string_view::npos || line.find('\0') != std::string_view::npos)
    return invalid_argument("the request line or a header holds a carriage return or a NUL");

  if (in_request_line()) {
    // Some clients send an empty line after a body.
    if (line.empty()) return {};
    return take_request_line(line);
  }
  if (!line.empty()) return take_header(line);
  complete_ = true;
  return interpret_headers();
}

Status RequestHeadParser::take_request_line(std::string_view line) {
  const std::string_view method = take_until(' ', line);
  const std::string_view target = take_until(' ', line);
  const std::string_view version = without_blanks(line);
  if (!is_token(method) || target.empty() || (version != "HTTP/1.1" && version != "HTTP/1.0"))
    return invalid_argument("the request line is not a method, a path and HTTP/1.1 or HTTP/1.0");
  head_.method = method;
  head_.target = target.substr(0, target.find('#'));
  head_.keep_alive = version == "HTTP/1.1";
  head_.takes_chunks = version == "HTTP/1.1";
  section_bytes_ = 0;
  return {};
}

Status RequestHeadParser::take_header(std::string_view line) {
  const std::size_t colon = line.find(':');
  if (colon == std::string_view::npos || !is_token(line.substr(0, colon)))
    return invalid_argument("header {} is not a name, a colon and a value", head_.headers.size() + 1);
  head_.headers.emplace_back(line.substr(0, colon), without_blanks(line.substr(colon + 1)));
  return {};
}

Status RequestHeadParser::interpret_headers() {
  std::optional<std::uint64_t> length;
  bool closes = false;
  for (const auto& [written_name, value] : head_.headers) {
    const std::string name = to_lower(written_name);
    if (name == "content-length") {
      const auto number = parse_number<std::uint64_t>(value);
      if (!number || (length && length != number))
        return invalid_argument("the Content-Length is not one number");
      length = number;
    } else if (name == "transfer-encoding") {
      if (head_.chunked || to_lower(value) != "chunked")
        return invalid_argument("the only Transfer-Encoding is chunked");
      head_.chunked = true;
    } else if (name == "connection") {
      if (list_has(value, "close")) closes = true;
      if (list_has(value, "keep-alive")) head_.keep_alive = true;
    } else if (name == "expect") {
      head_.expects_continue = list_has(value, "100-continue");
    }
  }
  if (!head_.chunked) head_.content_length = length.value_or(0);
  // If a request has both, the chunks decide and no other request may follow (RFC 9112, section 6.1).
  if (closes || (head_.chunked && length)) head_.keep_alive = false;
  return {};
}

}  // namespace oipcheck::mocks
