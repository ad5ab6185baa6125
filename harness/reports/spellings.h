#pragma once

// The ways in which servers and reports spell the bytes that they quote.

#include <string>
#include <string_view>
#include <vector>

namespace oipcheck::harness {

// Bytes that a text spells, and where it does.
struct Reading {
  struct Range {
    std::size_t begin;
    std::size_t end;
  };

  std::string bytes;
  std::vector<Range> places;  // There is one for each byte.
};

// Reads the text with the escapes of JSON, C, URLs and HTML undone, also where a backslash has itself been
// escaped.
Reading read_escapes(std::string_view text);

// Reads each run of hex digits and spaces, after its first `skipped_digits`. A NUL separates the runs.
Reading read_hex_digits(std::string_view text, std::size_t skipped_digits);

}  // namespace oipcheck::harness
