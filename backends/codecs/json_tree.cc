#include "backends/codecs/json_tree.h"

#include <algorithm>

#include "backends/codecs/json_writer.h"

namespace oipcheck {
namespace {

using Kind = JsonValue::Kind;

JsonTree tree_of(const JsonValue& value, std::string_view key) {
  JsonTree tree{value.kind(), std::string(value.text()), std::string(key)};
  const auto children = value.children();
  if (value.is(Kind::kObject)) {
    for (std::size_t i = 0; i < children.size(); i += 2)
      tree.items.push_back(tree_of(*children[i + 1], children[i]->text()));
  } else {
    for (const JsonValue* item : children) tree.items.push_back(tree_of(*item, ""));
  }
  return tree;
}

void write(const JsonTree& tree, JsonWriter& json) {
  if (tree.kind == Kind::kObject) {
    json.begin_object();
    for (const JsonTree& member : tree.items) write(member, json.key(member.key));
    json.end_object();
  } else if (tree.kind == Kind::kArray) {
    json.begin_array();
    for (const JsonTree& item : tree.items) write(item, json);
    json.end_array();
  } else if (tree.kind == Kind::kString) {
    json.string(tree.text);
  } else {
    json.token(tree.text);
  }
}

}  // namespace

JsonTree JsonTree::of(const JsonValue& value) { return tree_of(value, ""); }

JsonTree JsonTree::parse(std::string_view json) { return tree_of(JsonDocument::parse(json)->root(), ""); }

std::string JsonTree::dump() const {
  JsonWriter json;
  write(*this, json);
  return json.take();
}

JsonTree* JsonTree::find(std::string_view name) {
  const auto found = std::ranges::find(items, name, &JsonTree::key);
  return found == items.end() ? nullptr : &*found;
}

JsonTree& JsonTree::at(std::string_view name) {
  return items.at(std::ranges::find(items, name, &JsonTree::key) - items.begin());
}

void JsonTree::set(std::string_view name, std::string_view json) {
  JsonTree value = parse(json);
  value.key = name;
  erase(name);
  items.push_back(std::move(value));
}

void JsonTree::erase(std::string_view name) {
  std::erase_if(items, [&](const JsonTree& member) { return member.key == name; });
}

}  // namespace oipcheck
