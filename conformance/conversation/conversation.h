#pragma once

#include "conformance/conversation/engine_control.h"
#include "conformance/conversation/leftovers.h"

namespace oipcheck::conformance {

// One step of a conversation, and what came of it.
struct Turn {
  fixtures::Step step;
  Wire wire = Wire::kDirect;
  StepRecord record;

  // The step, with what each of its requests has seen, as a saved failure has it.
  fixtures::Step with_replies() const;
};

// All that one case, probe or plan sends goes through one of these. It can keep a record, from which a
// failure is saved, and at its end it closes what is still open on the server. Use it from one thread.
class Conversation {
 public:
  // The endpoint, and the engine if that is in this process, must outlive it.
  Conversation(transport::Endpoint& endpoint, transport::SendOptions manner, bool keeps_record,
               EngineControl* engine = nullptr)
      : endpoint_(endpoint), manner_(std::move(manner)), keeps_record_(keeps_record), engine_(engine) {}

  const transport::SendOptions& manner() const { return manner_; }

  // It sees each response to a part of a data set, and returns whether the next part is to be sent.
  using PartWatcher =
      std::function<bool(const fixtures::Exchange& whole, fixtures::RowRange, const StepRecord& part)>;
  void watch_parts(PartWatcher watcher) { part_watcher_ = std::move(watcher); }

  StepRecord run(const fixtures::Step& step) { return run(step, manner_); }
  StepRecord run(const fixtures::Step& step, transport::SendOptions manner);

  // Ends the sequences that are still open, and unregisters the regions.
  void end() { leftovers_.give_back(endpoint_, manner_.wire); }

  // It is empty unless a record is kept. The caller may note expectations in it.
  std::vector<Turn>& record() { return record_; }
  std::vector<fixtures::Step> steps_with_replies() const;

 private:
  StepRecord send(std::span<const fixtures::Exchange> exchanges, const transport::SendOptions& manner);
  StepRecord send_in_parts(const fixtures::Exchange& whole, const transport::SendOptions& manner);
  StepRecord stream(std::span<const fixtures::Exchange> exchanges, const transport::SendOptions& manner);
  // Returns the endpoint for one exchange, which lies among `wrappers` if it is not the plain one.
  transport::Endpoint& way_for(const fixtures::Exchange& exchange,
                               std::vector<std::unique_ptr<transport::Endpoint>>& wrappers);
  void note_leftovers(std::span<const fixtures::Exchange> exchanges, const StepRecord& record);

  transport::Endpoint& endpoint_;
  transport::SendOptions manner_;
  bool keeps_record_;
  EngineControl* engine_;
  PartWatcher part_watcher_;
  Leftovers leftovers_;
  std::vector<Turn> record_;
};

// Whether the expectation names the status or the class with which a server turns a request away.
bool expects_to_be_turned_away(const fixtures::ExpectedReply& expected);

}  // namespace oipcheck::conformance
