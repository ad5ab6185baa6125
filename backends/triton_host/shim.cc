// This is libtritonserver.so, which backends link to. It has no logic: as a backend is loaded, each function
// resolves to the host's own, or else to one that reports its name as unsupported.
#include "backends/triton_host/shim.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

oipcheck::backends::ShimHooks oipcheck_shim_hooks;

#define OIP_EXPORT(name)                                                                                 \
  static void* refuse_##name() { return oipcheck_shim_hooks.refuse(#name); }                             \
  static void* resolve_##name() __asm__("resolve_" #name);                                               \
  static void* resolve_##name() {                                                                        \
    void* const found = oipcheck_shim_hooks.find == nullptr ? nullptr : oipcheck_shim_hooks.find(#name); \
    return found != nullptr ? found : reinterpret_cast<void*>(&refuse_##name);                           \
  }                                                                                                      \
  void* name() __attribute__((ifunc("resolve_" #name)));
#include "backends/triton_host/exported_names.inc"
}
// NOLINTEND(readability-identifier-naming)
