oipcheck_library(targets
  SOURCES direct_client.cc embedded_target.cc grpc_client.cc http_connection.cc needs.cc remote_endpoint.cc
          remote_target.cc renaming.cc rest_client.cc
  PUBLIC oipcheck_format
  PRIVATE oipcheck_grpc oipcheck_rest CURL::libcurl gRPC::grpc++)

oipcheck_library(compare
  SOURCES compare_tensors.cc judge_engine.cc judge_reply.cc
  PUBLIC oipcheck_format)

oipcheck_library(runner
  SOURCES run_case.cc runner.cc
  PUBLIC oipcheck_compare oipcheck_targets)

oipcheck_library(reports
  SOURCES failure_text.cc json_report.cc junit_report.cc terminal_report.cc
  PUBLIC oipcheck_runner
  PRIVATE pugixml::pugixml)

add_executable(oipcheck
  cli/inspect_commands.cc cli/main.cc cli/mock_command.cc cli/run_command.cc cli/shared_steps.cc)
oipcheck_configure(oipcheck)
target_link_libraries(oipcheck PRIVATE oipcheck_reports oipcheck_grpc oipcheck_rest CLI11::CLI11)
set_source_files_properties(cli/main.cc PROPERTIES COMPILE_DEFINITIONS OIPCHECK_VERSION="${PROJECT_VERSION}")
