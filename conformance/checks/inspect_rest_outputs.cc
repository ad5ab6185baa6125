#include "conformance/checks/inspection.h"

namespace oipcheck::conformance {
namespace {

using Kind = JsonValue::Kind;

// Null is how some servers write NaN.
bool suits(const JsonValue& element, DataType datatype) {
  if (datatype == DataType::kBool) return element.is(Kind::kBool);
  if (datatype == DataType::kBytes) return element.is(Kind::kString);
  return element.is(Kind::kNumber) || (element.is(Kind::kNull) && is_float(datatype));
}

bool is_nested_as(const JsonValue& value, std::span<const std::int64_t> sizes) {
  if (sizes.empty() || !value.is(Kind::kArray)) return sizes.empty() && !value.is(Kind::kArray);
  const auto items = value.children();
  return std::cmp_equal(items.size(), sizes.front()) &&
         std::ranges::all_of(items,
                             [&](const JsonValue* item) { return is_nested_as(*item, sizes.subspan(1)); });
}

// The decoder has checked the count of these elements and that each fits the datatype. But it also lets any
// nesting pass, and numbers in quotes, and numbers as BOOL.
bool is_proved_by_decoding(std::string_view elements, DataType datatype) {
  return (is_integer(datatype) || is_float(datatype)) && elements.find('[') == std::string_view::npos &&
         elements.find('"') == std::string_view::npos;
}

void inspect_data(Inspection& inspection, const JsonValue& data, const Tensor& output,
                  const std::string& subject) {
  if (inspection.sound_data.contains(&data)) {
    inspection.judgement.applied("tensor.count");
    inspection.judgement.applied("tensor.json-kind");
    return;
  }
  const auto values = data.is(Kind::kArray) ? data.descendants() : std::span(&data, 1);
  if (const auto object = std::ranges::find(values, Kind::kObject, &JsonValue::kind);
      object != values.end()) {
    inspection.require("infer.output-fields", false, "the data of {} holds an object", subject);
    return;
  }
  const auto arrays = static_cast<std::size_t>(std::ranges::count(values, Kind::kArray, &JsonValue::kind));
  const std::size_t count = *element_count(output.shape);
  if (!inspection.require("tensor.count", values.size() - arrays == count, "{} has the shape {} but {}",
                          subject, format_shape(output.shape), count_of(values.size() - arrays, "element")))
    return;
  const bool flat = data.is(Kind::kArray) && arrays == 0;
  inspection.require("tensor.json-kind", flat || is_nested_as(data, output.shape),
                     "the data of {} is neither a flat array nor nested like its shape {}", subject,
                     format_shape(output.shape));
  const auto odd = std::ranges::find_if(values, [&](const JsonValue& value) {
    return !value.is(Kind::kArray) && !suits(value, output.datatype);
  });
  if (odd != values.end()) {
    inspection.require("tensor.json-kind", false, "{} is {} but holds {}: {}", subject,
                       name_of(output.datatype), describe(odd->kind()), cite(odd->text()));
  } else if (!inspection.reply.response.ok()) {
    inspection.require("tensor.json-kind",
                       read_json_data(data, output.datatype, output.shape, Quoted::kRead).status(), subject);
  }
}

// Checks that an output has the form that was asked for.
void inspect_form(Inspection& inspection, const Tensor& output, bool binary, const std::string& subject) {
  const auto& asked = inspection.reply.asked.inference;
  if (!asked || *element_count(output.shape) == 0) return;
  const BinaryOutputs& wanted = asked->binary_outputs;
  if (const auto choice = wanted.by_name.find(output.name); choice != wanted.by_name.end()) {
    if (choice->second) {
      inspection.require("binary.output", binary, "{} was asked for as binary, but came as JSON", subject);
    } else {
      inspection.require("binary.output-default", !binary, "{} came as binary despite binary_data false",
                         subject);
    }
  } else if (wanted.by_default) {
    inspection.require("binary.output-default", binary, "{} came as JSON despite binary_data_output",
                       subject);
  } else if (!wanted.by_default && wanted.by_name.empty()) {
    inspection.require("infer.output-fields", !binary, "{} has no 'data', and nobody asked for binary",
                       subject);
  }
}

// Returns false if the outputs after this one can no longer be found in the binary data.
bool inspect_output(Inspection& inspection, const JsonValue& object, std::string subject,
                    std::string_view& binary) {
  const auto member = [&](std::string_view key, Kind kind) {
    return require_member(inspection, "infer.output-fields", object, key, kind, subject);
  };
  if (!member("name", Kind::kString)) return false;
  Tensor output{std::string(object.find("name")->text())};
  subject = "output " + cite(output.name);
  if (!member("datatype", Kind::kString) || !member("shape", Kind::kArray)) return false;
  const std::string_view datatype_name = object.find("datatype")->text();
  const std::optional<DataType> datatype = parse_datatype(datatype_name);
  const Result<Shape> shape = read_json_shape(*object.find("shape"));
  if (!inspection.require("dtype.known", datatype.has_value(), "{} has the datatype {}", subject,
                          cite(datatype_name)) ||
      !inspection.require("infer.output-fields", shape.status(), subject))
    return false;
  output.datatype = *datatype;
  output.shape = *shape;
  inspect_rest_parameters(inspection, object, subject);

  const JsonValue* data = object.find("data");
  const JsonValue* parameters = object.find("parameters");
  const JsonValue* size_value = parameters == nullptr ? nullptr : parameters->find("binary_data_size");
  if (inspection.is_shared(output.name)) {
    return inspection.require("shm.no-inline-data", data == nullptr && size_value == nullptr,
                              "{} is in shared memory, but has data as well", subject);
  }
  if (size_value == nullptr &&
      !inspection.require("infer.output-fields", data != nullptr, "{} has no 'data'", subject))
    return false;
  inspect_form(inspection, output, size_value != nullptr, subject);
  if (size_value == nullptr) {
    inspect_data(inspection, *data, output, subject);
    return true;
  }
  std::size_t size = SIZE_MAX;  // A value that is no size counts as one that is too large.
  if (size_value->is(Kind::kNumber)) size = parse_number<std::size_t>(size_value->text()).value_or(SIZE_MAX);
  if (!inspection.require("binary.output", data == nullptr, "{} has both 'data' and binary_data_size",
                          subject) ||
      !inspection.require("binary.output", size <= binary.size(),
                          "binary_data_size of {} is {}, with {} of binary data left", subject,
                          cite(size_value->text()), count_of(binary.size(), "byte")))
    return false;
  inspection.require("binary.encoding", check_layout(output.datatype, output.shape, binary.substr(0, size)),
                     subject);
  binary.remove_prefix(size);
  return true;
}

}  // namespace

std::optional<AbridgedJson> abridge_decoded_reply(Inspection& inspection, std::string_view json) {
  const Result<InferResponse>& response = inspection.reply.response;
  if (!response.ok()) return std::nullopt;
  std::optional<AbridgedJson> abridged = AbridgedJson::parse(json);
  if (!abridged) return std::nullopt;
  const JsonValue* list = abridged->root().find("outputs");
  if (list == nullptr) return std::nullopt;
  const std::vector<const JsonValue*> outputs = list->children();
  if (outputs.size() != response->outputs.size()) return std::nullopt;

  std::set<const JsonValue*> sound_data;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const JsonValue* data = outputs[i]->find("data");
    if (data == nullptr) continue;
    const std::optional<std::string_view> elements = abridged->take(*data);
    if (!elements) continue;
    if (!is_proved_by_decoding(*elements, response->outputs[i].datatype)) return std::nullopt;
    sound_data.insert(data);
  }
  // An array that was left out anywhere else, such as among the parameters, has to be looked at.
  if (!abridged->all_taken()) return std::nullopt;
  inspection.sound_data = std::move(sound_data);
  return abridged;
}

void inspect_rest_outputs(Inspection& inspection, const JsonValue& outputs, std::string_view binary) {
  std::size_t index = 0;
  for (const JsonValue* output : outputs.children()) {
    if (!inspect_output(inspection, *output, fmt::format("output {}", index++), binary)) return;
  }
  if (!binary.empty())
    inspection.require("binary.output", false, "no output claims the last {} of binary data",
                       count_of(binary.size(), "byte"));
}

}  // namespace oipcheck::conformance
