#pragma once

// A model folder is one model of a Triton repository, which is on disk or has been sent by a client.

#include <map>

#include "fixtures/format/files.h"

namespace oipcheck::mocks {

inline constexpr const char* kConfigFile = "config.pbtxt";

struct ModelFolder {
  std::string name;
  std::string path;                                        // This is the path as messages show it.
  std::map<std::int64_t, std::set<std::string>> versions;  // Each has the names in its folder.
  bool has_config = false;
  std::function<Result<std::string>(const std::string& path)> read_file;
};

// Whether a path is a repository, one model's folder, or its config.pbtxt.
bool holds_triton_models(const std::string& path);

// Returns the folder of each model in these paths. A name that is used twice has several.
std::multimap<std::string, std::string> find_model_folders(std::span<const std::string> paths);

Result<ModelFolder> open_model_folder(const std::string& name, const std::string& path);

// Nothing is written to disk.
Result<ModelFolder> folder_of_files(const std::string& name, std::map<std::string, std::string> files);

}  // namespace oipcheck::mocks
