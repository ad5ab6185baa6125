# The example for a GPU, and variants of it.

# cuda_backend(NAME SOURCE [PROPERTY VALUE...]): with line numbers, with PTX, and on a dynamic runtime.
function(cuda_backend name source)
  triton_backend(${name} ${source})
  target_compile_options(triton_${name} PRIVATE -g)
  set_target_properties(triton_${name} PROPERTIES CUDA_STANDARD 17 CUDA_ARCHITECTURES 75-virtual
    CUDA_RUNTIME_LIBRARY Shared EXPORT_COMPILE_COMMANDS OFF ${ARGN})
endfunction()

# cuda_variant(NAME RIGHT WRONG): the example with that text replaced.
function(cuda_variant name right wrong)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}/cuda_backend.cu)
  write_variant(${CMAKE_CURRENT_SOURCE_DIR}/cuda_backend.cu ${source} "${right}" "${wrong}")
  cuda_backend(${name} ${source})
endfunction()

cuda_backend(cuda cuda_backend.cu)
add_test(NAME backends/cuda.yaml
  COMMAND oipcheck run ${CMAKE_CURRENT_SOURCE_DIR}/cuda.yaml --library $<TARGET_FILE:triton_cuda> --wire direct)

set(wait "cudaStreamSynchronize(own.stream)")
set(download "return check(cudaMemcpyAsync(buffer, own.scratch, size, cudaMemcpyDefault, own.stream));")
set(launch "auto* const values")
set(body "if (i < count) values[i] *= 2;")

# A name that has a rule's after "cuda_faulty." must trip it.
cuda_variant(cuda_faulty.cuda-finished "${wait}" cudaSuccess)
cuda_variant(cuda_faulty.cuda-finished.release "${launch}"
  "TRITONBACKEND_RequestRelease(request, TRITONSERVER_REQUEST_RELEASE_ALL); ${launch}")
cuda_variant(cuda_faulty.cuda-finished.state "${launch}"
  "TRITONBACKEND_State* state; void* next; TRITONSERVER_MemoryType type; int64_t gpu; TRITONBACKEND_StateNew(&state, request, \"AFTER\", TRITONSERVER_TYPE_INT32, shape, rank); TRITONBACKEND_StateBuffer(state, &next, size, &type, &gpu); cudaMemcpyAsync(next, own.scratch, size, cudaMemcpyDefault, own.stream); TRITONSERVER_ErrorDelete(TRITONBACKEND_StateUpdate(state)); ${launch}")
cuda_variant(cuda_faulty.cuda-finished.own-buffer "${download}"
  "static char staged[4096]; cudaMemcpyAsync(staged, own.scratch, size, cudaMemcpyDefault, own.stream); memcpy(buffer, staged, size); return nullptr;")
cuda_variant(cuda_faulty.stream-order "${download}"
  "cudaMemcpyAsync(buffer, own.scratch, size, cudaMemcpyDefault, nullptr); ${wait}; return check(cudaStreamSynchronize(nullptr));")
cuda_variant(cuda_faulty.cuda-calls "kThreads = 128" "kThreads = 2048")
cuda_variant(cuda_faulty.output-written "${download}"
  "void* fresh; cudaMalloc(&fresh, size); cudaMemcpy(buffer, fresh, size, cudaMemcpyDefault); return check(cudaFree(fresh));")
cuda_variant(cuda_faulty.host-access "${download}" "memcpy(buffer, own.scratch, size); return nullptr;")
cuda_variant(cuda_faulty.cuda-bounds "i < count" "i <= count")
cuda_variant(cuda_faulty.cuda-bounds.misaligned "uint32_t*>(own.scratch)" "uint32_t*>(own.scratch + 1)")
cuda_variant(cuda_faulty.freed-in-use "${launch}" "${wait}; cudaFree(own.scratch); ${launch}")
cuda_variant(cuda_faulty.waits-before-free "${launch}"
  "void* spare; cudaMalloc(&spare, 4); cudaMemsetAsync(spare, 0, 4, own.stream); cudaFree(spare); ${launch}")
cuda_variant(cuda_faulty.current-gpu "cudaSetDevice(own.gpu)" cudaSuccess)
cuda_variant(cuda_faulty.cuda-freed "cudaFree(own->scratch)" cudaSuccess)
cuda_variant(cuda_faulty.cuda-freed.stream "cudaStreamDestroy(own->stream)" "own->gpu == 0 ? cudaSuccess : cudaStreamDestroy(own->stream)")
cuda_variant(cuda_faulty.memory-routes "to += size;" "if (type != TRITONSERVER_MEMORY_GPU) to += size;")

# A static object frees this block when the library ends, so it is no leak.
cuda_variant(cuda_singleton "${launch}"
  "static std::unique_ptr<void, decltype(&cudaFree)> table([] { void* block; cudaMalloc(&block, 4); return block; }(), cudaFree); ${launch}")

# Each of these needs a real GPU.
cuda_variant(needs_a_gpu.barrier "${body}" "__syncthreads(); ${body}")
cuda_variant(needs_a_gpu.unknown-call "${launch}" "cudaGraph_t graph; cudaGraphCreate(&graph, 0); ${launch}")
cuda_backend(needs_a_gpu.no-ptx cuda_backend.cu CUDA_ARCHITECTURES 80-real)
cuda_backend(needs_a_gpu.static-runtime cuda_backend.cu CUDA_RUNTIME_LIBRARY Static)
