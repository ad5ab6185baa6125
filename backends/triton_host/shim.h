#pragma once

namespace oipcheck::backends {

// The host fills in the shim's variable `oipcheck_shim_hooks` before it loads a backend.
struct ShimHooks {
  void* (*find)(const char* name);    // Null for a function that the host lacks.
  void* (*refuse)(const char* name);  // Returns an error.
};

}  // namespace oipcheck::backends
