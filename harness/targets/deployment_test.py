"""Reaching a server that stands behind TLS, a login, a gateway or a slow start."""

import base64
import itertools
import ssl
import tempfile
import unittest
from pathlib import Path

from ci.fake_servers import Answer, http_server, relay
from ci.processes import certificate, mock, oipcheck

FEW_PROBES = ["--model", "add_sub", "--filter", "conform/infer.ok/*", "--filter", "conform/health.*"]


def conform(*flags):
    return oipcheck("conform", *flags, *FEW_PROBES)


class DeploymentCase(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.mock = cls.enterClassContext(mock())

    def assert_ends(self, result, status, text=" passed, 0 failed"):
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        self.assertIn(text, result.stderr if status > 1 else result.stdout)


class TlsTest(DeploymentCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.server, cls.client = (
            certificate(cls.folder, "server"),
            certificate(cls.folder, "client", "DNS:client.invalid"),
        )

    def addresses(self, identity, clients=None):
        """The flags for each transport, behind TLS."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*identity)
        context.set_alpn_protocols(["h2", "http/1.1"])
        if clients:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(clients)
        return [
            ["--rest", "https://" + self.enterContext(relay(self.mock.rest, context))],
            ["--grpc", "grpcs://" + self.enterContext(relay(self.mock.grpc, context))],
        ]

    def test_the_servers_certificate_is_verified(self):
        for address in self.addresses(self.server):
            with self.subTest(address[0]):
                self.assert_ends(conform(*address, "--cacert", self.server[0]), 0)
                self.assert_ends(conform(*address, "--insecure"), 0)
                self.assert_ends(conform(*address), 3, "unreachable")
                self.assert_ends(conform(*address, "--cacert", self.client[0]), 3, "unreachable")

    def test_a_certificate_for_another_name_is_refused(self):
        for address in self.addresses(self.client):
            with self.subTest(address[0]):
                self.assert_ends(conform(*address, "--cacert", self.client[0]), 3, "unreachable")

    def test_a_host_header_routes_but_does_not_choose_the_certificate(self):
        for identity, status in [(self.server, 0), (self.client, 3)]:
            for address in self.addresses(identity):
                with self.subTest((address[0], status)):
                    result = conform(*address, "--cacert", identity[0], "--header", "Host: client.invalid")
                    self.assertEqual(result.returncode, status, result.stdout + result.stderr)

    def test_a_client_certificate(self):
        trusts = (["--cacert", self.server[0]], ["--insecure"])
        for address, trust in itertools.product(self.addresses(self.server, clients=self.client[0]), trusts):
            with self.subTest((address[0], trust[0])):
                self.assert_ends(conform(*address, *trust, "--cert", self.client[0], "--key", self.client[1]), 0)
                self.assert_ends(conform(*address, *trust), 3, "unreachable")

    def test_a_tls_flag_decides_for_a_bare_grpc_address(self):
        address = self.addresses(self.server)[1][1].removeprefix("grpcs://")
        self.assert_ends(conform("--grpc", address, "--cacert", self.server[0]), 0)
        self.assert_ends(conform("--grpc", f"grpc://{self.mock.grpc}", "--cacert", self.server[0]), 0)

    def test_a_file_that_is_no_certificate_is_named(self):
        for address, flag in itertools.product(self.addresses(self.server), ("--cacert", "--cert")):
            with self.subTest((address[0], flag)):
                self.assert_ends(conform(*address, flag, "README.md"), 2, "README.md: not a PEM file")


class GatewayTest(DeploymentCase):
    def gateway(self, intercept):
        return self.enterContext(http_server(lambda call: intercept(call) or call.forward(self.mock.rest)))

    def guarded_by(self, authorization):
        return self.gateway(lambda call: call.headers["Authorization"] != authorization and Answer(401, b"who?"))

    def test_a_header_goes_with_every_request(self):
        address = self.guarded_by("Bearer open-sesame")
        everything = ["conform", "--rest", address, "--model", "add_sub", "--strict"]
        result = oipcheck(*everything, "--header", "Authorization: Bearer open-sesame")
        self.assert_ends(result, 0)
        self.assertNotIn("401", result.stdout)
        self.assert_ends(oipcheck(*everything), 3, "denies access")

    def test_a_header_goes_as_grpc_metadata(self):
        sent = []
        address = self.enterContext(relay(self.mock.grpc, takes_over=lambda client, data: sent.append(data)))
        self.assert_ends(conform("--grpc", address, "--header", "X-Tenant: blue-team"), 0)
        self.assertRegex(b"".join(sent), rb"x-tenant.blue-team")

    def test_a_login_in_the_url(self):
        address = self.guarded_by("Basic " + base64.b64encode(b"me:p@ss").decode())
        self.assert_ends(conform("--rest", f"http://me:p%40ss@{address}"), 0)

    def test_a_bad_header_is_refused(self):
        for header in ("no colon", "A: b\r\nC: d", "Content-Length: 1"):
            self.assert_ends(conform(*self.mock.flags, "--header", header), 2, "--header")

    def test_a_base_path(self):
        paths = []

        def strip(call):
            paths.append(call.path)
            call.path = call.path.removeprefix("/team/a")

        self.assert_ends(
            oipcheck("conform", "--rest", f"http://{self.gateway(strip)}/team/a/", "--model", "add_sub"), 0
        )
        self.assertEqual([path for path in paths if not path.startswith("/team/a/v2")], [])

    def test_a_redirect_is_followed_only_on_the_same_origin(self):
        strayed = []
        elsewhere = self.gateway(strayed.append)

        def redirecting_to(prefix):
            def redirect(call):
                if not call.path.startswith("/moved"):
                    return Answer(307, b"", {"Location": prefix + call.path}) if call.command == "POST" else None
                call.path = call.path.removeprefix("/moved")
                return None

            return self.gateway(redirect)

        self.assert_ends(conform("--rest", redirecting_to("/moved")), 0)
        for prefix in (f"http://{elsewhere}", f"//{elsewhere}", ""):
            self.assert_ends(conform("--rest", redirecting_to(prefix)), 1, "HTTP 307")
        self.assertEqual(strayed, [])

    def test_waiting_for_a_model_that_loads(self):
        def loading(polls):
            left = iter(range(polls))
            return self.gateway(lambda call: next(left, None) is not None and Answer(503, {"error": "loading"}))

        self.assert_ends(conform("--rest", loading(3), "--wait-ready"), 0)
        self.assert_ends(conform("--rest", loading(10**6), "--wait-ready", "0.2"), 3, "did not become ready")
        self.assert_ends(conform("--rest", loading(10**6)), 2, "--wait-ready")
