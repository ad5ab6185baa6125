#include "mocks/routes/metrics_route.h"

namespace oipcheck::mocks {

bool asks_for_metrics(const transport::RawCall& call) {
  const std::string_view path = std::string_view(call.path).substr(0, call.path.find('?'));
  return path == "/metrics" || path == "/metrics/";
}

transport::RawAnswer answer_with_metrics(const Service& service, const transport::RawCall& call) {
  if (call.method != "GET" && call.method != "HEAD") {
    transport::RawAnswer refusal = transport::http_error(405, "/metrics takes GET");
    refusal.headers.emplace_back("Allow", "GET");
    return refusal;
  }
  Result<std::string> text = service.engine.call(&Engine::metrics_text);
  if (!text.ok()) return transport::http_error(503, text.status().message());
  return {200, *std::move(text), {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}};
}

void MetricsOnly::start_call(transport::RawCall call, transport::OnAnswer on_answer) {
  if (asks_for_metrics(call)) {
    EndpointWrapper::start_call(std::move(call), std::move(on_answer));
  } else {
    on_answer(transport::http_error(404, "this port serves only /metrics"));
  }
}

}  // namespace oipcheck::mocks
