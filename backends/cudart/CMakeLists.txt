# The stand-in for the CUDA runtime. It needs no toolkit, and lies in a folder that suits LD_LIBRARY_PATH.
add_library(oipcheck_cudart SHARED api_copies.cc api_devices.cc api_errors.cc api_kernels.cc api_memory.cc
  api_per_thread.cc api_refused.cc api_streams.cc control.cc modules.cc origin.cc races.cc regions.cc runtime.cc
  static_data.cc streams.cc)
oipcheck_configure(oipcheck_cudart)
target_link_libraries(oipcheck_cudart PRIVATE oipcheck_memory oipcheck_ptx PkgConfig::libdw ${CMAKE_DL_LIBS})
target_link_options(oipcheck_cudart PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)
set_target_properties(oipcheck_cudart PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
  UNITY_BUILD_BATCH_SIZE 0 LIBRARY_OUTPUT_DIRECTORY ${oipcheck_companions}/cuda)
add_custom_target(oipcheck_stand_in)

# front_library(TARGET FILE_NAME SOURCE): a library with one of NVIDIA's names, which brings in the stand-in.
function(front_library target file_name source)
  add_library(${target} SHARED ${source})
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE oipcheck_cudart)
  target_link_options(${target} PRIVATE LINKER:--no-as-needed)
  set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${file_name} INSTALL_RPATH $ORIGIN
    BUILD_WITH_INSTALL_RPATH ON LIBRARY_OUTPUT_DIRECTORY ${oipcheck_companions}/cuda)
  add_dependencies(oipcheck_stand_in ${target})
endfunction()

front_library(oipcheck_driver libcuda.so.1 driver_library.cc)
foreach(major 12 13)
  front_library(oipcheck_cudart_${major} libcudart.so.${major} versioned_library.cc)
  target_compile_definitions(oipcheck_cudart_${major} PRIVATE OIPCHECK_CUDART_MAJOR=${major})
  # A program asks for the runtime's functions in a symbol version that has the library's name.
  target_link_options(oipcheck_cudart_${major} PRIVATE LINKER:--default-symver)
endforeach()

if(OIPCHECK_BUILD_TESTS AND oipcheck_has_cuda)
  # The tests are compiled against NVIDIA's headers and linked to its runtime, as a backend is.
  cuda_kernel(test_kernels test_kernels.cu)
  set_target_properties(test_kernels PROPERTIES CUDA_ARCHITECTURES 80-virtual)
  oipcheck_unit_tests(cudart_test SOURCES kernels_test.cc runtime_test.cc LIBRARIES test_kernels oipcheck_tensor CUDA::cudart)
  set_target_properties(cudart_test PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/../libexec/oipcheck/cuda)
  # An RPATH, unlike a RUNPATH, wins over LD_LIBRARY_PATH.
  target_link_options(cudart_test PRIVATE LINKER:--disable-new-dtags)
  add_dependencies(cudart_test oipcheck_stand_in)
endif()
