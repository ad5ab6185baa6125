oipcheck_library(tensor
  SOURCES cast.cc datatype.cc element.cc floats.cc shape.cc status.cc tensor.cc text.cc transpose.cc
  PUBLIC fmt::fmt
  PRIVATE utf8cpp)

oipcheck_library(system
  SOURCES channel.cc child_process.cc companions.cc whole_file.cc
  PUBLIC oipcheck_tensor
  PRIVATE ${CMAKE_DL_LIBS})

add_subdirectory(proto)

oipcheck_library(codecs
  SOURCES base64.cc calls.cc compression.cc content_types.cc event_stream.cc generate_codec.cc
          rest_settings.cc grpc_codec.cc grpc_contents.cc grpc_long_arrays.cc
          grpc_metadata.cc grpc_status.cc grpc_stream.cc iso_time.cc json_long_arrays.cc json_reader.cc json_tensor.cc json_tree.cc
          json_writer.cc npy.cc npz.cc proto_json.cc rest_decoder.cc rest_encoder.cc rest_extensions.cc rest_metadata.cc
  PUBLIC oipcheck_tensor
  PRIVATE oipcheck_proto OpenSSL::Crypto PkgConfig::libzip PkgConfig::rapidjson utf8cpp ZLIB::ZLIB)
target_compile_definitions(oipcheck_codecs PRIVATE ZLIB_CONST)

oipcheck_library(memory
  SOURCES block_pool.cc device.cc exported_memory.cc host_copier.cc memory.cc monitored_device.cc placed_tensor.cc
          recycling_device.cc request_memory.cc shared_segment.cc simulated_device.cc simulated_memory.cc
          simulated_queues.cc stand_in_device.cc stream.cc ../cudart/load_stand_in.cc
  PUBLIC oipcheck_system Threads::Threads
  PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(oipcheck_memory PUBLIC OIPCHECK_HAS_CUDA=$<IF:$<BOOL:${oipcheck_has_cuda}>,true,false>)

oipcheck_library(ptx
  SOURCES fat_binary.cc float_arithmetic.cc instruction.cc integer_arithmetic.cc interpreter.cc kernel.cc module.cc
          tokens.cc
  PUBLIC oipcheck_tensor
  PRIVATE PkgConfig::lz4 PkgConfig::zstd)
target_compile_options(oipcheck_ptx PRIVATE -frounding-math -ffp-contract=off)

# The CUDA device is a library apart, since only the program and its tests may link a CUDA runtime.
if(oipcheck_has_cuda)
  # cuda_kernel(TARGET SOURCE): a target of its own, since nvcc takes neither our warning flags nor, through CMake
  # 3.25, C++20.
  function(cuda_kernel target source)
    add_library(${target} STATIC ${source})
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
    set_target_properties(${target} PROPERTIES CUDA_STANDARD 17 CUDA_RUNTIME_LIBRARY None)
    target_compile_options(${target} PRIVATE -lineinfo $<$<BOOL:${OIPCHECK_WERROR}>:-Werror=all-warnings>)
  endfunction()

  # cuda_device_library(TARGET KERNEL [SOURCE...]): the library that backends/memory/stand_in_device.h describes.
  function(cuda_device_library target kernel)
    add_library(${target} MODULE $<TARGET_OBJECTS:oipcheck_cuda_entry> ${ARGN})
    oipcheck_configure(${target})
    target_link_libraries(${target} PRIVATE oipcheck_cuda_calls ${kernel} CUDA::cudart)
    target_link_options(${target} PRIVATE LINKER:--exclude-libs,ALL)
    # The stand-in is loaded before it, and takes the place of that runtime.
    set_target_properties(${target} PROPERTIES SKIP_BUILD_RPATH ON UNITY_BUILD OFF)
  endfunction()

  cuda_kernel(oipcheck_kernel memory/launch_copy_kernel.cu)
  oipcheck_library(cuda_calls FOLDER memory SOURCES cuda_device.cc cuda_segment.cc cuda_stream.cc PUBLIC oipcheck_memory)
  target_include_directories(oipcheck_cuda_calls SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  add_library(oipcheck_cuda INTERFACE)
  # The static runtime looks for the driver only when called, so the program starts without one.
  target_link_libraries(oipcheck_cuda INTERFACE oipcheck_cuda_calls oipcheck_kernel CUDA::cudart_static)

  add_library(oipcheck_cuda_entry OBJECT memory/cuda_device_library.cc)
  oipcheck_configure(oipcheck_cuda_entry)
  target_link_libraries(oipcheck_cuda_entry PRIVATE oipcheck_memory)
  cuda_device_library(oipcheck_cuda_device oipcheck_kernel)
  set_target_properties(oipcheck_cuda_device PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${oipcheck_companions})
  add_dependencies(oipcheck_cuda oipcheck_cuda_device oipcheck_stand_in)
else()
  oipcheck_library(cuda FOLDER memory SOURCES no_cuda_device.cc PUBLIC oipcheck_memory)
endif()

add_subdirectory(cudart)

oipcheck_library(batch
  SOURCES batch_copier.cc call_plan.cc copy_plan.cc input_collector.cc output_responder.cc split.cc
  PUBLIC oipcheck_memory)

oipcheck_library(models
  SOURCES added_stubs.cc seeded_text.cc
          arithmetic.cc batch_inputs.cc builtin_backends.cc config_checker.cc content_model.cc ensemble_model.cc
          function_model.cc metrics.cc model_config.cc model_file.cc output_fault.cc request_model.cc sequence_config.cc signature_model.cc
          softmax_backend.cc stateful_backends.cc stub.cc stub_model.cc
  PUBLIC oipcheck_batch oipcheck_codecs
  PRIVATE oipcheck_proto ZLIB::ZLIB)

oipcheck_library(python COLD
  SOURCES message_pipe.cc python_file.cc python_instance.cc python_model.cc python_process.cc
  PUBLIC oipcheck_models
  PRIVATE oipcheck_proto)
file(GLOB python_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/python/oipcheck_models/*.py)
foreach(file IN LISTS python_files ITEMS python/launch.py)
  configure_file(${PROJECT_SOURCE_DIR}/${file} ${oipcheck_companions}/${file} COPYONLY)
endforeach()

oipcheck_library(runtimes COLD
  SOURCES builtin_models.cc coreml.cc coreml_signature.cc file_kinds.cc library_file.cc model_files.cc
          onnx_graph.cc onnx_library.cc onnx_model.cc onnx_providers.cc onnx_session.cc sentencepiece.cc tokenizer.cc
  PUBLIC oipcheck_models oipcheck_python
  PRIVATE oipcheck_proto ${CMAKE_DL_LIBS})
oipcheck_embed(oipcheck_runtimes backends/runtimes/default_tokenizer.h default_tokenizer_files
  backends/runtimes/default_tokenizer.model)
file(REMOVE ${oipcheck_companions}/libonnxruntime.so)
if(oipcheck_has_onnx)
  file(MAKE_DIRECTORY ${oipcheck_companions})
  file(CREATE_LINK ${OIPCHECK_ONNX_LIBRARY} ${oipcheck_companions}/libonnxruntime.so SYMBOLIC)
endif()

add_executable(oipcheck-tokenizer runtimes/tokenizer_main.cc)
oipcheck_configure(oipcheck-tokenizer)
target_link_libraries(oipcheck-tokenizer PRIVATE oipcheck_system PkgConfig::sentencepiece)
set_target_properties(oipcheck-tokenizer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${oipcheck_companions})
add_dependencies(oipcheck_runtimes oipcheck-tokenizer)

oipcheck_library(triton_host COLD
  SOURCES api_inference.cc api_metrics.cc api_model.cc api_request.cc api_response.cc api_server.cc api_table.cc calls.cc
          cuda_watch.cc guarded_buffer.cc host.cc hosted_model.cc inner_requests.cc loaded_backend.cc loaded_model.cc produced.cc
  PUBLIC oipcheck_models
  PRIVATE oipcheck_proto ${CMAKE_DL_LIBS})

# With no sanitizer, since its resolvers run while the loader relocates.
add_library(oipcheck_shim SHARED triton_host/shim.cc)
target_include_directories(oipcheck_shim PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(oipcheck_shim PROPERTIES OUTPUT_NAME tritonserver LIBRARY_OUTPUT_DIRECTORY ${oipcheck_companions})
add_dependencies(oipcheck_triton_host oipcheck_shim oipcheck_stand_in)

if(NOT OIPCHECK_BUILD_TESTS)
  return()
endif()

add_subdirectory(triton_host/example)

# The suites that run on every device, compiled once for their own program and a broken variant of it.
add_library(device_suites OBJECT batch/batch_copier_test.cc batch/input_collector_test.cc
  batch/output_responder_test.cc memory/device_test.cc models/function_model_test.cc models/test_batch.cc)
oipcheck_configure_test(device_suites oipcheck_cuda oipcheck_models)

oipcheck_unit_tests(backends_test
  SOURCES batch/past_4_gib_test.cc codecs/codecs_test.cc codecs/generate_test.cc codecs/grpc_long_arrays_test.cc codecs/round_trip_test.cc
          memory/host_copier_test.cc memory/simulated_device_test.cc runtimes/runtimes_test.cc tensor/tensor_test.cc
  LIBRARIES device_suites oipcheck_cuda oipcheck_proto oipcheck_runtimes)

oipcheck_unit_tests(protocol_names_test
  SOURCES codecs/protocol_fields_test.cc codecs/protocol_names_test.cc
  LIBRARIES oipcheck_codecs oipcheck_proto)

oipcheck_unit_tests(ptx_test SOURCES ptx/ptx_test.cc LIBRARIES oipcheck_ptx PkgConfig::lz4)
if(OIPCHECK_SANITIZE MATCHES fuzzer)
  add_executable(ptx_fuzz ptx/ptx_fuzz.cc)
  oipcheck_configure(ptx_fuzz)
  target_link_libraries(ptx_fuzz PRIVATE oipcheck_ptx -fsanitize=fuzzer)
endif()

if(oipcheck_has_cuda)
  add_library(cuda_calls_suite OBJECT memory/cuda_calls_test.cc)
  oipcheck_configure_test(cuda_calls_suite oipcheck_models)
  target_link_libraries(backends_test PRIVATE cuda_calls_suite)
endif()

if(NOT OIPCHECK_SANITIZE)
  add_executable(huge_tensor_test EXCLUDE_FROM_ALL batch/huge_tensor_test.cc)
  oipcheck_configure_test(huge_tensor_test oipcheck_batch oipcheck_cuda)

  add_executable(codecs_bench EXCLUDE_FROM_ALL codecs/codecs_bench.cc)
  oipcheck_configure(codecs_bench)
  target_link_libraries(codecs_bench PRIVATE oipcheck_codecs oipcheck_system)

  add_executable(responder_bench batch/responder_bench.cc)
  oipcheck_configure(responder_bench)
  target_link_libraries(responder_bench PRIVATE oipcheck_batch oipcheck_cuda)
  add_test(NAME responder_bench COMMAND responder_bench --simulated)
endif()
