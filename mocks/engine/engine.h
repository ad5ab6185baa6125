#pragma once

// The engine is the inference server behind every wire form. It checks each request and hands it to the
// scheduler of its model. An EngineSlot usually owns it. It is thread-safe.

#include <future>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <shared_mutex>
#include <vector>

#include "backends/memory/block_pool.h"
#include "backends/models/model.h"
#include "backends/models/model_server.h"
#include "backends/models/model_spec.h"
#include "mocks/engine/engine_hooks.h"
#include "mocks/engine/engine_limits.h"
#include "mocks/engine/job.h"
#include "mocks/engine/statistics.h"

namespace oipcheck::mocks {

class Scheduler;

// The clock and the devices must outlive the engine.
struct EngineOptions {
  std::vector<backends::ModelSpec> models;  // They are valid, and a model's versions ascend.
  Clock& clock;
  backends::Device& device;
  backends::Device& input_device = device;  // See ModelResources.
  backends::Device& output_device = device;
  std::size_t pinned_pool_bytes = backends::kDefaultPinnedPoolBytes;
  EngineHooks hooks;
  EngineLimits limits;
  // If set, it gives the versions of a model that another one calls, and that has never been loaded.
  std::function<Result<std::vector<backends::ModelSpec>>(const std::string& name)> find_called_model;
  // It loads or unloads what a model asks for, and may use the engine for that.
  std::function<Status(const backends::ModelChange&)> change_model;
  const backends::AddedStubs* added_stubs = nullptr;
};

class Engine final : private backends::ModelServer {
 public:
  explicit Engine(EngineOptions options);
  // Every request has had its answer when this returns.
  ~Engine() override;

  // Replaces all versions of a model; with none, it is gone. Returns when the old ones have answered their
  // requests.
  Status replace_model(const std::string& name, std::vector<backends::ModelSpec> versions);
  // For a model that is about to go, and whose answers are not worth a wait.
  void skip_delays_of(const std::string& name);
  // Returns the error of the first model in the options that did not load.
  const Status& start_status() const { return start_status_; }
  // Forgets the open sequences, the stubs' states, the cached responses and the statistics.
  void reset_models();
  void clear_caches();

  // No version means the highest.
  Result<ModelMetadata> model_metadata(std::string_view name, std::string_view version) const;
  Result<backends::ModelSpec> model_spec(std::string_view name) const;
  Result<std::string> model_config(std::string_view name, std::string_view version) const;
  Result<bool> is_decoupled(std::string_view name, std::string_view version) const;
  // No name, or no version, means all.
  Result<std::vector<VersionStatistics>> statistics(std::string_view name, std::string_view version) const;

  // Returns those of all models, and the models' own, in Prometheus's text format.
  Result<std::string> metrics_text() const;

  // Does not wait for the model. `done` may be called before this returns. A decoupled model needs `more`,
  // and may give `done` a response with no outputs. If `cancellation` asks for a stop while the request
  // waits, it fails and never runs. Once it runs, the model decides.
  void infer(InferRequest request, InferCallback done, StreamCallback more = {},
             std::stop_token cancellation = {}, std::shared_ptr<backends::Caller> client = {});

  // Between these two, requests are checked and queued but none runs. release() then starts one model
  // after another, so that batches run in the same order every time, and returns when all are answered.
  void hold();
  void release();

  // Refuses clients from now on, and runs what they have sent without waiting for fuller batches.
  void drain();
  bool is_idle() const;

  // Returns nothing if the sequence is not open, and no tensors if no step of it has succeeded.
  Result<std::optional<std::vector<Tensor>>> sequence_state(std::string_view model,
                                                            const Parameter& sequence_id);

 private:
  using Versions = std::vector<std::shared_ptr<Scheduler>>;

  Result<std::shared_ptr<const backends::ModelSpec>> find_spec(const std::string& model,
                                                               const std::string& version) override;
  void call(backends::ModelCall call) override;
  void change(backends::ModelChange change, std::function<void(Status)> done) override;
  backends::Metrics& metrics() override { return metrics_; }
  void report(backends::Breach breach) override;

  Result<std::shared_ptr<Scheduler>> make_scheduler(backends::ModelSpec spec);
  Result<Versions> make_schedulers(std::vector<backends::ModelSpec> versions);
  // The caller holds the lock.
  Result<Scheduler*> find(std::string_view name, std::string_view version) const;
  // The action runs without the lock, since it may wait for a model that loads another.
  void for_each_scheduler(const std::function<void(Scheduler&)>& action) const;
  // `caller` has only what admit() leaves out. If there is an answer at once, it goes to the callback there.
  void submit(InferRequest request, Job caller);
  Result<std::optional<InferResponse>> enqueue(InferRequest request, Job& job);

  Clock& clock_;
  EngineHooks hooks_;
  EngineLimits limits_;
  decltype(EngineOptions::find_called_model) find_called_model_;
  decltype(EngineOptions::change_model) change_model_;
  Status start_status_;
  backends::Metrics metrics_;
  std::unique_ptr<Clock::Activity> hold_;
  std::atomic<bool> refuses_clients_ = false;
  backends::PinnedPool pool_;
  backends::ModelResources resources_;

  std::mutex breaches_mutex_;
  std::set<backends::Breach> breaches_;

  std::mutex changes_mutex_;
  std::list<std::future<void>> changes_;
  std::atomic<bool> is_stopping_ = false;

  mutable std::shared_mutex mutex_;
  std::map<std::string, Versions, std::less<>> models_;
};

}  // namespace oipcheck::mocks
