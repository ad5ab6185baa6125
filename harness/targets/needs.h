#pragma once

#include <set>

#include <optional>
#include <string>

#include "conformance/probes/model_under_test.h"
#include "fixtures/format/case.h"

// What a case asks of a target.
namespace oipcheck::harness {

// The first thing in the case that only the embedded mock can do.
std::optional<std::string> mock_control_needed(const fixtures::Case& scenario);

// Those that a server without them would ignore, or speak in another dialect.
std::set<std::string_view> extensions_needed(const fixtures::Case& scenario);

// Those that the case's requests name, and the steps of those that are ensembles.
std::vector<const backends::ModelSpec*> models_asked_by(const fixtures::Case& scenario);

// The models that run a backend library: oracles, and on the embedded mock the others too.
std::vector<const backends::ModelSpec*> libraries_of(const fixtures::Case& scenario, bool embedded);

// One more than the highest GPU that the case names.
int gpus_needed(const fixtures::Case& scenario);

// What a request would change on a server, beyond running a model.
enum class ServerChange : std::uint8_t { kNone, kModels, kSharedMemory };
ServerChange change_made_by(const Request& request);

// The flag that a raw step of the case needs on another server, if it has not been given.
std::optional<std::string_view> permission_missing(const fixtures::Case& scenario,
                                                   conformance::Permissions permissions);

// Whether the expectation names any error in particular, as a test of an absent model must.
bool expects_a_certain_error(const fixtures::ExpectedReply& expected);

// Whether the case can share a server with others at the same time: it holds no slot or region, does not
// count on which requests meet, and changes no state that is known of.
bool is_independent(const fixtures::Case& scenario);

}  // namespace oipcheck::harness
