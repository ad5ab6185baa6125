oipcheck_library(engine
  SOURCES admission.cc batch_policy.cc classification.cc clock.cc dynamic_batcher.cc engine.cc engine_slot.cc
          execution.cc inner_call.cc instance_loop.cc metrics_text.cc model_instance.cc response_cache.cc scheduler.cc
          sequence_batcher.cc statistics.cc
  PUBLIC oipcheck_models)

oipcheck_library(repository COLD
  SOURCES model_manager.cc model_sources.cc
  PUBLIC oipcheck_engine oipcheck_format
  PRIVATE oipcheck_proto)

oipcheck_library(service
  SOURCES behaviour_chooser.cc credential_mask.cc extension_calls.cc inner_requests.cc journal.cc outcome.cc profile.cc regions.cc
          service.cc settings.cc
  PUBLIC oipcheck_endpoint oipcheck_repository
  PRIVATE oipcheck_proto)
set_source_files_properties(service/service.cc PROPERTIES COMPILE_DEFINITIONS OIPCHECK_VERSION="${PROJECT_VERSION}")

oipcheck_library(behaviours COLD
  SOURCES behaviours.cc client_faults.cc encoding_faults.cc extension_faults.cc field_faults.cc hooks.cc http_faults.cc
          generate_faults.cc
          infer_faults.cc model_quirks.cc quirks.cc relation_faults.cc service_faults.cc stream_behaviours.cc
  PUBLIC oipcheck_service
  PRIVATE oipcheck_proto)

oipcheck_library(routes
  SOURCES control_access.cc generate_call.cc grpc_methods.cc infer_stream.cc journal_report.cc metrics_route.cc
          own_routes.cc replay.cc response_feed.cc rest_routes.cc service_endpoint.cc
  PUBLIC oipcheck_service
  PRIVATE oipcheck_behaviours)

oipcheck_library(rest
  SOURCES awaited_call.cc client_connection.cc connection_threads.cc http_library.cc http_listener.cc request_head.cc
          rest_server.cc tls_context.cc
  PUBLIC oipcheck_endpoint oipcheck_system
  PRIVATE OpenSSL::SSL PkgConfig::httplib ZLIB::ZLIB)

oipcheck_library(grpc
  SOURCES grpc_exchange.cc grpc_server.cc
  PUBLIC oipcheck_endpoint
  PRIVATE gRPC::grpc++)

oipcheck_library(host COLD
  SOURCES mock_host.cc
  PUBLIC oipcheck_routes
  PRIVATE oipcheck_grpc oipcheck_rest)

# The one library for other projects. It shows them a single header, and none of our dependencies.
add_library(oipcheck_mock SHARED host/mock_server.cc)
add_library(oipcheck::mock ALIAS oipcheck_mock)
oipcheck_configure(oipcheck_mock)
target_link_libraries(oipcheck_mock PRIVATE oipcheck_behaviours oipcheck_host)
target_link_options(oipcheck_mock PRIVATE LINKER:--exclude-libs,ALL)
target_include_directories(oipcheck_mock PRIVATE ${PROJECT_SOURCE_DIR}/include)
set_target_properties(oipcheck_mock PROPERTIES
  EXPORT_NAME mock SOVERSION 0 VISIBILITY_INLINES_HIDDEN ON INTERFACE_COMPILE_FEATURES cxx_std_17
  INTERFACE_INCLUDE_DIRECTORIES $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

oipcheck_unit_tests(mocks_test
  SOURCES engine/clock_test.cc engine/engine_test.cc engine/scheduler_test.cc
  LIBRARIES oipcheck_cuda oipcheck_engine oipcheck_runtimes)
oipcheck_unit_tests(rest_test SOURCES rest/request_head_test.cc LIBRARIES oipcheck_rest)
oipcheck_unit_tests(serving_test
  SOURCES host/serving_test.cc
  LIBRARIES oipcheck_clients oipcheck_grpc oipcheck_host oipcheck_rest)
oipcheck_unit_tests(mock_server_test SOURCES host/mock_server_test.cc LIBRARIES oipcheck::mock CURL::libcurl)
oipcheck_python_tests(
  mocks/mock_test.py mocks/engine/cancellation_test.py mocks/engine/metrics_test.py
  mocks/repository/python_models_test.py mocks/behaviours/client_faults_test.py mocks/repository/configs_test.py
  mocks/repository/repository_test.py mocks/rest/connections_test.py mocks/service/journal_test.py mocks/service/limits_test.py
  mocks/routes/control_test.py mocks/routes/generate_test.py)

if(oipcheck_has_onnx)
  oipcheck_python_tests(mocks/repository/model_files_test.py mocks/repository/onnx_library_test.py)
endif()

if(OIPCHECK_SANITIZE MATCHES fuzzer)
  add_executable(request_head_fuzz rest/request_head_fuzz.cc rest/request_head.cc)
  oipcheck_configure(request_head_fuzz)
  target_link_libraries(request_head_fuzz PRIVATE oipcheck_tensor -fsanitize=fuzzer)
endif()

if(OIPCHECK_BUILD_TESTS)
  add_executable(bare_echo_bench EXCLUDE_FROM_ALL rest/bare_echo_bench.cc)
  oipcheck_configure(bare_echo_bench)
  target_link_libraries(bare_echo_bench PRIVATE PkgConfig::httplib)
endif()
