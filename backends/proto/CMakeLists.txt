# The files and their package have names of our own, which the wire does not show. With Triton's, a program
# could not link both the mock and Triton's client.
add_library(oipcheck_proto STATIC oip_core.proto oip_extensions.proto oip_model_config.proto
  oip_model_files.proto)
protobuf_generate(TARGET oipcheck_proto LANGUAGE cpp)
target_compile_features(oipcheck_proto PUBLIC cxx_std_20)
target_include_directories(oipcheck_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(oipcheck_proto PUBLIC protobuf::libprotobuf)
