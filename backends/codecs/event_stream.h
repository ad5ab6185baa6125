#pragma once

// Writes and reads server-sent events, as the HTML standard defines them.

#include <string>
#include <vector>

#include "backends/tensor/status.h"

namespace oipcheck {

inline constexpr std::string_view kEventStreamType = "text/event-stream";

std::string frame_event(std::string_view data);

// Reads a stream in whatever pieces it arrives.
class EventParser {
 public:
  // Returns the data of the events that these bytes complete. It leaves out those that carry no response: the
  // empty ones, the end marker `[DONE]`, and those of a type of their own that name no model, such as `ping`.
  // One of the type `error` always comes as the JSON of an error.
  std::vector<std::string> feed(std::string_view bytes);

  // Call it at the end. It fails if a client would lose something: a line that is no field, or an event that
  // no blank line ends.
  Status check_framing() const;

 private:
  void take_line(std::string_view line, std::vector<std::string>& events);

  std::string line_;
  std::string data_;
  std::string type_;
  std::size_t line_number_ = 0;
  bool follows_a_return_ = false;
  Status first_stray_;
};

}  // namespace oipcheck
