# As any backend is built: with none of our flags, and no path to the library that it links to.
function(triton_backend name source)
  add_library(triton_${name} MODULE ${source})
  target_compile_features(triton_${name} PRIVATE cxx_std_20)
  target_compile_options(triton_${name} PRIVATE -O0)
  target_include_directories(triton_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(triton_${name} PRIVATE oipcheck_shim)
  set_target_properties(triton_${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/triton_backends SKIP_BUILD_RPATH ON)
  add_dependencies(triton_backends triton_${name})
endfunction()

add_custom_target(triton_backends)
foreach(name example tour caller)
  triton_backend(${name} ${name}_backend.cc)
  add_test(NAME backends/${name}.yaml
    COMMAND oipcheck run ${CMAKE_CURRENT_SOURCE_DIR}/${name}.yaml --library $<TARGET_FILE:triton_${name}>)
endforeach()

# faulty(NAME RIGHT WRONG): the example with that text replaced. A name that starts with a rule's must trip it.
function(faulty name right wrong)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
  write_variant(${CMAKE_CURRENT_SOURCE_DIR}/example_backend.cc ${source} "${right}" "${wrong}")
  triton_backend(faulty.${name} ${source})
  set_target_properties(triton_faulty.${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

set(send "TRITONBACKEND_ResponseSend(response, TRITONSERVER_RESPONSE_COMPLETE_FINAL, error)")
set(release "TRITONBACKEND_RequestRelease(request, TRITONSERVER_REQUEST_RELEASE_ALL)")
set(compute "error = compute(request, response);")
set(each "answer(requests[turn]);")
set(elements "i < input.size / 4")
set(factor "const uint32_t factor")

faulty(lifecycle.version "major != 1" "major != 2")
faulty(lifecycle.no-execute "ModelInstanceExecute(" "Execute(")
faulty(lifecycle.symbol "namespace {" "extern \"C\" void TRITONBACKEND_Future(); auto* future = TRITONBACKEND_Future; namespace {")
faulty(no-crash "${compute}" "__builtin_abort();")
faulty(no-hang "${compute}" "for (bool cancelled;;) TRITONBACKEND_RequestIsCancelled(request, &cancelled);")
faulty(answered "${send}" "TRITONBACKEND_ResponseDelete(response)")
faulty(answered.kept "${each}" ";")
faulty(answered-once "${send}" "(${send}, ${send})")
faulty(released "${release}" nullptr)
faulty(released-once "${release}" "(${release}, ${release})")
faulty(released-once.by-error "${each}"
  "{ ${each} return TRITONSERVER_ErrorNew(TRITONSERVER_ERROR_INTERNAL, \"late\"); }")
faulty(live-handles "${each}" "{ ${each} const char* id; TRITONSERVER_ErrorDelete(TRITONBACKEND_RequestId(requests[turn], &id)); }")
faulty(output-config.name "&output, name," "&output, \"TRIPLED\",")
faulty(output-config.datatype "TYPE_INT32" "TYPE_UINT32")
faulty(output-config.shape " input.rank));" " input.rank - 1));")
faulty(output-size "&buffer, input.size," "&buffer, input.size + 4,")
faulty(output-written "${elements}" false)
faulty(output-written.one-byte "${factor}"
  "std::memset(buffer, 0, input.size - 1); return nullptr; ${factor}")
faulty(buffer-bounds "${elements}" "i <= input.size / 4")
faulty(buffer-bounds.input "to += size;" "to += size; ++*(char*)from;")
faulty(all-outputs "i < wanted" "i < 1")
faulty(repeatable "values[i] * factor" "[] { static uint32_t calls; return ++calls; }()")
set(noise "factor == 2 ? [] { static uint32_t calls; return ++calls; }() : values[i] * factor")
faulty(repeatable.one-output "values[i] * factor" "${noise}")
faulty(split-inputs.beside-noise "values[i] * factor" "${noise} + (input.buffer_count > 1)")
faulty(no-history.rows "Input input;" "Input input; TRITONBACKEND_RequestInput(request, \"INPUT\", &input.handle); TRITONBACKEND_InputProperties(input.handle, nullptr, nullptr, &input.shape, nullptr, nullptr, nullptr); if (input.shape[0] > 4) return TRITONSERVER_ErrorNew(TRITONSERVER_ERROR_INTERNAL, \"rows\");")
faulty(no-late-write "${factor}" "static char* last; if (last != nullptr) *last = 0; last = (char*)buffer; ${factor}")
faulty(memory-freed "TRITONBACKEND_MemoryManagerFree(manager, scratch, TRITONSERVER_MEMORY_CPU, 0)" nullptr)
faulty(errors-deleted "TRITONSERVER_ErrorDelete(error);" "")
faulty(batched-equals-alone "${each}"
  "{ TRITONBACKEND_Response* to; TRITONBACKEND_ResponseNew(&to, requests[turn]); TRITONBACKEND_ResponseSend(to, 1, turn == 2 ? compute(requests[0], to) : compute(requests[turn], to)); } for (uint32_t turn = 0; turn < count; ++turn) TRITONBACKEND_RequestRelease(requests[turn], 1);")
faulty(no-history "values[i] * factor" "[&] { static uint64_t most; most = most > input.size ? most : input.size; return values[i] * factor + (most > 99 && input.size < 50); }()")
faulty(output-subsets "RequestOutputName(request, i, &name));" "RequestOutputName(request, i, &name)); name = i == 0 ? \"DOUBLED\" : \"NEGATED\";")
faulty(split-inputs "to += size;" "")
faulty(survives-failures "TRITONSERVER_Error* const error = add_outputs(request, response, input, scratch);"
  "static bool failed; TRITONSERVER_Error* const error = failed ? nullptr : add_outputs(request, response, input, scratch); failed = failed || error;")

# It counts on a call that Triton has and the host lacks, and so is to be blamed for nothing.
write_variant(${CMAKE_CURRENT_SOURCE_DIR}/example_backend.cc ${CMAKE_CURRENT_BINARY_DIR}/unsupported.cc.in
  "namespace {" "extern \"C\" TRITONSERVER_Error* TRITONSERVER_ServerIsLive(void*, bool*); namespace {")
write_variant(${CMAKE_CURRENT_BINARY_DIR}/unsupported.cc.in ${CMAKE_CURRENT_BINARY_DIR}/unsupported.cc
  "${release}" "TRITONSERVER_ServerIsLive(nullptr, nullptr)")
triton_backend(unsupported ${CMAKE_CURRENT_BINARY_DIR}/unsupported.cc)
set_target_properties(triton_unsupported PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# Its outputs are floats that waver by up to 63 steps of rounding, which every probe is to allow.
set(wavering ${CMAKE_CURRENT_BINARY_DIR}/wavering.cc)
write_variant(${CMAKE_CURRENT_SOURCE_DIR}/example_backend.cc ${wavering}.in "TYPE_INT32" "TYPE_FP32")
write_variant(${wavering}.in ${wavering} "values[i] * factor" "[] { static uint32_t calls; return 0x3f800000 + ++calls % 64; }()")
triton_backend(wavering ${wavering})
set_target_properties(triton_wavering PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

if(oipcheck_has_cuda)
  include(cuda_backends.cmake)
endif()
