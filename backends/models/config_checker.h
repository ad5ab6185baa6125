#pragma once

#include <span>

#include <algorithm>

#include "backends/models/model_config.h"
#include "backends/tensor/text.h"
#include "oip_model_config.pb.h"

// This header holds what the source files behind check_model_config() share.
namespace oipcheck::backends {

// Turns a configuration into a spec, and collects its faults.
struct ConfigChecker {
  ConfigChecker(const inference::ModelConfig& checked, const ConfigContext& around)
      : config(checked), context(around) {}

  const inference::ModelConfig& config;
  const ConfigContext& context;
  ModelSpec spec;
  std::vector<ConfigFault> faults;

  template <typename... Args>
  void fault(std::string_view field, fmt::format_string<Args...> format, Args&&... args) {
    faults.push_back({std::string(field), fmt::format(format, std::forward<Args>(args)...)});
  }

  std::int64_t max_rows() const { return std::max<std::int64_t>(spec.max_batch_size, 1); }

  TensorSpec tensor(std::string_view field, const std::string& name, inference::DataType datatype,
                    const google::protobuf::RepeatedField<std::int64_t>& dims);
  BatchPolicy policy(std::string_view field, const google::protobuf::RepeatedField<int>& preferred_rows,
                     std::uint64_t delay_microseconds);
  // Returns the file's contents. If it cannot be read, records a fault and returns nothing.
  std::optional<std::string> file(std::string_view field, const std::string& folder, const std::string& name);
};

// A time that is as good as endless is cut to kMaxDuration.
Duration duration_of(std::uint64_t microseconds);

// A group on GPUs that it does not name counts as being on one.
std::size_t instance_count_of(const inference::ModelInstanceGroup& group);
std::optional<DataType> datatype_of(inference::DataType datatype);

void add_sequence_batching(ConfigChecker& checker);

}  // namespace oipcheck::backends
