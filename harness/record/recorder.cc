#include "harness/record/recorder.h"

#include <filesystem>
#include <iostream>

#include "fixtures/format/files.h"
#include "harness/record/recorded_fixture.h"

namespace oipcheck::harness {
namespace {

constexpr auto kPause = std::chrono::milliseconds(20);
// A model's file is written anew each time, which may take at most this share of the time.
constexpr int kPauseForEachWriting = 10;
// JSON takes more room than the tensors in it, so this is well above the usual limit on those.
constexpr std::size_t kMaxWaitingBytes = kMaxMessageBytes;
constexpr std::size_t kBytesForEachTask = 1024;
constexpr const char* kTooFast = "the traffic came faster than it could be read";

// The first piece has the status and the headers, and the last says how the reply has ended.
void add_piece(const transport::RawAnswer& piece, transport::RawAnswer& whole) {
  if (!whole.has_more) {
    whole = piece;
    return;
  }
  whole.body += piece.body;
  whole.delivery = piece.delivery;
}

}  // namespace

class Recorder::TappedStream final : public transport::RequestStream {
 public:
  TappedStream(Recorder& recorder, std::shared_ptr<PassedStream> passed,
               std::shared_ptr<transport::RequestStream> inner)
      : recorder_(recorder), passed_(std::move(passed)), inner_(std::move(inner)) {}

  void write(std::string message) override {
    recorder_.post_for_stream(passed_, message.size(),
                              [passed = passed_, message] { passed->add_request(message); });
    inner_->write(std::move(message));
  }

 private:
  Recorder& recorder_;
  const std::shared_ptr<PassedStream> passed_;
  const std::shared_ptr<transport::RequestStream> inner_;
};

Recorder::Recorder(std::string folder, RecordingLimits limits)
    : folder_(std::move(folder)),
      limits_(limits),
      recording_(limits),
      thread_(std::bind_front(&Recorder::work_until_stopped, this)) {}

void Recorder::start_call(transport::Endpoint& server, transport::RawCall call,
                          transport::OnAnswer on_answer) {
  const std::optional<Action> action = action_of(call);
  const bool infers = action && is_inference(*action);
  if (!infers && action != Action::kModelMetadata) {
    post(
        0, [this, headers = call.headers, path = call.path] { recording_.note_credentials(headers, path); },
        [this] { recording_.add_gap(kTooFast); });
    server.start_call(std::move(call), std::move(on_answer));
    return;
  }
  const auto passed = std::make_shared<PassedCall>(
      PassedCall{{call.transport, call.method, call.path, call.headers, call.body}});
  const auto read = [this, passed, infers] {
    recording_.note_credentials(passed->call.headers, passed->call.path);
    if (infers) {
      recording_.add(inference_in(*passed, kMaxMessageBytes));
    } else {
      recording_.add(metadata_in(*passed));
    }
  };
  server.start_call(std::move(call),
                    [this, passed, read, on_answer = std::move(on_answer)](transport::RawAnswer answer) {
                      add_piece(answer, passed->answer);
                      if (answer.has_more) return on_answer(std::move(answer));
                      // This comes first, so that the steps of a sequence are read in their order.
                      post(passed->call.body.size() + passed->answer.body.size(), read,
                           [this] { recording_.add_gap(kTooFast); });
                      on_answer(std::move(answer));
                    });
}

std::shared_ptr<transport::RequestStream> Recorder::start_stream(transport::Endpoint& server,
                                                                 transport::RawCall call,
                                                                 transport::OnAnswer on_answer) {
  const auto passed = std::make_shared<PassedStream>(std::max(limits_.bytes, std::size_t{64} << 20));
  post_for_stream(passed, 0, [this, headers = call.headers] { recording_.note_credentials(headers); });
  auto tap = [this, passed, on_answer = std::move(on_answer)](transport::RawAnswer answer) {
    if (answer.is_end || answer.status != 0) {
      post_for_stream(passed, 0, [passed, is_ok = answer.status == 0] { passed->end(is_ok); });
    } else {
      post_for_stream(passed, answer.body.size(),
                      [passed, message = answer.body] { passed->add_message(message); });
    }
    on_answer(std::move(answer));
  };
  return std::make_shared<TappedStream>(*this, passed, server.start_stream(std::move(call), std::move(tap)));
}

void Recorder::post(std::size_t size_bytes, transport::Task work, transport::Task if_dropped) {
  const std::scoped_lock lock(mutex_);
  const bool has_room = waiting_bytes_ + size_bytes <= kMaxWaitingBytes;
  waiting_bytes_ += (has_room ? size_bytes : 0) + kBytesForEachTask;
  waiting_.push_back(has_room ? std::move(work) : std::move(if_dropped));
}

void Recorder::post_for_stream(const std::shared_ptr<PassedStream>& stream, std::size_t size_bytes,
                               transport::Task work) {
  const auto then_record = [this, stream](transport::Task first) {
    return [this, stream, first = std::move(first)] {
      first();
      for (Inference& inference : stream->take_finished()) recording_.add(std::move(inference));
    };
  };
  post(size_bytes, then_record(std::move(work)), then_record([this, stream] {
         stream->give_up(kTooFast);
         recording_.end_sequences();
       }));
}

void Recorder::do_waiting_work() {
  std::unique_lock lock(mutex_);
  std::vector<transport::Task> tasks = std::exchange(waiting_, {});
  const std::size_t size_bytes = waiting_bytes_;
  lock.unlock();
  for (transport::Task& task : tasks) std::exchange(task, {})();
  lock.lock();
  waiting_bytes_ -= size_bytes;
}

void Recorder::work_until_stopped(const std::stop_token& stop) {
  using Stopwatch = std::chrono::steady_clock;
  Stopwatch::time_point next_writing = Stopwatch::now();
  while (!stop.stop_requested()) {
    // Waking this thread for each call would cost the client time.
    std::this_thread::sleep_for(kPause);
    do_waiting_work();
    const Stopwatch::time_point start = Stopwatch::now();
    if (start < next_writing || !first_error_.ok()) continue;
    first_error_ = write_changed_files();
    if (!first_error_.ok()) std::cerr << "oipcheck: " << printable(first_error_.message()) << '\n';
    next_writing = Stopwatch::now() + kPauseForEachWriting * (Stopwatch::now() - start);
  }
}

Status Recorder::write_changed_files() {
  for (const std::string& name : recording_.take_changed()) {
    const RecordedModel& model = recording_.models().at(name);
    if (!has_ever_answered(model)) continue;
    const fixtures::WrittenFixture fixture = recorded_fixture(name, model);
    for (const auto& [file, contents] : fixture.files) {
      if (written_files_.insert(file).second) OIP_TRY(replace_file(folder_ + "/" + file, contents));
    }
    const std::string file = fixtures::file_name_part(name) + ".yaml";
    written_files_.insert(file);
    OIP_TRY(replace_file(folder_ + "/" + file, fixture.text));
  }
  return {};
}

Status Recorder::finish() {
  thread_.request_stop();
  thread_.join();
  OIP_TRY(first_error_);
  do_waiting_work();
  recording_.end_sequences();
  if (recording_.drop_late_credentials()) {
    for (const std::string& file : std::exchange(written_files_, {}))
      std::filesystem::remove(folder_ + "/" + file);
  }
  return write_changed_files();
}

}  // namespace oipcheck::harness
