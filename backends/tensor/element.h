#pragma once

#include <string>
#include <string_view>

#include "backends/tensor/datatype.h"
#include "backends/tensor/status.h"

// These functions turn one element of any datatype into text, and back.
namespace oipcheck {

// Appends the element that `text` spells. BOOL takes true, false, 1 and 0; an integer may end in ".0";
// a BYTES element is the text itself.
Status parse_element(DataType datatype, std::string_view text, std::string& bytes);

// Appends the JSON token for an element that is not BYTES. A float is the shortest text of its exact
// double, which a reader gets right whether it parses to a double or to the datatype.
void append_element_text(DataType datatype, std::string_view element, std::string& text);

// Does the same for several, with commas between them.
void append_elements_text(DataType datatype, std::string_view elements, std::string& text);

// Describes an element for people, as in "22 (16 00 00 00)".
std::string describe_element(DataType datatype, std::string_view element);

}  // namespace oipcheck
