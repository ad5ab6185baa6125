oipcheck_library(targets COLD
  SOURCES embedded_target.cc fault_injector.cc inner_tensor_log.cc needs.cc remote_endpoint.cc remote_server.cc
          remote_target.cc timed_cancellation.cc
  PUBLIC oipcheck_clients oipcheck_probes oipcheck_service oipcheck_wrappers
  PRIVATE oipcheck_grpc oipcheck_rest oipcheck_routes oipcheck_triton_host)

oipcheck_library(compare COLD
  SOURCES judge_engine.cc judge_reply.cc judge_rows.cc judge_stream.cc
  PUBLIC oipcheck_checks)

oipcheck_library(runner COLD
  SOURCES baseline.cc case_judge.cc case_judge_streams.cc coverage.cc fixture_limits.cc
          glob_index.cc known_failures.cc migration.cc probe_tasks.cc
          reference.cc repro_model.cc run_case.cc runner.cc snapshot_update.cc
  PUBLIC oipcheck_compare oipcheck_targets
  PRIVATE oipcheck_proto PkgConfig::libre2)

oipcheck_library(explore COLD
  SOURCES diff_case.cc explored_model.cc explorer.cc failure.cc generator.cc plan.cc plan_runner.cc sample_growth.cc
          shrinker.cc variation.cc
  PUBLIC oipcheck_runner)

add_subdirectory(backends/proto)
oipcheck_library(backends COLD
  SOURCES backend_probe_context.cc backend_probes.cc backend_watch.cc worker.cc worker_messages.cc
  PUBLIC oipcheck_runner oipcheck_triton_host
  PRIVATE oipcheck_worker_proto)

oipcheck_library(reports COLD
  SOURCES by_rule.cc copies_text.cc error_pictures.cc failure_text.cc html_report.cc
          json_report.cc junit_report.cc masking.cc
          report_files.cc saved_failures.cc saved_outputs.cc secrets.cc shell_lines.cc spellings.cc terminal_report.cc
  PUBLIC oipcheck_runner
  PRIVATE pugixml::pugixml)

oipcheck_library(record COLD
  SOURCES passed_call.cc passed_stream.cc recorded_fixture.cc recorder.cc recording.cc
  PUBLIC oipcheck_reports)

oipcheck_library(cli COLD
  SOURCES check_run.cc comparison_flags.cc completion.cc conform_command.cc conform_library.cc explore_command.cc
          flags.cc import_command.cc lint_command.cc list_command.cc main.cc mock_command.cc model_choice.cc python_flag.cc
          record_command.cc run_command.cc sample_file.cc server_access.cc server_under_test.cc serving_process.cc
          shared_steps.cc update_snapshots.cc version_text.cc
  PRIVATE oipcheck_backends oipcheck_cuda oipcheck_explore oipcheck_record oipcheck_import oipcheck_behaviours oipcheck_host
          oipcheck_proto CLI11::CLI11)
oipcheck_embed(oipcheck_cli harness/cli/completion.h completion_scripts
  harness/cli/completion/oipcheck harness/cli/completion/oipcheck.fish harness/cli/completion/_oipcheck)
set_source_files_properties(cli/version_text.cc PROPERTIES COMPILE_DEFINITIONS
  "OIPCHECK_VERSION=\"${PROJECT_VERSION}\"")

# main() is in the library, so that the broken variants can link the same program.
add_executable(oipcheck $<TARGET_OBJECTS:oipcheck_cli>)
add_executable(oipcheck::oipcheck ALIAS oipcheck)
oipcheck_configure(oipcheck)
target_link_libraries(oipcheck PRIVATE oipcheck_cli)

oipcheck_unit_tests(harness_test
  SOURCES backends/worker_messages_test.cc compare/compare_test.cc explore/variation_test.cc reports/secrets_test.cc
          runner/glob_index_test.cc runner/runner_test.cc targets/targets_test.cc
  LIBRARIES oipcheck_backends oipcheck_explore oipcheck_reports)
oipcheck_python_tests(docs/docs_test.py harness/cli/cli_test.py harness/cli/conform_test.py
  harness/reports/reports_test.py harness/targets/deployment_test.py harness/targets/hostile_replies_test.py
  harness/targets/remote_test.py harness/cli/verdict_test.py harness/cli/safety_test.py
  harness/explore/reference_test.py harness/reports/credentials_test.py harness/targets/false_alarms_test.py
  harness/runner/large_suites_test.py ci/released/released_test.py
  harness/backends/backends_test.py harness/explore/explore_test.py harness/reports/saved_failures_test.py
  harness/explore/real_models_test.py harness/cli/model_choice_test.py harness/cli/completion_test.py
  harness/compare/expectations_test.py harness/compare/data_sets_test.py harness/compare/streams_test.py harness/runner/snapshots_test.py
  harness/runner/baseline_test.py harness/explore/migration_test.py harness/record/record_test.py)

if(oipcheck_has_cuda)
  oipcheck_python_tests(harness/backends/cuda_backends_test.py)
endif()

if(OIPCHECK_BUILD_TESTS AND NOT OIPCHECK_SANITIZE)
  oipcheck_python_tests(harness/cli/limits_test.py)
  add_executable(runner_bench EXCLUDE_FROM_ALL runner/runner_bench.cc)
  oipcheck_configure(runner_bench)
  target_link_libraries(runner_bench PRIVATE oipcheck_runner benchmark::benchmark PkgConfig::httplib)
endif()
