#pragma once

#include <map>
#include <string>

#include "conformance/checks/reply.h"
#include "conformance/probes/serving.h"

namespace oipcheck {

// From the fixtures' model names to another server's. In those, {signature} stands for the datatype and rank
// of each of a request's inputs, as in FP32_2_BYTES_1.
using ModelMap = std::map<std::string, std::string, std::less<>>;

// Fits one case's requests to another server: its model names, and sequence ids that no other case,
// form or run is using there.
class Renaming {
 public:
  explicit Renaming(const ModelMap& models) : models_(models) {}

  std::string model(const Request& request) const;
  // As model_needed_by(), under the server's name.
  std::optional<ModelVersion> model_needed(const Request& request) const;
  bool changes(const Request& request) const;
  Request apply(Request request);
  // Gives a sequence id that the reply repeats its value in the fixture.
  Reply undo(Reply reply) const;

 private:
  Parameter sequence_id(const Parameter& ours);

  const ModelMap& models_;
  std::map<Parameter, Parameter> sequence_ids_;
};

}  // namespace oipcheck
