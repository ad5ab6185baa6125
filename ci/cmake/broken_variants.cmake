# Each guarantee of docs/memory.md, broken on purpose, and the test that must notice.

# break_source(NAME FILE RIGHT WRONG): program broken_NAME, so far only FILE with the text RIGHT replaced.
# The linker prefers this object to the one in the library.
function(break_source name file right wrong)
  string(REGEX MATCH "^[a-z]+" layer ${file})
  set_source_files_properties(${file} DIRECTORY ${layer} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  set(folder ${PROJECT_BINARY_DIR}/broken)
  write_variant(${file} ${folder}/${name}.cc "${right}" "${wrong}")
  add_executable(broken_${name} ${folder}/${name}.cc)
  target_compile_options(broken_${name} PRIVATE -O0)
  set_target_properties(broken_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${folder} EXPORT_COMPILE_COMMANDS OFF)
endfunction()

function(expect_failure name report)
  add_test(NAME broken/${name} COMMAND broken_${name} ${ARGN})
  set_tests_properties(broken/${name} PROPERTIES LABELS broken PASS_REGULAR_EXPRESSION "${report}")
endfunction()

function(caught_by_fixture name case report)
  target_link_libraries(broken_${name} PRIVATE oipcheck_cli oipcheck_engine)
  expect_failure(${name} "FAIL memory/.*${report}" run --device sim --wire direct --filter "memory/${case}*")
endfunction()

# The remaining arguments are the object libraries that hold the test.
function(caught_by_unit_test name test report)
  target_link_libraries(broken_${name} PRIVATE ${ARGN} oipcheck_cuda oipcheck_models GTest::gmock GTest::gtest_main)
  expect_failure(${name} "${report}.*1 FAILED TEST" --gtest_filter=${test})
endfunction()

set(freed_too_soon "memory was freed while a queued copy still used it")

break_source(answers_at_a_short_tensor backends/batch/output_responder.cc
  "if (status.ok()) continue;" "if (status.ok()) continue; responses_[i] = {};")
caught_by_fixture(answers_at_a_short_tensor guarantees/no-write-after-a-later-tensor-fails ${freed_too_soon})

break_source(answers_at_a_failed_copy backends/batch/output_responder.cc
  "copier_.start(pieces, Direction::kScatter);"
  "copier_.start(pieces, Direction::kScatter); for (auto i : receivers) if (!copier_.status(i).ok()) responses_[i] = {};")
caught_by_fixture(answers_at_a_failed_copy guarantees/no-write-after-a-staging-copy-fails ${freed_too_soon})

break_source(ignores_the_length backends/batch/split.cc "if (!status.ok()) return fail_all(status).error;" "")
caught_by_fixture(ignores_the_length "guarantees/an-output-that-*[gpu,too-few-bytes]" "not within a block")

break_source(ignores_the_rank mocks/engine/execution.cc " && matches(shape, tensor.shape)" "")
caught_by_fixture(ignores_the_rank guarantees/an-output-that-*rank-too-high "got success")

break_source(ignores_missing_rows backends/batch/split.cc "if (reached > demand.available) break;" "")
caught_by_fixture(ignores_missing_rows "guarantees/missing-rows-*[gpu]" "not within a block")

break_source(drops_surplus_rows backends/batch/split.cc "if (demand.available > total) return split;" "")
caught_by_fixture(drops_surplus_rows guarantees/an-output-that-*surplus-rows "got success")

break_source(keeps_a_failed_state mocks/engine/execution.cc
  "OIP_ASSIGN(InferResponse response,"
  "if (job_.state) OIP_TRY(keep_state(std::move(produced.states))); job_.state = {}; OIP_ASSIGN(InferResponse response,")
caught_by_fixture(keeps_a_failed_state state/ "state of sequence 1")

break_source(shifts_the_neighbours backends/batch/output_responder.cc
  "subview(slice.offset," "subview(pieces.empty() ? 0 : pieces.back().from.end() - source.memory.data,")
caught_by_fixture(shifts_the_neighbours guarantees/the-neighbours-of-a-failed-request "elements differ")

break_source(returns_staging_early backends/batch/batch_copier.cc
  "wave.staging_blocks.emplace_back(std::move(block)).view()" "block.view()")
caught_by_fixture(returns_staging_early guarantees/a-staging-block-is-not-reused "went back to its pool")

break_source(never_waits backends/batch/batch_copier.cc "if (!oldest.requests.empty())" "if (false)")
caught_by_fixture(never_waits routes/outputs "elements differ")

break_source(ignores_a_failed_wait backends/batch/batch_copier.cc "if (!waited.ok())" "if (false)")
caught_by_fixture(ignores_a_failed_wait faults/a-failed-wait "got success")

break_source(unwinds_without_waiting backends/batch/batch_copier.cc "if (!waves_.empty()) static_cast" "if (false) static_cast")
caught_by_unit_test(unwinds_without_waiting */Responder.AnException*/sim "went back to its pool" device_suites)

# Faults reported of other servers, which fixtures/regressions/regressions_test.py runs.
function(regress name)
  break_source(${name} "${ARGV1}" "${ARGV2}" "${ARGV3}")
  target_link_libraries(broken_${name} PRIVATE oipcheck_cli oipcheck_engine)
endfunction()

regress(fails_on_an_empty_gpu_tensor backends/memory/device.cc
  "if (size_bytes == 0)" "if (size_bytes == 0 && location.on_gpu()) return internal_error(\"null\"); if (size_bytes == 0)")
regress(answers_only_the_first backends/models/function_model.cc "(*responses)[i]" "(*responses)[0]")
regress(needs_pinned_memory backends/batch/batch_copier.cc
  "const Piece& first = transfer.pieces.front();"
  "const Piece& first = transfer.pieces.front(); if (first.from.location.on_gpu()) fail(first.request, internal_error(\"no pool\"));")
regress(starts_a_state_at_one mocks/engine/execution.cc "state.initial_dims, 1" "{1}, 1")
regress(reuses_a_state mocks/engine/sequence_batcher.cc
  "if (step.start) sequence.state = std::make_shared<SequenceState>();"
  "static auto& kept = *new auto(std::make_shared<SequenceState>()); sequence.state = kept;")
oipcheck_python_tests(fixtures/regressions/regressions_test.py)

function(caught_by_exploring name cases report)
  add_test(NAME explore/${name}
    COMMAND broken_${name} explore --seed 1 --requests 100 --filter "explore/${cases}/direct")
  set_tests_properties(explore/${name} PROPERTIES LABELS broken PASS_REGULAR_EXPRESSION "${report}")
endfunction()

caught_by_exploring(answers_only_the_first add_sub/together "FAIL infer.isolated")
caught_by_exploring(never_waits batched_echo/memory "FAIL .*saved: ")

if(NOT oipcheck_has_cuda)
  return()
endif()

# caught_on_the_stand_in(NAME FILE RIGHT WRONG REPORT COMMAND...): the CUDA device with that text of a file replaced.
function(caught_on_the_stand_in name file right wrong report)
  set(copy ${PROJECT_BINARY_DIR}/broken/${name}/${file})
  write_variant(${PROJECT_SOURCE_DIR}/${file} ${copy} "${right}" "${wrong}")
  if(file MATCHES "[.]cc$")
    cuda_device_library(broken_${name} oipcheck_kernel ${copy})
    target_link_options(broken_${name} PRIVATE LINKER:-Bsymbolic)
  else()
    # A changed header takes the place of the right one.
    set(source ${PROJECT_SOURCE_DIR}/backends/memory/launch_copy_kernel.cu)
    if(file MATCHES "[.]cu$")
      set(source ${copy})
    endif()
    cuda_kernel(broken_${name}_kernel ${source})
    target_include_directories(broken_${name}_kernel BEFORE PRIVATE ${PROJECT_BINARY_DIR}/broken/${name})
    set_target_properties(broken_${name}_kernel PROPERTIES CUDA_ARCHITECTURES 75-virtual EXPORT_COMPILE_COMMANDS OFF)
    cuda_device_library(broken_${name} broken_${name}_kernel)
  endif()
  set_target_properties(broken_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/broken EXPORT_COMPILE_COMMANDS OFF)
  add_test(NAME broken/${name} COMMAND ${ARGN})
  set_tests_properties(broken/${name} PROPERTIES LABELS broken PASS_REGULAR_EXPRESSION "${report}"
    ENVIRONMENT "OIPCHECK_CUDA_DEVICE_LIBRARY=$<TARGET_FILE:broken_${name}>;CUDA_VISIBLE_DEVICES=")
endfunction()

set_source_files_properties(backends/memory/cuda_stream.cc DIRECTORY backends PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
caught_on_the_stand_in(ignores_a_cuda_result backends/memory/cuda_stream.cc
  "OIP_TRY(check(cudaStreamWaitEvent(" "static_cast<void>(check(cudaStreamWaitEvent("
  "the failure went unreported" backends_test --gtest_filter=CudaCalls.EveryFailedCall*)

set(launch backends/memory/launch_copy_kernel.cu)
set(body backends/memory/copy_kernel.h)
set(kernel_test backends_test --gtest_filter=*.TheKernelCopiesAtEveryAlignment*/cuda)
caught_on_the_stand_in(swaps_block_and_thread ${launch} "blockIdx.x, threadIdx.x" "threadIdx.x, blockIdx.x"
  "1 FAILED TEST" ${kernel_test})
caught_on_the_stand_in(launches_too_few_threads ${launch} "kKernelThreads, arguments" "kKernelThreads / 2, arguments"
  "1 FAILED TEST" ${kernel_test})
caught_on_the_stand_in(launches_on_the_default_stream ${launch} "0, stream)" "0, stream ? nullptr : stream)"
  "1 FAILED TEST" ${kernel_test})
caught_on_the_stand_in(copies_misaligned_words ${body} "skew % 16 == 0" "skew % 8 == 0"
  "16 bytes at an address that is not aligned" ${kernel_test})
caught_on_the_stand_in(reads_past_its_block ${body} "if (first + i * kKernelThreads < words) held" "held"
  "reads [0-9]+ bytes? at offset" ${kernel_test})
