#include "mocks/service/service.h"

#include "backends/codecs/rest_metadata.h"

namespace oipcheck {

void Service::infer(InferRequest request, Wire wire, InferCallback done) const {
  if (!habits.empty()) {
    done = [this, arrived = request, wire, done = std::move(done)](Result<InferResponse> response) {
      apply(&Habit::response, response, arrived, wire);
      done(std::move(response));
    };
  }
  for (const Habit& habit : habits) {
    if (const Status status = habit.request ? habit.request(request, wire) : Status(); !status.ok()) {
      done(status);
      return;
    }
  }
  engine.infer(std::move(request), std::move(done));
}

RestAnswer rest_error(int status, std::string_view message) { return {status, {encode_rest_error(message)}}; }

}  // namespace oipcheck
