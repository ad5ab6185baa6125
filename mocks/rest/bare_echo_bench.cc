// cpp-httplib returning each body as it came: what the mock's REST speed is measured against.
#include <httplib.h>

#include <iostream>

int main() try {
  constexpr std::size_t kThreads = 32;
  httplib::Server server;
  server.new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  server.set_tcp_nodelay(true).set_keep_alive_max_count(std::numeric_limits<std::int32_t>::max());
  server.Post("/", [](const httplib::Request& request, httplib::Response& response) {
    response.set_content(request.body, "application/json");
  });
  const int port = server.bind_to_any_port("127.0.0.1");
  std::cout << "ready rest=http://127.0.0.1:" << port << " grpc=none\n" << std::flush;
  return server.listen_after_bind() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
