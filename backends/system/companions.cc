#include "backends/system/companions.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

namespace oipcheck {

std::string companion_path(std::string_view name) {
  Dl_info symbol{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&companion_path), &symbol, reinterpret_cast<void**>(&object),
          RTLD_DL_LINKMAP);
  // The program itself has no name there.
  const char* const own = object == nullptr || *object->l_name == '\0' ? "/proc/self/exe" : object->l_name;
  std::error_code error;
  const std::filesystem::path prefix = std::filesystem::canonical(own, error).parent_path().parent_path();
  return std::filesystem::weakly_canonical(prefix / "libexec/oipcheck" / name, error);
}

}  // namespace oipcheck
