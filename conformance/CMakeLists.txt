oipcheck_library(checks
  SOURCES check_reply.cc compare_tensors.cc compare_values.cc element_pairs.cc error_loops.cc evidence.cc inspect_grpc.cc
          inspect_generated.cc inspect_rest.cc inspect_rest_outputs.cc judgement.cc measure_errors.cc tensor_errors.cc
  PUBLIC oipcheck_endpoint oipcheck_format
  PRIVATE oipcheck_proto)
# These let the compiler turn the loops over elements into vector code. They need no library.
set_source_files_properties(checks/error_loops.cc PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-fno-trapping-math;-fopenmp-simd")

oipcheck_library(conversation
  SOURCES conversation.cc extension_call.cc joined_reply.cc leftovers.cc lent_region.cc serving.cc
  PUBLIC oipcheck_checks
  PRIVATE oipcheck_proto oipcheck_wrappers)

oipcheck_library(probes COLD
  SOURCES agreement.cc answer.cc asking.cc cache_probes.cc classification_probes.cc compare_echo.cc
          consistency_probes.cc deviations.cc echo_probes.cc edge_values.cc extension_steps.cc form_probes.cc
          generate_probes.cc generate_relations.cc generating.cc
          form_survey.cc handwritten_requests.cc history.cc history_probes.cc http_probes.cc inputs.cc
          invalid_probes.cc isolation_probes.cc metadata_probes.cc mistakes.cc model_info_probes.cc order_probes.cc
          probe_context.cc probes.cc relation.cc repeatability.cc repository_probes.cc repro_steps.cc request_maker.cc
          request_probes.cc risky_inputs.cc row_probes.cc sequence_probes.cc sequence_script.cc sequence_state_probes.cc
          service_probes.cc shared_memory_probes.cc stream_probes.cc stream_relation_probes.cc survey.cc
          survey_text.cc tensor_edits.cc
  PUBLIC oipcheck_conversation
  PRIVATE oipcheck_cuda oipcheck_proto)

oipcheck_unit_tests(conformance_test
  SOURCES checks/check_reply_test.cc conversation/conversation_test.cc probes/probes_test.cc probes/relation_test.cc
  LIBRARIES oipcheck_probes)
oipcheck_python_tests(conformance/probes/catalogue_test.py conformance/probes/odd_servers_test.py
                      conformance/probes/relations_test.py)

if(OIPCHECK_BUILD_TESTS AND NOT OIPCHECK_SANITIZE)
  add_executable(compare_bench EXCLUDE_FROM_ALL checks/compare_bench.cc)
  oipcheck_configure(compare_bench)
  target_link_libraries(compare_bench PRIVATE oipcheck_checks)
endif()
