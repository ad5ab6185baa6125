#pragma once

// The shim is the library libtritonserver.so, which passes a backend's calls on to the host.
namespace oipcheck::backends {

// The host fills in the shim's variable `oipcheck_shim_hooks` before it loads a backend.
struct ShimHooks {
  void* (*find)(const char* name);    // Returns null for a function that the host lacks.
  void* (*refuse)(const char* name);  // Returns an error.
};

}  // namespace oipcheck::backends
