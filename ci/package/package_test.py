"""Uses the packages and the installation from outside the checkout. ci/full runs it on a finished build and wheel."""

import json
import os
import re
import shutil
import subprocess
import sys
import unittest.mock
from pathlib import Path

from ci.processes import EXAMPLE, OIPCHECK, ROOT, TRITON_BACKENDS
from mocks.base_test import MockCase

BUILD = Path(OIPCHECK).parent.parent
BASE_LIBRARY = r"lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+)\.so"


class Package(MockCase):
    def call(self, *command, status=0):
        result = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stdout

    def check_program(self, prefix, optional_parts="yes"):
        program = prefix / "bin/oipcheck"
        version = self.call(program, "--version")
        self.assertIn(f"ONNX Runtime: {optional_parts}", version)
        self.assertIn(f"backend host: yes, {prefix}/", version)
        self.call(program, "run")
        self.call(program, "conform")
        library = TRITON_BACKENDS / "libtriton_example.so"
        self.call(program, "conform", "--library", library, "--config", EXAMPLE / "config.pbtxt")

    def check_consumer(self, *flags):
        shutil.copytree(Path(__file__).with_name("consumer"), self.folder / "their [project]")
        self.call("cmake", "-GNinja", "-Stheir [project]", "-Bout", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", *flags)
        self.call("cmake", "--build", "out")
        results = re.findall(r"Test +#\d+: (.+?) \.+\W+(\w+)", self.call("ctest", "--test-dir", "out"))
        self.assertEqual(
            dict(results),
            {
                "cases/is_skipped.yaml": "Skipped",
                "cases/passes.yml": "Passed",
                "client": "Passed",
                "known/WRONG.YAML": "Passed",
                "known/right.yaml": "Passed",
            },
        )
        self.assertIn("Total Tests: 2", self.call("ctest", "--test-dir", "out", "-N", "-L", "oipcheck", "-L", "mine"))
        commands = json.loads((self.folder / "out/compile_commands.json").read_text())
        (command,) = (each["command"] for each in commands if each["file"].endswith("]/client.cc"))
        self.assertNotRegex(command, r" -[WDf]|\+\+20")

    def package(self, generator, pattern):
        self.call("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", self.folder)
        return next(self.folder.glob(pattern))

    def test_the_archive_needs_only_the_c_and_cpp_runtimes(self):
        self.call("tar", "-xf", self.package("TGZ", "*.tar.gz"))
        prefix = next(self.folder.glob("oipcheck-*/bin")).parent.rename(self.folder / "moved é")
        companions = filter(Path.is_file, prefix.glob("libexec/*/*"))
        for file in (prefix / "bin/oipcheck", *prefix.glob("lib/*.so"), *companions):
            for name, path in re.findall(r"(\S+) => (.*)", self.call("ldd", file)):
                self.assertTrue(path.startswith(str(prefix)) or re.match(BASE_LIBRARY, name), f"{file}: {name}")
        self.check_program(prefix)

    def test_the_portable_archive_and_find_package(self):
        self.call("tar", "-xf", next(ROOT.glob("dist/oipcheck-*.tar.gz")))
        prefix = next(self.folder.glob("oipcheck-*/bin")).parent.rename(self.folder / "moved é")
        self.check_program(prefix)
        self.check_consumer(f"-DCMAKE_PREFIX_PATH={prefix}")
        # The newer functions of glibc are missing here, so their substitutes run.
        glibc = Path(self.call(ROOT / "ci/portable/libraries").strip(), "sysroot/lib64")
        runtimes = self.folder / "runtimes"
        self.call("micromamba", "create", "-y", "-p", runtimes, "--override-channels", "-c", "conda-forge", "libstdcxx")
        self.call("patchelf", "--set-interpreter", glibc / "ld-linux-x86-64.so.2", prefix / "bin/oipcheck")
        self.call("patchelf", "--force-rpath", "--set-rpath", f"{glibc}:{runtimes}/lib", prefix / "bin/oipcheck")
        # With a path of its own, this library would take the machine's libstdc++.
        self.call("patchelf", "--remove-rpath", prefix / "libexec/oipcheck/libonnxruntime.so")
        self.check_program(prefix)

    def test_the_pre_commit_hook(self):
        commit = self.call("git", "-C", ROOT, "rev-parse", "HEAD").strip()
        hook = {"repo": str(ROOT), "rev": commit, "hooks": [{"id": "oipcheck-lint", "args": ["cases"]}]}
        self.write(".pre-commit-config.yaml", json.dumps({"repos": [hook]}))
        self.call("git", "init")
        self.enterContext(unittest.mock.patch.dict(os.environ, PRE_COMMIT_HOME=str(self.folder / "hooks")))
        os.environ["PATH"] += f":{BUILD}/bin"
        run = [sys.executable, "-m", "pre_commit", "run", "--all-files"]
        self.write("cases/a.yaml", "cases: [{name: a, infer: {model: echo, inputs: []}}]")
        self.assertIn("Passed", self.call(*run))
        self.write("cases/a.yaml", "cases: [{name: a, infre: {}}]")
        self.assertIn("cases/a.yaml:1:", self.call(*run, status=1))

    def test_the_deb_and_find_package(self):
        deb = self.package("DEB", "*.deb")
        self.assertIn("libgrpc++", self.call("dpkg-deb", "--field", deb, "Depends"))
        self.call("dpkg-deb", "--extract", deb, "root")
        prefix = self.folder / "root/usr"
        self.assertFalse((prefix / "lib/oipcheck").exists())
        self.check_program(prefix)
        self.check_consumer(f"-DCMAKE_PREFIX_PATH={prefix}")

    def test_fetch_content_with_no_optional_part_then_install(self):
        commit = self.call("git", "-C", ROOT, "rev-parse", "HEAD").strip()
        self.check_consumer(
            f"-DURL={ROOT.as_uri()}", f"-DCOMMIT={commit}", "-DOIPCHECK_CUDA=OFF", "-DOIPCHECK_ONNX=OFF"
        )
        self.call("cmake", "--install", "out", "--prefix", "nothing")
        self.assertFalse((self.folder / "nothing").exists())
        self.call("cmake", "out", "-DOIPCHECK_INSTALL=ON")
        self.call("cmake", "--build", "out")
        self.call("cmake", "--install", "out", "--prefix", "installed")
        shutil.rmtree(self.folder / "out")
        self.check_program(self.folder / "installed", optional_parts="no")
