"""Holds onnx_api.h against the header of ONNX Runtime's makers, in the folder that ONNXRUNTIME_HEADERS names."""

import os
import re
import subprocess
import unittest
from pathlib import Path

from ci.processes import ROOT

# A type of ours agrees with theirs if it differs only in the name of a structure, or by int in place of an enum.
COMPARISON = """
#include <onnxruntime_c_api.h>
#include <type_traits>
#include "backends/runtimes/onnx_api.h"
namespace ort = oipcheck::backends::ort;
template <class T> struct Ours { using Type = std::conditional_t<std::is_enum_v<T>, int, T>; };
template <class T> struct Ours<T*> { using Type = typename Ours<T>::Type*; };
template <class T> struct Ours<const T> { using Type = const typename Ours<T>::Type; };
template <class R, class... P> struct Ours<R(P...)> { using Type = typename Ours<R>::Type(typename Ours<P>::Type...); };
template <class R, class... P> struct Ours<R(P...) noexcept> : Ours<R(P...)> {};
#define STRUCTURE(name) template <> struct Ours<Ort##name> { using Type = ort::name; };
#define FUNCTION(ours, theirs) \\
  static_assert(ort::ours.place * sizeof(void*) == offsetof(OrtApi, theirs)); \\
  static_assert(std::is_same_v<decltype(ort::ours), \\
                               const ort::Function<Ours<std::remove_pointer_t<decltype(OrtApi::theirs)>>::Type>>);
static_assert(ort::kInvalidArgument == ORT_INVALID_ARGUMENT && ort::kNotImplemented == ORT_NOT_IMPLEMENTED);
static_assert(ort::kLoggingLevelFatal == ORT_LOGGING_LEVEL_FATAL);
static_assert(ort::kDeviceAllocator == OrtDeviceAllocator && ort::kMemTypeDefault == OrtMemTypeDefault);
"""


class OnnxApi(unittest.TestCase):
    def test_each_function_has_its_place_and_its_type(self):
        ours = Path(__file__).with_name("onnx_api.h").read_text()
        lines = [f"STRUCTURE({name})" for name in re.findall(r"^struct (\w+);", ours, re.MULTILINE)]
        functions = re.findall(r"\bk(\w+)\{\s*\d+\};", ours)
        self.assertEqual(len(functions), ours.count("inline constexpr Function<"))
        for name in functions:
            theirs = re.sub(r"Provider(\w+)V2$", r"Provider_\1_V2", name)
            lines.append(f"FUNCTION(k{name}, {theirs})")
        command = [
            "g++",
            "-std=c++20",
            "-fsyntax-only",
            "-I",
            ROOT,
            "-I",
            os.environ["ONNXRUNTIME_HEADERS"],
            "-xc++",
            "-",
        ]
        result = subprocess.run(
            command, input=COMPARISON + "\n".join(lines), capture_output=True, text=True, check=False
        )
        self.assertEqual(result.returncode, 0, result.stderr)
