#include "backends/runtimes/library_file.h"

#include <filesystem>
#include <limits>

#include "backends/models/model_file.h"
#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

// A model that cannot start, and so is never given a batch.
class RefusedModel final : public Model {
 public:
  explicit RefusedModel(Status why) : why_(std::move(why)) {}

  Status start(ModelSpec& /*spec*/) override { return why_; }
  void execute(std::vector<ModelRequest> /*batch*/) override { throw std::logic_error(why_.message()); }

 private:
  Status why_;
};

// A library holds the names of the libraries and the functions that it uses. One with a static CUDA runtime
// holds the driver's.
ModelFile::Facts facts_of(const LibrarySource& source) {
  ModelFile::Facts facts{.is_a_library = true, .path = source.path, .backend_config = source.settings};
  if (!source.allowed) return facts;
  const Result<FileBytes> file = map_file(source.path, std::numeric_limits<std::size_t>::max());
  facts.uses_cuda = file.ok() && file->bytes.find("libcuda") != std::string_view::npos;
  facts.calls_models =
      file.ok() && file->bytes.find("TRITONSERVER_ServerInferAsync") != std::string_view::npos;
  return facts;
}

class LibraryFile final : public ModelFile {
 public:
  LibraryFile(LibrarySource source, LibraryHost host)
      : ModelFile(facts_of(source)), source_(std::move(source)), host_(host) {}

  Status check_runtime() const override {
    if (!source_.allowed)
      return invalid_argument("loading {} runs its code; allow that with --library FILE or --allow-libraries",
                              printable(source_.path));
    if (host_ == nullptr) return unimplemented("there is no host to load {}", printable(source_.path));
    std::error_code error;
    if (std::filesystem::is_regular_file(source_.path, error)) return {};
    return not_found("{}: {}", printable(source_.path), error ? error.message() : "not a file");
  }

  std::unique_ptr<Model> load(const ModelSpec& /*spec*/, ModelResources resources) const override {
    if (!source_.allowed)
      return std::make_unique<RefusedModel>(
          invalid_argument("the library has not been allowed; see --library"));
    if (host_ == nullptr) return std::make_unique<RefusedModel>(check_runtime());
    return host_(source_, std::move(resources));
  }

 private:
  LibrarySource source_;
  LibraryHost host_;
};

}  // namespace

std::string backend_name_of(const std::string& path) {
  constexpr std::string_view kPrefix = "libtriton_";
  const std::string stem = printable(std::filesystem::path(path).stem().string());
  return stem.starts_with(kPrefix) ? stem.substr(kPrefix.size()) : stem;
}

std::shared_ptr<const ModelFile> library_file(LibrarySource source, LibraryHost host) {
  return std::make_shared<LibraryFile>(std::move(source), host);
}

}  // namespace oipcheck::backends
