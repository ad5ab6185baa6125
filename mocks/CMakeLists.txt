oipcheck_library(engine
  SOURCES admission.cc batch_policy.cc dynamic_batcher.cc engine.cc engine_slot.cc execution.cc
          model_worker.cc sequence_batcher.cc
  PUBLIC oipcheck_models)
set_source_files_properties(engine/engine.cc PROPERTIES
  COMPILE_DEFINITIONS OIPCHECK_VERSION="${PROJECT_VERSION}")

oipcheck_library(service
  SOURCES service.cc
  PUBLIC oipcheck_engine oipcheck_codecs)

oipcheck_library(habits
  SOURCES encoding_faults.cc hooks.cc infer_faults.cc quirks.cc service_faults.cc
  PUBLIC oipcheck_service
  PRIVATE oipcheck_proto)

oipcheck_library(rest
  SOURCES connection_threads.cc rest_routes.cc rest_server.cc
  PUBLIC oipcheck_service
  PRIVATE PkgConfig::httplib)

oipcheck_library(grpc
  SOURCES grpc_methods.cc grpc_server.cc
  PUBLIC oipcheck_service
  PRIVATE gRPC::grpc++)

oipcheck_library(host
  SOURCES mock_host.cc
  PUBLIC oipcheck_service
  PRIVATE oipcheck_grpc oipcheck_rest)

oipcheck_unit_tests(mocks_test SOURCES engine/engine_test.cc LIBRARIES oipcheck_engine)
oipcheck_python_tests(mocks/mock_test.py)
