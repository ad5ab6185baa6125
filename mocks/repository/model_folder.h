#pragma once

#include <map>

#include "fixtures/format/files.h"

namespace oipcheck::mocks {

inline constexpr const char* kConfigFile = "config.pbtxt";

// One model of a Triton repository, on disk or sent by a client.
struct ModelFolder {
  std::string name;
  std::string path;                                        // As messages show it.
  std::map<std::int64_t, std::set<std::string>> versions;  // With the names in each one's folder.
  bool has_config = false;
  std::function<Result<std::string>(const std::string& path)> read_file;
};

// Whether a path is a repository, one model's folder, or its config.pbtxt.
bool holds_triton_models(const std::string& path);

// For each model in these paths, its folders: one, unless the name is used twice.
std::multimap<std::string, std::string> find_model_folders(std::span<const std::string> paths);

Result<ModelFolder> open_model_folder(const std::string& name, const std::string& path);

// Nothing is written to disk.
Result<ModelFolder> folder_of_files(const std::string& name, std::map<std::string, std::string> files);

}  // namespace oipcheck::mocks
