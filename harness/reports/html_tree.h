#pragma once

// The page is built as a tree, so that text can only ever be text.

#include <pugixml.hpp>
#include <string>

namespace oipcheck::harness {

using Element = pugi::xml_node;

inline Element add(Element parent, const char* tag, std::string_view text = "", std::string_view style = "") {
  Element element = parent.append_child(tag);
  if (!style.empty()) element.append_attribute("class") = std::string(style).c_str();
  // It always gets a child, since a browser takes <td/> for an opening tag.
  element.append_child(pugi::node_pcdata).set_value(std::string(text).c_str());
  return element;
}

}  // namespace oipcheck::harness
