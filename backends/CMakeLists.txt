oipcheck_library(tensor
  SOURCES datatype.cc element.cc floats.cc shape.cc status.cc tensor.cc text.cc
  PUBLIC fmt::fmt
  PRIVATE utf8cpp)

add_subdirectory(proto)

oipcheck_library(codecs
  SOURCES grpc_codec.cc grpc_contents.cc grpc_status.cc json_reader.cc json_tensor.cc json_writer.cc npy.cc
          rest_decoder.cc rest_encoder.cc rest_metadata.cc
  PUBLIC oipcheck_tensor
  PRIVATE oipcheck_proto PkgConfig::rapidjson utf8cpp)

oipcheck_library(memory
  SOURCES device.cc memory.cc monitored_device.cc pinned_pool.cc placed_tensor.cc simulated_device.cc
  PUBLIC oipcheck_tensor Threads::Threads)
if(oipcheck_has_cuda)
  target_sources(oipcheck_memory PRIVATE memory/cuda_device.cc)
  # The static runtime looks for the driver only when called, so the program starts without one.
  target_link_libraries(oipcheck_memory PRIVATE CUDA::cudart_static)
else()
  target_sources(oipcheck_memory PRIVATE memory/no_cuda_device.cc)
endif()

oipcheck_library(batch
  SOURCES batch_copier.cc copy_plan.cc input_collector.cc output_responder.cc split.cc
  PUBLIC oipcheck_memory)

oipcheck_library(models
  SOURCES arithmetic.cc builtin_backends.cc function_model.cc model_config.cc
  PUBLIC oipcheck_batch
  PRIVATE oipcheck_proto)

oipcheck_unit_tests(backends_test
  SOURCES batch/output_responder_test.cc codecs/codecs_test.cc memory/memory_test.cc tensor/tensor_test.cc
  LIBRARIES oipcheck_batch oipcheck_codecs)

if(oipcheck_has_cuda AND OIPCHECK_BUILD_TESTS)
  # Takes the toolkit's headers but not its library: the test defines the runtime's functions.
  oipcheck_unit_tests(fake_cuda_test
    SOURCES memory/cuda_device_test.cc memory/cuda_device.cc memory/device.cc memory/memory.cc
    LIBRARIES oipcheck_tensor)
  target_include_directories(fake_cuda_test SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()
