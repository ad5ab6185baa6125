// The built-in backend `seeded_text` stands in for a language model. It streams words that its prompt and its
// seed decide.
#pragma once

#include "backends/models/request_model.h"

namespace oipcheck::backends {

inline constexpr std::string_view kSeededTextBackend = "seeded_text";
// If this option is false, all the text comes in one response.
inline constexpr const char* kStreamOption = "stream";

// Declares the model's tensors.
Status complete_seeded_text(ModelSpec& spec);

std::unique_ptr<Model> make_seeded_text_model(const ModelSpec& spec, const ModelResources& resources);

}  // namespace oipcheck::backends
