# The portable build compiles as any other does, against the system's headers. It links the archives and the glibc 2.28
# that ci/portable/libraries has put into the folder OIPCHECK_PORTABLE.
set(archives ${OIPCHECK_PORTABLE}/lib)
set(sysroot ${OIPCHECK_PORTABLE}/sysroot)

add_library(oipcheck_newer_glibc STATIC ${CMAKE_CURRENT_LIST_DIR}/newer_glibc.cc)
target_compile_features(oipcheck_newer_glibc PRIVATE cxx_std_20)
set_target_properties(oipcheck_newer_glibc PROPERTIES POSITION_INDEPENDENT_CODE ON)

# libgcc_s stays the machine's, as it is for glibc: an exception cannot pass between two unwinders, and a user's backend
# brings that one. No library shows what it has linked, so a backend keeps its own libstdc++ and Protobuf.
add_link_options(--sysroot=${sysroot} -B${sysroot}/usr/lib64 -L${sysroot}/usr/lib64 -L${sysroot}/lib64
  -static-libstdc++ -shared-libgcc -pthread
  LINKER:--exclude-libs,ALL,--gc-sections,--as-needed,--allow-shlib-undefined,-z,defs)
# The compiler names libstdc++ last, which is too late for an archive to supply what that needs.
add_link_options(LINKER:--undefined=arc4random)
link_libraries($<BUILD_INTERFACE:oipcheck_newer_glibc>)
set(CMAKE_CXX_STANDARD_LIBRARIES "-ldl -lrt")

# link_archives(TARGET NAME...): makes an imported library stand for these archives, which may need each other.
function(link_archives target)
  list(TRANSFORM ARGN REPLACE ".+" "${archives}/lib\\0.a")
  list(JOIN ARGN "," group)
  set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES "$<LINK_GROUP:RESCAN,${group}>")
  get_target_property(type ${target} TYPE)
  if(NOT type STREQUAL INTERFACE_LIBRARY)
    list(GET ARGN 0 first)
    set_target_properties(${target} PROPERTIES IMPORTED_CONFIGURATIONS RELEASE IMPORTED_LOCATION_RELEASE ${first})
  endif()
endfunction()

file(GLOB abseil RELATIVE ${archives} ${archives}/libabsl_*.a)
list(TRANSFORM abseil REPLACE "^lib(.*)[.]a$" "\\1")
link_archives(CURL::libcurl curl ssl crypto z zstd brotlidec brotlicommon)
link_archives(fmt::fmt fmt)
link_archives(gRPC::grpc++ grpc++ grpc gpr upb address_sorting cares re2 ssl crypto z ${abseil})
link_archives(OpenSSL::Crypto crypto)
link_archives(OpenSSL::SSL ssl crypto)
link_archives(PkgConfig::httplib cpp-httplib ssl crypto z brotlienc brotlidec brotlicommon)
link_archives(PkgConfig::libdw dw elf eu z)
link_archives(PkgConfig::libre2 re2)
link_archives(PkgConfig::libyaml yaml)
link_archives(PkgConfig::libzip zip z)
link_archives(PkgConfig::lz4 lz4)
link_archives(PkgConfig::sentencepiece sentencepiece)
link_archives(PkgConfig::zstd zstd)
link_archives(protobuf::libprotobuf protobuf z)
link_archives(pugixml::shared pugixml)
link_archives(ZLIB::ZLIB z)
set(OIPCHECK_CSV_LIBRARY ${archives}/libcsv.a)
