#include <oipcheck/mock_server.h>

#include <cstdlib>

// The tokenizer models need the library to find its helper.
int main(int argc, char** argv) {
  const oipcheck::MockServer server;
  const std::string command =
      "'" + std::string(argv[argc - 1]) + "' run --filter 'models/tokenizer/*' --rest " + server.rest_url();
  return std::system(command.c_str()) == 0 && server.request_count("preprocessing") > 0 ? 0 : 1;
}
