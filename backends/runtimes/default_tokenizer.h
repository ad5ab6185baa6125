#pragma once

#include <map>
#include <string_view>

// The default tokenizer is a small SentencePiece model that is built into the program.
namespace oipcheck::backends {

// The map's one entry is default_tokenizer.model, which make_models.py trains.
const std::map<std::string_view, std::string_view>& default_tokenizer_files();

}  // namespace oipcheck::backends
