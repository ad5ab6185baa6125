#include "backends/codecs/json_writer.h"
#include "backends/triton_host/hosted_model.h"
#include "fixtures/format/loader.h"
#include "harness/backends/backend_probes.h"
#include "harness/cli/check_run.h"
#include "harness/cli/model_choice.h"
#include "harness/cli/shared_steps.h"

namespace oipcheck::harness {
namespace {

// Returns a case with only the library's model, declared as a fixture in the current folder would declare it.
fixtures::Case model_holder(const ConformOptions& options, fixtures::Diagnostics& diagnostics) {
  JsonWriter json;
  json.begin_object().key("models").begin_array().begin_object().key("library").string(*options.library);
  if (options.config.empty()) {
    json.key("name").string("model");
  } else {
    json.key("config").string(options.config);
  }
  const FileBytes text = FileBytes::of(json.end_object().end_array().end_object().take());
  const fixtures::FixtureFile file{"--library", "", [text](const std::string& path, std::size_t limit) {
                                     return path == "--library" ? text : map_file(path, limit);
                                   }};
  fixtures::Suite suite = fixtures::load_fixtures(
      {&file, 1}, {.allow_libraries = true, .library_host = backends::make_hosted_model});
  for (fixtures::Diagnostic fault : suite.diagnostics) {
    if (fault.file == file.path)
      fault = {options.config.empty() ? file.path : options.config, {}, fault.message};
    diagnostics.insert(std::move(fault));
  }
  fixtures::Case holder{.file = file.path};
  for (fixtures::DeclaredModel& model : suite.models) {
    // Whoever deploys it may switch that on.
    if (model.spec.batched() && !model.spec.batching)
      model.spec.batching = backends::BatchPolicy{model.spec.max_batch_size};
    holder.models.push_back(std::move(model.spec));
  }
  check_models_can_run({&holder, 1}, true, diagnostics);
  return holder;
}

}  // namespace

int conform_library(const ConformOptions& options) {
  CheckRun run(options);
  run.add_inputs({*options.library, options.config});
  fixtures::Case holder;
  std::vector<InferRequest> samples;
  const auto load = [&] {
    fixtures::Suite suite = options.sample ? run.load_sample(*options.sample) : fixtures::Suite();
    samples = valid_requests(suite.cases);
    if (options.sample && samples.empty() && suite.diagnostics.empty())
      suite.diagnostics.insert({*options.sample, {}, "no 'infer' step with inputs is to succeed"});
    holder = model_holder(options, suite.diagnostics);
    return suite.diagnostics;
  };
  if (!run.start(kMaxMessageBytes, load)) return kExitBadInput;
  run.add_rerun_flags({"--library", *options.library});
  if (!options.config.empty()) run.add_rerun_flags({"--config", options.config});
  run.add_rerun_flags(model_flags(options));
  const auto target = open_embedded_target(options, run.access().remote.timeout);
  if (!target.ok()) return run.give_up(target.status());
  run.ask_for_server(**target);
  return run.finish(backend_probe_tasks(holder, samples, **target, run.settings()),
                    [](Wire /*wire*/) { return true; });
}

}  // namespace oipcheck::harness
