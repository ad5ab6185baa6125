# shellcheck shell=bash
# The servers that only ci/full starts. Source this in place of setup.sh.
# shellcheck source=ci/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

# shellcheck disable=SC2034  # The scripts that source this use it.
slow_servers=(triton_frontends dynamo torchserve)

# use_conda_python REQUIREMENTS_FILE CONDA_PACKAGE...: use_venv, on top of those packages of conda-forge.
use_conda_python() {
  local libraries loader=()
  venv=$cache/conda-$({ cat "$1" && echo "${@:2}"; } | sha256sum | cut -c1-16)
  [[ -e $venv/complete ]] && return
  if ! command -v micromamba >/dev/null; then
    echo "Install micromamba: ${1#"$root"/} needs ${*:2} from conda-forge." >&2
    return 1
  fi
  echo "Installing ${*:2} and the packages of ${1#"$root"/} into $venv" >&2
  rm -rf "$venv"
  micromamba create --quiet --yes --prefix "$venv" --override-channels --channel conda-forge pip "${@:2}" >&2
  # pip takes a wheel only if the glibc that it runs on is new enough.
  libraries=$venv/x86_64-conda-linux-gnu/sysroot/lib64
  [[ ! -d $libraries ]] || loader=("$libraries/ld-linux-x86-64.so.2" --library-path "$libraries")
  "${loader[@]}" "$venv/bin/python" -m pip install --quiet --root-user-action ignore --requirement "$1" >&2
  touch "$venv/complete"
}

# use_slow_server SERVER: sets $venv to an environment with the packages of one of those.
use_slow_server() {
  local requirements=$root/conformance/servers/$1/requirements.txt
  need_packages 'iproute2 brings up loopback in a network namespace, and lists listeners'
  case $1 in
    triton_frontends) use_conda_python "$requirements" python=3.12 sysroot_linux-64=2.39 libstdcxx ;;
    dynamo) use_venv "$requirements" ;;
    torchserve)
      need_packages "openjdk-17-jre-headless runs TorchServe's front end"
      use_conda_python "$requirements" python=3.11 'pytorch=2.5.1=cpu_generic*'
      ;;
  esac
}

# with_only_loopback COMMAND...: runs it in a network namespace of its own.
with_only_loopback() {
  # shellcheck disable=SC2016  # The inner shell expands these.
  unshare --map-root-user --net bash -c 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"' - "$@"
}

# test_slow_server SERVER [UNITTEST_ARGS...]
test_slow_server() {
  use_slow_server "$1"
  (cd "$root" && with_only_loopback "$venv/bin/python" -B -m unittest "conformance.servers.$1.$1_test" "${@:2}")
}
