"""Tries the program that pip has installed. ci/portable/check runs this with pytest, away from the checkout."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = Path(sys.prefix, "bin/oipcheck")
EXAMPLE = Path(__file__).parent / "backends/triton_host/example"
DEBIAN_CERTIFICATES = Path("/etc/ssl/certs/ca-certificates.crt")
only_in_a_tree = pytest.mark.skipif("IN_A_TREE" not in os.environ, reason="it is for the portable wheel, in a tree")


def call(*command, status=0):
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def test_the_command_is_the_program_itself():
    assert shutil.which("oipcheck") == str(PROGRAM)
    assert PROGRAM.read_bytes()[:4] == b"\x7fELF"
    version = call(PROGRAM, "--version")
    assert re.search(rf"ONNX Runtime: yes, .*{sys.prefix}/.*/onnxruntime/capi/", version)
    assert f"tokenizers: yes, {sys.prefix}/" in version


def test_the_built_in_fixtures_pass_with_every_runtime():
    assert re.search(r"\n\d{4} passed, 0 failed", call(PROGRAM, "run"))
    assert re.search(r"^\d+ passed, 0 failed, 0 skipped", call(PROGRAM, "run", "--filter=models/*", "--wire=grpc-raw"))
    call(PROGRAM, "conform")


def test_a_model_with_the_versions_that_onnx_saves_today(tmp_path):
    # The file begins with its IR version, and ends with its opset.
    old = Path(__file__).with_name("linear.onnx").read_bytes()
    (tmp_path / "new.onnx").write_bytes(old[:1] + bytes([14]) + old[2:-1] + bytes([29]))
    if sys.version_info >= (3, 11):  # noqa: UP036
        assert call(PROGRAM, "lint", tmp_path / "new.onnx") == "no errors in 1 model file\n"
    else:
        assert "is too old: the model has IR version 14" in call(PROGRAM, "lint", tmp_path / "new.onnx", status=2)


def test_the_cuda_device_runs_on_the_stand_in():
    if "IN_A_TREE" not in os.environ and "CUDA device: no" in call(PROGRAM, "--version"):
        pytest.skip("it was built on a machine with no CUDA toolkit")
    call(PROGRAM, "run", "--filter=memory/*", "--wire=direct", "--device=stand-in")


def build_backend(source, library):
    shim = Path(sys.prefix, "libexec/oipcheck/libtritonserver.so")
    call("g++", "-std=c++20", "-shared", "-fPIC", "-pthread", "-I", Path(__file__).parent, source, shim, "-o", library)
    return library


def test_a_backend_from_this_machines_compiler(tmp_path):
    library = build_backend(EXAMPLE / "tour_backend.cc", tmp_path / "libtriton_tour.so")
    call(PROGRAM, "run", EXAMPLE / "tour.yaml", "--library", library)


@pytest.mark.parametrize(
    ("mistake", "shown"),
    [("__builtin_abort();", r"died of SIGABRT \(Aborted\)"), ('throw std::runtime_error("too wide");', "too wide")],
)
def test_a_backend_that_crashes_or_throws_is_reported(tmp_path, mistake, shown):
    text = (EXAMPLE / "example_backend.cc").read_text().replace("error = compute(request, response);", mistake)
    (tmp_path / "faulty.cc").write_text("#include <stdexcept>\n" + text)
    library = build_backend(tmp_path / "faulty.cc", tmp_path / "libtriton_example.so")
    assert re.search(shown, call(PROGRAM, "run", EXAMPLE / "example.yaml", "--library", library, status=1))


def test_a_python_model_gets_no_descriptor_of_the_mock(tmp_path):
    (tmp_path / "m/1").mkdir(parents=True)
    tensor = '{ name: "%s" data_type: TYPE_FP32 dims: 1 }'
    (tmp_path / "m/config.pbtxt").write_text(f'backend: "python" input {tensor % "x"} output {tensor % "y"}')
    with open(tmp_path / "inherited", "w") as inherited:
        (tmp_path / "m/1/model.py").write_text(
            "import glob, os\n"
            "assert not any(os.path.realpath(each).endswith('inherited') for each in glob.glob('/proc/self/fd/*'))\n"
            "class TritonPythonModel:\n"
            "    def execute(self, requests): pass\n"
        )
        subprocess.run(
            [PROGRAM, "lint", tmp_path, "--python", sys.executable], pass_fds=[inherited.fileno()], check=True
        )


@only_in_a_tree
def test_it_loads_only_glibc_and_its_unwinder():
    for file in (PROGRAM, *Path(sys.prefix).glob("libexec/oipcheck/**/*.so*")):
        for name, path in re.findall(r"(\S+) => (.*)", call("ldd", file)):
            assert path.startswith(sys.prefix) or re.match(r"lib(c|m|dl|rt|pthread|gcc_s)\.so", name), file


@only_in_a_tree
def test_the_licences_come_along():
    licences = Path(sys.prefix, "share/doc/oipcheck/licenses")
    for name in [*re.findall(r"(?m)^\S+", (licences / "versions.txt").read_text()), "cuda-runtime"]:
        assert "copyright" in (licences / f"{name}.txt").read_text(errors="replace").lower()


@contextlib.contextmanager
def trusting_only(certificate, bundle):
    aside = DEBIAN_CERTIFICATES.parent.rename("/etc/ssl/certs-aside")
    try:
        bundle.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(certificate, bundle)
        yield
    finally:
        bundle.unlink()
        shutil.rmtree(DEBIAN_CERTIFICATES.parent, ignore_errors=True)
        aside.rename(DEBIAN_CERTIFICATES.parent)


@only_in_a_tree
@pytest.mark.parametrize("bundle", [DEBIAN_CERTIFICATES, "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"])
def test_it_trusts_the_certificates_of_the_system(tmp_path, bundle):
    certificate, key = tmp_path / "own.pem", tmp_path / "own.key"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=own -addext subjectAltName=IP:127.0.0.1"
    call("openssl", *request.split(), "-out", certificate, "-keyout", key)
    serve = [PROGRAM, "mock", "--rest-port=0", "--grpc-port=0", "--tls-cert", certificate, "--tls-key", key]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            rest, grpc = re.findall(r"=(\S+)", server.stdout.readline())
            for address in (f"--rest={rest}", f"--grpc=grpcs://{grpc}"):
                check = [PROGRAM, "conform", "--model=add_sub", "--filter=conform/server.metadata/*", address]
                call(*check, status=3)
                with trusting_only(certificate, Path(bundle)):
                    call(*check)
        finally:
            server.terminate()
