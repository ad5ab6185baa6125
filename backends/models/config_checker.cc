#include "backends/models/config_checker.h"

#include <filesystem>

namespace oipcheck::backends {

Duration duration_of(std::uint64_t microseconds) {
  return Duration(std::min<std::uint64_t>(microseconds, kMaxDuration.count()));
}

std::size_t instance_count_of(const inference::ModelInstanceGroup& group) {
  if (group.passive()) return 0;
  return std::size_t{1} * std::max(group.count(), 1) * std::max(group.gpus_size(), 1);
}

std::optional<DataType> datatype_of(inference::DataType datatype) {
  const auto* const found = std::ranges::find(kDataTypes, datatype, config_number_of);
  return found == kDataTypes.end() ? std::nullopt : std::optional(*found);
}

bool stays_within_folder(std::string_view path) {
  const std::filesystem::path parts(path);
  return !path.empty() && parts.is_relative() && path.find('\0') == std::string_view::npos &&
         std::find(parts.begin(), parts.end(), "..") == parts.end();
}

TensorSpec ConfigChecker::tensor(std::string_view field, const std::string& name,
                                 inference::DataType datatype,
                                 const google::protobuf::RepeatedField<std::int64_t>& dims) {
  TensorSpec tensor{name, datatype_of(datatype).value_or(DataType::kFp32), {dims.begin(), dims.end()}};
  if (name.empty()) fault(field, "a tensor has no name");
  if (!datatype_of(datatype)) fault(field, "{} needs a data_type", cite(name));
  if (dims.empty() ||
      !std::ranges::all_of(dims, [](std::int64_t size) { return size > 0 || size == kAnySize; }))
    fault(field, "{} has dims {}; it needs one or more sizes, each positive or -1", cite(name),
          format_shape(tensor.dims));
  return tensor;
}

BatchPolicy ConfigChecker::policy(std::string_view field,
                                  const google::protobuf::RepeatedField<int>& preferred_rows,
                                  std::uint64_t delay_microseconds) {
  BatchPolicy policy{
      max_rows(), {preferred_rows.begin(), preferred_rows.end()}, duration_of(delay_microseconds)};
  for (const int rows : preferred_rows) {
    if (rows < 1 || rows > spec.max_batch_size)
      fault(field, "preferred_batch_size {} is not between 1 and max_batch_size ({})", rows,
            spec.max_batch_size);
  }
  std::ranges::sort(policy.preferred_rows);
  return policy;
}

std::optional<std::string> ConfigChecker::file(std::string_view field, const std::string& folder,
                                               const std::string& name) {
  Result<std::string> contents = stays_within_folder(name)
                                     ? context.read_file(folder + name)
                                     : invalid_argument("the file must be in the model's folder");
  if (contents.ok()) return *std::move(contents);
  fault(field, "{}: {}", cite(folder + name), contents.status().message());
  return std::nullopt;
}

}  // namespace oipcheck::backends
