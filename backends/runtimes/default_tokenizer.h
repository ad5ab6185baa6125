#pragma once

#include <map>
#include <string_view>

namespace oipcheck::backends {

// Its one entry is default_tokenizer.model, which make_models.py trains.
const std::map<std::string_view, std::string_view>& default_tokenizer_files();

}  // namespace oipcheck::backends
