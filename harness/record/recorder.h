#pragma once

// The recorder passes every call on to a server as it is, and keeps a copy of each inference. A thread of its
// own reads the copies and writes the files, so that no client waits for that.

#include <mutex>
#include <thread>

#include "harness/record/passed_stream.h"
#include "harness/record/recording.h"
#include "transport/endpoint/endpoint.h"

namespace oipcheck::harness {

// It is thread-safe. It must outlive the endpoint's calls.
class Recorder {
 public:
  Recorder(std::string folder, RecordingLimits limits);

  void start_call(transport::Endpoint& server, transport::RawCall call, transport::OnAnswer on_answer);
  std::shared_ptr<transport::RequestStream> start_stream(transport::Endpoint& server, transport::RawCall call,
                                                         transport::OnAnswer on_answer);

  // Writes what is left, once no call is under way. Returns the first error that any writing has had.
  Status finish();
  // Call it after finish().
  const Recording& recording() const { return recording_; }

 private:
  class TappedStream;

  // Leaves work for the recorder's thread. If too much is waiting, `if_dropped` takes its place.
  void post(std::size_t size_bytes, transport::Task work, transport::Task if_dropped);
  void post_for_stream(const std::shared_ptr<PassedStream>& stream, std::size_t size_bytes,
                       transport::Task work);
  void work_until_stopped(const std::stop_token& stop);
  void do_waiting_work();
  Status write_changed_files();

  const std::string folder_;
  const RecordingLimits limits_;

  std::mutex mutex_;
  std::vector<transport::Task> waiting_;
  std::size_t waiting_bytes_ = 0;

  // Only the recorder's thread uses these.
  Recording recording_;
  std::set<std::string> written_files_;
  Status first_error_;

  std::jthread thread_;
};

}  // namespace oipcheck::harness
