// The part of ONNX Runtime's C API that we call. Its Python package has the library but no headers, so a
// build that needed those could not run ONNX models on most machines.
//
// The API is a table of functions, to which new versions only add. Each constant here has a function's name,
// its type and its place in that table. onnx_api_test.py holds them against the makers' header.
#pragma once

#include <cstddef>
#include <cstdint>

namespace oipcheck::backends::ort {

// This is the API of ONNX Runtime 1.16, which has every function below.
inline constexpr std::uint32_t kApiVersion = 16;

struct Allocator;
struct CUDAProviderOptionsV2;
struct Env;
struct MemoryInfo;
struct RunOptions;
struct Session;
struct SessionOptions;
struct Status;  // A function that succeeds returns none.
struct TensorRTProviderOptionsV2;
struct TensorTypeAndShapeInfo;
struct TypeInfo;
struct Value;

inline constexpr int kInvalidArgument = 2;
inline constexpr int kNotImplemented = 9;
inline constexpr int kLoggingLevelFatal = 4;
inline constexpr int kDeviceAllocator = 0;
inline constexpr int kMemTypeDefault = 0;

using Table = void* const*;

struct ApiBase {
  Table (*get_api)(std::uint32_t version);
  const char* (*get_version_string)();
};

template <typename Signature>
struct Function {
  std::size_t place;
};

using Names = const char* const*;
using Sizes = const std::int64_t*;

inline constexpr Function<int(const Status*)> kGetErrorCode{1};
inline constexpr Function<const char*(const Status*)> kGetErrorMessage{2};
inline constexpr Function<Status*(int, const char*, Env**)> kCreateEnv{3};
inline constexpr Function<Status*(const Env*, const char*, const SessionOptions*, Session**)> kCreateSession{
    7};
inline constexpr Function<Status*(const Env*, const void*, std::size_t, const SessionOptions*, Session**)>
    kCreateSessionFromArray{8};
inline constexpr Function<Status*(Session*, const RunOptions*, Names, const Value* const*, std::size_t, Names,
                                  std::size_t, Value**)>
    kRun{9};
inline constexpr Function<Status*(SessionOptions**)> kCreateSessionOptions{10};
inline constexpr Function<Status*(const Session*, std::size_t*)> kSessionGetOutputCount{31};
inline constexpr Function<Status*(const Session*, std::size_t, TypeInfo**)> kSessionGetOutputTypeInfo{34};
inline constexpr Function<Status*(const Session*, std::size_t, Allocator*, char**)> kSessionGetOutputName{37};
inline constexpr Function<Status*(Allocator*, Sizes, std::size_t, int, Value**)> kCreateTensorAsOrtValue{48};
inline constexpr Function<Status*(const MemoryInfo*, void*, std::size_t, Sizes, std::size_t, int, Value**)>
    kCreateTensorWithDataAsOrtValue{49};
inline constexpr Function<Status*(Value*, void**)> kGetTensorMutableData{51};
inline constexpr Function<Status*(const TypeInfo*, const TensorTypeAndShapeInfo**)> kCastTypeInfoToTensorInfo{
    55};
inline constexpr Function<Status*(const TensorTypeAndShapeInfo*, int*)> kGetTensorElementType{60};
inline constexpr Function<Status*(const TensorTypeAndShapeInfo*, std::size_t*)> kGetDimensionsCount{61};
inline constexpr Function<Status*(const TensorTypeAndShapeInfo*, std::int64_t*, std::size_t)> kGetDimensions{
    62};
inline constexpr Function<Status*(const TensorTypeAndShapeInfo*, std::size_t*)> kGetTensorShapeElementCount{
    64};
inline constexpr Function<Status*(const Value*, TensorTypeAndShapeInfo**)> kGetTensorTypeAndShape{65};
inline constexpr Function<Status*(int, int, MemoryInfo**)> kCreateCpuMemoryInfo{69};
inline constexpr Function<Status*(Allocator*, void*)> kAllocatorFree{76};
inline constexpr Function<Status*(Allocator**)> kGetAllocatorWithDefaultOptions{78};
inline constexpr Function<void(Status*)> kReleaseStatus{93};
inline constexpr Function<void(MemoryInfo*)> kReleaseMemoryInfo{94};
inline constexpr Function<void(Session*)> kReleaseSession{95};
inline constexpr Function<void(Value*)> kReleaseValue{96};
inline constexpr Function<void(TypeInfo*)> kReleaseTypeInfo{98};
inline constexpr Function<void(TensorTypeAndShapeInfo*)> kReleaseTensorTypeAndShapeInfo{99};
inline constexpr Function<void(SessionOptions*)> kReleaseSessionOptions{100};
inline constexpr Function<Status*(char***, int*)> kGetAvailableProviders{125};
inline constexpr Function<Status*(char**, int)> kReleaseAvailableProviders{126};
inline constexpr Function<Status*(const Value*, std::size_t, std::size_t*)> kGetStringTensorElementLength{
    127};
inline constexpr Function<Status*(const Value*, std::size_t, std::size_t, void*)> kGetStringTensorElement{
    128};
inline constexpr Function<Status*(SessionOptions*, const char*, const char*)> kAddSessionConfigEntry{130};
inline constexpr Function<Status*(SessionOptions*, const TensorRTProviderOptionsV2*)>
    kSessionOptionsAppendExecutionProviderTensorRTV2{170};
inline constexpr Function<Status*(TensorRTProviderOptionsV2**)> kCreateTensorRTProviderOptions{171};
inline constexpr Function<Status*(TensorRTProviderOptionsV2*, Names, Names, std::size_t)>
    kUpdateTensorRTProviderOptions{172};
inline constexpr Function<void(TensorRTProviderOptionsV2*)> kReleaseTensorRTProviderOptions{174};
inline constexpr Function<Status*(const Value*, int*)> kHasValue{192};
inline constexpr Function<Status*(SessionOptions*, const CUDAProviderOptionsV2*)>
    kSessionOptionsAppendExecutionProviderCUDAV2{204};
inline constexpr Function<Status*(CUDAProviderOptionsV2**)> kCreateCUDAProviderOptions{205};
inline constexpr Function<Status*(CUDAProviderOptionsV2*, Names, Names, std::size_t)>
    kUpdateCUDAProviderOptions{206};
inline constexpr Function<void(CUDAProviderOptionsV2*)> kReleaseCUDAProviderOptions{208};
inline constexpr Function<Status*(Value*, std::size_t, std::size_t, char**)>
    kGetResizedStringTensorElementBuffer{252};

}  // namespace oipcheck::backends::ort
