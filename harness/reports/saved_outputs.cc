#include "harness/reports/saved_outputs.h"

#include "backends/codecs/npz.h"
#include "backends/system/whole_file.h"
#include "backends/tensor/text.h"

namespace oipcheck::harness {
namespace {

// No part of an id, whatever its matrix values, can leave the folder.
std::string file_name_of(const std::string& id) { return replace_all(id, "/", "."); }

}  // namespace

Status save_outputs(const std::string& folder, const CaseResult& result) {
  for (std::size_t i = 0; i < result.outputs.size(); ++i) {
    if (result.outputs[i].empty()) continue;
    const std::string path = fmt::format("{}/{}.{}.npz", folder, file_name_of(result.id), i + 1);
    const Result<std::string> archive = encode_npz(result.outputs[i]);
    if (!archive.ok()) return archive.status().within("cannot write " + path);
    OIP_TRY(replace_file(path, *archive));
  }
  return {};
}

}  // namespace oipcheck::harness
