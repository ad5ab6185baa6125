#pragma once

#include <string>
#include <vector>

// Stands in for libcudart and the kernel, so that the CUDA device's own code runs with no GPU. It has two
// GPUs, runs work only when it is waited for, and fails the current test on what CUDA's manual forbids.
// It shows nothing about speed, or about what a driver really does.
namespace oipcheck::backends::fake_cuda {

// Forgets the calls so far. The call numbered `failing_call`, counted from one, will fail.
void restart(std::size_t failing_call = 0);

std::vector<std::string> calls();

// Blocks, streams and events.
std::size_t live_handles();

}  // namespace oipcheck::backends::fake_cuda
