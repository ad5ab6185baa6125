# shellcheck shell=bash
# Shared by the scripts beside it. Progress goes to standard error, so standard output is the tool's own.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/oipcheck
# Some checks import onnxruntime, which would otherwise report to its makers.
export ORT_DISABLE_TELEMETRY=1

# need_packages 'PACKAGE why' ...: installs the Debian packages that are missing.
need_packages() {
  local entry missing=() reasons=() sudo=()
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here. If the next step fails, install the equivalents of:" >&2
    printf '  %s\n' "$@" >&2
    return
  fi
  for entry in "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "${entry%% *}" 2>/dev/null) != installed ]]; then
      missing+=("${entry%% *}")
      reasons+=("${entry%% *}" "${entry#* }")
    fi
  done
  ((${#missing[@]})) || return 0
  echo "Installing missing packages:" >&2
  printf '  %-24s %s\n' "${reasons[@]}" >&2
  if ((EUID != 0)); then
    sudo=(sudo)
    if ! command -v sudo >/dev/null; then
      echo "There is no sudo here. As root, run: apt-get update && apt-get install ${missing[*]}" >&2
      return 1
    fi
  fi
  "${sudo[@]}" apt-get update -qq >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null </dev/null
}

need_build_packages() {
  need_packages \
    'g++ the C++20 compiler' \
    'cmake configures the build and runs the tests' \
    'ninja-build runs the build' \
    'ccache makes rebuilds quick' \
    'pkgconf finds libraries that have no CMake files' \
    'libgrpc++-dev the gRPC server and client' \
    'protobuf-compiler-grpc named by the CMake files of gRPC' \
    'libprotobuf-dev gRPC messages and model configurations' \
    'protobuf-compiler generates the code for those' \
    'libcpp-httplib-dev the REST server' \
    'libssl-dev TLS and base64' \
    'zlib1g-dev compresses replies' \
    'libbrotli-dev included by cpp-httplib' \
    'libcurl4-openssl-dev the REST client' \
    'libyaml-dev reads fixtures' \
    'rapidjson-dev reads and writes JSON' \
    'libutfcpp-dev checks UTF-8' \
    'libzip-dev reads and writes .npz files' \
    'libcsv-dev reads .csv files' \
    'libre2-dev matches regular expressions' \
    'libdw-dev names the function that has called CUDA' \
    'liblz4-dev unpacks the PTX of CUDA 12' \
    'libzstd-dev unpacks the PTX of CUDA 13' \
    'libsentencepiece-dev the tokenizer models' \
    'libpugixml-dev writes JUnit reports' \
    'libcli11-dev parses the command line' \
    'libfmt-dev formats messages' \
    'libgtest-dev unit tests' \
    'libgmock-dev matchers for unit tests' \
    'libbenchmark-dev benchmarks' \
    'python3 tests of the command line and the docs' \
    'openssl makes certificates for the tests of TLS' \
    'curl tests the commands in reports'
}

# Sets $onnx_library to the libonnxruntime.so that builds bring along: that of ONNXRUNTIME_ROOT, or else the one in its
# makers' Python package. Those of Debian and conda-forge refuse the models that are saved today.
want_onnx_runtime() {
  local venv
  onnx_library=
  if [[ -n ${ONNXRUNTIME_ROOT:-} ]]; then
    onnx_library=$ONNXRUNTIME_ROOT/lib/libonnxruntime.so
  elif use_venv "$root/ci/requirements/onnxruntime.txt"; then
    onnx_library=$(find "$venv" -name 'libonnxruntime.so.*' -print -quit)
  else
    echo "Building without ONNX Runtime. docs/models.md says where oipcheck then looks for it." >&2
  fi
}

# configure PRESET [CMAKE_ARGS...]
configure() {
  need_build_packages
  want_onnx_runtime
  (cd "$root" && cmake --preset "$1" -DOIPCHECK_ONNX_LIBRARY="$onnx_library" "${@:2}") >/dev/null
}

# build PRESET [BUILD_ARGS...]
build() {
  configure "$1"
  (cd "$root" && cmake --build --preset "$@") >&2
}

# build_and_test PRESET [CTEST_ARGS...]
build_and_test() {
  build "$1"
  use_venv "$root/ci/requirements/numpy.txt"
  export NUMPY_PYTHON=$venv/bin/python3
  # One more than there are cores, since the tests of timeouts wait.
  (cd "$root" && ctest --parallel $(($(nproc) + 1)) --preset "$@")
}

# use_venv REQUIREMENTS_FILE: sets $venv to a cached virtual environment with exactly those packages.
use_venv() {
  need_packages 'python3-venv isolates pinned Python packages'
  venv=$cache/venv-$({ cat "$1" && python3 --version; } | sha256sum | cut -c1-16)
  [[ -e $venv/complete ]] && return
  echo "Installing the packages of ${1#"$root"/} into $venv" >&2
  python3 -m venv --clear "$venv" >&2 || return
  "$venv/bin/pip" install --quiet --requirement "$1" >&2 || return
  touch "$venv/complete"
}

real_servers=(triton mlserver kserve)

# use_server_venv SERVER: use_venv, for one of those.
use_server_venv() {
  need_packages "libpython3.11 embedded by Triton's Python backend"
  use_venv "$root/conformance/servers/$1/requirements.txt"
}

# Sets $pythons to a flag for each real server, with the Python that has its packages.
use_all_servers() {
  local server
  pythons=()
  for server in "${real_servers[@]}"; do
    use_server_venv "$server"
    pythons+=("--$server" "$venv/bin/python")
  done
}

# Sets PERF_ANALYZER to its command. Its wheel needs glibc 2.38, which comes from conda-forge.
use_perf_analyzer() {
  local folder=$cache/perf-analyzer-2.60.0 libraries
  if [[ ! -e $folder/complete ]]; then
    use_venv "$root/ci/requirements/tritonclient.txt"
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge \
      sysroot_linux-64=2.39 libstdcxx >&2
    "$venv/bin/pip" install --quiet --no-deps --target "$folder/wheel" \
      --platform manylinux_2_38_x86_64 --only-binary :all: perf-analyzer==2.60.0 >&2
    touch "$folder/complete"
  fi
  libraries=$folder/x86_64-conda-linux-gnu/sysroot/lib64
  printf -v PERF_ANALYZER '%q ' "$libraries/ld-linux-x86-64.so.2" \
    --library-path "$libraries:$folder/lib:/usr/lib/x86_64-linux-gnu" "$folder/wheel/perf_analyzer/bin/perf_analyzer"
  export PERF_ANALYZER
}

# Makes sure that CMake can find a CUDA toolkit: the machine's own, or NVIDIA's packages from PyPI.
need_cuda_toolkit() {
  if command -v nvcc >/dev/null || [[ -x /usr/local/cuda/bin/nvcc ]]; then return; fi
  use_cuda_packages
}

use_cuda_packages() {
  use_venv "$root/ci/requirements/cuda.txt"
  CUDAToolkit_ROOT=$("$venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/nvidia/cu13
  export CUDAToolkit_ROOT
  # CMake looks for the layout of NVIDIA's installer.
  ln -sfn lib "$CUDAToolkit_ROOT/lib64"
  ln -sfn libcudart.so.13 "$CUDAToolkit_ROOT/lib/libcudart.so"
}

# Sets $compute_sanitizer to that program: the toolkit's own, or NVIDIA's package from PyPI.
need_compute_sanitizer() {
  compute_sanitizer=$(PATH=$PATH:/usr/local/cuda/bin type -P compute-sanitizer) && return
  use_venv "$root/ci/requirements/sanitizer.txt"
  compute_sanitizer=$(find "$venv" -type f -name compute-sanitizer -size +100k -print -quit)
  [[ -x $compute_sanitizer ]]
}
