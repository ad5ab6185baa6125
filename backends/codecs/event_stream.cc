#include "backends/codecs/event_stream.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "backends/codecs/generate_codec.h"
#include "backends/codecs/rest_metadata.h"
#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

// The standard ignores every field that it does not know. But a line that only looks like none, or that tells
// of an error, is one that its sender wanted to be read.
bool is_to_be_ignored(std::string_view field, std::string_view line) {
  const auto is_of_a_name = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_';
  };
  if (field == "id" || field == "retry") return true;
  return field != line && to_lower(field) != "error" && std::ranges::all_of(field, is_of_a_name);
}

}  // namespace

std::string frame_event(std::string_view data) {
  return fmt::format("data: {}\n\n", replace_all(data, "\n", "\ndata: "));
}

std::vector<std::string> EventParser::feed(std::string_view bytes) {
  std::vector<std::string> events;
  for (const char letter : bytes) {
    const bool ends_a_pair = std::exchange(follows_a_return_, letter == '\r') && letter == '\n';
    if (ends_a_pair) continue;
    if (letter == '\r' || letter == '\n') {
      take_line(line_, events);
      line_.clear();
    } else {
      line_ += letter;
    }
  }
  return events;
}

void EventParser::take_line(std::string_view line, std::vector<std::string>& events) {
  if (++line_number_ == 1 && line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  if (line.empty()) {
    std::string data = std::exchange(data_, {});
    const std::string type = std::exchange(type_, {});
    if (!data.empty()) data.pop_back();
    if (type == "error" && !generate_error_in(data)) data = encode_rest_error(data);
    const bool is_for_the_client = type.empty() || type == "message" || type == "error" ||
                                   data.find(R"("model_name")") != std::string::npos;
    if (is_for_the_client && !data.empty() && data != "[DONE]") events.push_back(std::move(data));
    return;
  }
  const std::string_view field = line.substr(0, line.find(':'));
  std::string_view value = line.substr(std::min(field.size() + 1, line.size()));
  if (value.starts_with(' ')) value.remove_prefix(1);
  if (field == "data") {
    data_.append(value).push_back('\n');
  } else if (field == "event") {
    type_ = value;
  } else if (!is_to_be_ignored(field, line) && first_stray_.ok()) {
    first_stray_ = invalid_argument("line {} is no field of an event: {}", line_number_, cite(line));
  }
}

Status EventParser::check_framing() const {
  OIP_TRY(first_stray_);
  const bool is_a_comment = line_.starts_with(':');
  if ((data_.empty() || data_ == "[DONE]\n") && (line_.empty() || is_a_comment || line_ == "data: [DONE]"))
    return {};
  return invalid_argument("no blank line ends the last event: {}", cite(data_ + line_));
}

}  // namespace oipcheck
