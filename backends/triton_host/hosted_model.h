#pragma once

#include "backends/models/model.h"
#include "backends/runtimes/library_file.h"

// A hosted model is one that a Triton backend's library runs, with oipcheck in Triton's place.
namespace oipcheck::backends {

// This is the LibraryHost for RuntimeOptions. The library is loaded when the model starts. Call it only
// through library_file(), which checks that the user has allowed that.
std::unique_ptr<Model> make_hosted_model(const LibrarySource& source, ModelResources resources);

// Returns the model with its GPU instances on this GPU. Returns nothing if it has none, or if its
// configuration chooses their GPUs.
std::optional<ModelSpec> moved_to_gpu(ModelSpec spec, int gpu);

}  // namespace oipcheck::backends
