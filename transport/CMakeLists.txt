oipcheck_library(endpoint
  SOURCES collect.cc request_summary.cc endpoint.cc interruption.cc raw_call.cc reply.cc
  PUBLIC oipcheck_codecs Threads::Threads)

oipcheck_library(clients
  SOURCES call_threads.cc client.cc connection_options.cc grpc_channel.cc grpc_client.cc http_connection.cc
          rest_client.cc url.cc
  PUBLIC oipcheck_endpoint oipcheck_system
  PRIVATE CURL::libcurl gRPC::grpc++)

oipcheck_library(wrappers
  SOURCES giving_up.cc renaming.cc retries.cc
  PUBLIC oipcheck_endpoint
  PRIVATE CURL::libcurl)

oipcheck_unit_tests(transport_test SOURCES wrappers/wrappers_test.cc LIBRARIES oipcheck_wrappers)
