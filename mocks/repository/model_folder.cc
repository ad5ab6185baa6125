#include "mocks/repository/model_folder.h"

#include <filesystem>

#include "backends/models/model_config.h"
#include "backends/tensor/messages.h"
#include "backends/tensor/text.h"
#include "fixtures/format/yaml_tree.h"

namespace oipcheck::mocks {
namespace {

namespace fs = std::filesystem;

// Triton takes a folder's name for a version only if it is a number with no leading zero.
std::optional<std::int64_t> version_named(const std::string& name) {
  const auto version = parse_number<std::int64_t>(name);
  return version >= 0 && std::to_string(*version) == name ? version : std::nullopt;
}

// Returns the subfolders that are not hidden, or none if the folder cannot be read.
std::vector<fs::path> subfolders_of(const fs::path& folder) {
  std::vector<fs::path> found;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (entry.is_directory(error) && !entry.path().filename().string().starts_with('.'))
      found.push_back(entry.path());
  }
  return found;
}

bool has_config(const fs::path& folder) {
  std::error_code error;
  return fs::exists(fs::symlink_status(folder / kConfigFile, error));
}

// Triton needs no configuration for some runtimes, only a model file in a version's folder.
bool is_model(const fs::path& folder) {
  return has_config(folder) || std::ranges::any_of(subfolders_of(folder), [](const fs::path& version) {
           std::error_code error;
           const auto is_model_file = [](const fs::directory_entry& entry) {
             return entry.path().stem() == "model";
           };
           return version_named(version.filename().string()) &&
                  std::ranges::any_of(fs::directory_iterator(version, error), is_model_file);
         });
}

fs::path folder_meant_by(const fs::path& path) {
  if (path.filename() != kConfigFile) return path;
  return path.has_parent_path() ? path.parent_path() : ".";
}

}  // namespace

bool holds_triton_models(const std::string& path) {
  return is_model(folder_meant_by(path)) || std::ranges::any_of(subfolders_of(path), is_model);
}

std::multimap<std::string, std::string> find_model_folders(std::span<const std::string> paths) {
  std::multimap<std::string, std::string> folders;
  std::set<fs::path> seen;
  for (const std::string& given : paths) {
    const fs::path path = folder_meant_by(given);
    std::vector<fs::path> models{path};
    if (!is_model(path)) models = subfolders_of(path);
    for (const fs::path& folder : models) {
      const fs::path whole = (fs::absolute(folder) / "").lexically_normal().parent_path();
      if (seen.insert(whole).second) folders.emplace(whole.filename().string(), folder.string());
    }
  }
  return folders;
}

Result<ModelFolder> open_model_folder(const std::string& name, const std::string& path) {
  const auto read_file = [path](const std::string& file) {
    const std::size_t max_bytes = file == kConfigFile ? fixtures::kMaxYamlBytes : kMaxMessageBytes;
    return read_disk_file(fs::path(path) / file, max_bytes);
  };
  ModelFolder folder{name, path, {}, has_config(path), read_file};
  try {
    for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
      const auto version = version_named(entry.path().filename().string());
      if (!version || !entry.is_directory()) continue;
      std::set<std::string>& names = folder.versions[*version];
      for (const fs::directory_entry& file : fs::directory_iterator(entry))
        names.insert(file.path().filename().string());
    }
  } catch (const fs::filesystem_error& error) {
    return unavailable("{}", error.code().message());
  }
  return folder;
}

Result<ModelFolder> folder_of_files(const std::string& name, std::map<std::string, std::string> files) {
  ModelFolder folder{name, name};
  for (const auto& [path, contents] : files) {
    if (!backends::stays_within_folder(path))
      return invalid_argument("the file {} is not within the model's folder", cite(path));
    const fs::path parts(path);
    if (const auto version = version_named(parts.begin()->string()); version && parts.has_parent_path())
      folder.versions[*version].insert(std::next(parts.begin())->string());
  }
  folder.read_file = [files = std::move(files)](const std::string& path) -> Result<std::string> {
    if (files.contains(path)) return files.at(path);
    return not_found("no such file was sent");
  };
  return folder;
}

}  // namespace oipcheck::mocks
