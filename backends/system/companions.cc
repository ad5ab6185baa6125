#include "backends/system/companions.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

namespace oipcheck {

std::string installation_prefix() {
  Dl_info symbol{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&installation_prefix), &symbol, reinterpret_cast<void**>(&object),
          RTLD_DL_LINKMAP);
  // The program itself has no name there.
  const char* const own = object == nullptr || *object->l_name == '\0' ? "/proc/self/exe" : object->l_name;
  std::error_code error;
  return std::filesystem::canonical(own, error).parent_path().parent_path();
}

std::string companion_path(std::string_view name) {
  std::error_code error;
  return std::filesystem::weakly_canonical(
      std::filesystem::path(installation_prefix()) / "libexec/oipcheck" / name, error);
}

}  // namespace oipcheck
