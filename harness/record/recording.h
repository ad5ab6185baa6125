#pragma once

// A recording decides which of the inferences that have passed become cases. It keeps a sequence together,
// drops repeats and credentials, and stays within its limits. It touches no file and no socket.

#include <set>
#include <unordered_map>

#include "harness/record/passed_call.h"
#include "harness/reports/secrets.h"

namespace oipcheck::harness {

struct RecordingLimits {
  std::size_t cases = 0;
  std::size_t bytes = 0;  // This counts the tensors of requests and responses.
};

struct RecordedStep {
  Inference inference;
  std::string history;  // This is a digest of the request, and of those before it in its sequence.
  // When the request came again, these outputs had other last bits, and these other values.
  std::set<std::string> noisy_outputs;
  std::set<std::string> varying_outputs;
  bool varies_wholly = false;  // Even the outcome or the number of responses was another.
};

// Returns a digest of the earlier one and of the request. It leaves out the ids of the request and of its
// sequence, since a repeat has others.
std::string history_after(const std::string& earlier, const Inference& inference);

// Returns the output's name and the joined text, if the responses are several and have nothing but that.
std::optional<std::pair<std::string, std::string>> streamed_text_of(const Inference& inference);

// This is one request, or the steps of one sequence.
using RecordedCase = std::vector<RecordedStep>;

struct RecordedModel {
  std::vector<RecordedCase> cases;
  std::optional<ModelMetadata> metadata;  // If a client has asked for it.
  std::size_t text_bytes = 0;             // Its file is no longer than this.
};

class Recording {
 public:
  explicit Recording(RecordingLimits limits) : limits_(limits) {}

  // The credentials among these are kept out of all that is added afterwards.
  void note_credentials(Headers headers, std::string_view path = "");
  void add(Inference inference);
  void add(ModelMetadata metadata);
  // Counts a request that could not even be looked at.
  void add_gap(const std::string& why);
  // Each sequence that is under way becomes a case as far as it has come, and takes no more steps.
  void end_sequences();
  // Drops the cases whose data was seen to be a credential only later. Returns whether there was one. Nothing
  // may be added afterwards.
  bool drop_late_credentials();

  const std::map<std::string, RecordedModel>& models() const { return models_; }
  // Returns the names of the models that have changed since the last call.
  std::set<std::string> take_changed() { return std::exchange(changed_, {}); }

  std::size_t repeat_count() const { return repeat_count_; }
  // This counts the requests that were not recorded, by their reason.
  const std::map<std::string, std::size_t>& left_out() const { return left_out_; }

 private:
  using SequenceKey = std::pair<std::string, Parameter>;

  std::string obstacle_to(const Inference& inference);
  bool holds_a_credential(const Inference& inference) const;
  void add_to_sequence(const SequenceKey& key, Inference inference);
  void end_sequence(const SequenceKey& key);
  void add_case(RecordedCase steps);

  const RecordingLimits limits_;
  Secrets secrets_;
  std::size_t secret_bytes_ = 0;
  std::set<std::string> known_credentials_;
  std::map<std::string, RecordedModel> models_;
  std::set<std::string> changed_;
  std::unordered_map<std::string, std::size_t>
      by_history_;  // This gives a case's place among those of its model.
  std::map<SequenceKey, RecordedCase> sequences_;
  std::size_t sequence_bytes_ = 0;
  std::size_t case_count_ = 0;
  std::size_t bytes_ = 0;
  std::size_t repeat_count_ = 0;
  std::map<std::string, std::size_t> left_out_;
};

}  // namespace oipcheck::harness
