#include <oipcheck/mock_server.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

// Runs its arguments with the mock's URL after them. The tokenizer models need the library to find its
// helper.
int main(int argc, char** argv) {
  const oipcheck::MockServer server;
  std::vector<std::string> words(argv + 1, argv + argc);
  words.push_back(server.rest_url());
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  pid_t child = 0;
  int status = 1;
  if (posix_spawn(&child, arguments[0], nullptr, nullptr, arguments.data(), environ) == 0)
    waitpid(child, &status, 0);
  return status == 0 && server.request_count("preprocessing") > 0 ? 0 : 1;
}
