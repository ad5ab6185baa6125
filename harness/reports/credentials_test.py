"""That no part of a credential reaches the terminal or a file, however it is spelt or typed."""

import base64
import html
import json
import urllib.parse
import zipfile

from ci.fake_servers import Answer
from ci.processes import oipcheck
from harness.base_test import JSON_ONLY, VerdictCase, case, is_inference
from mocks.base_test import tensor

TOKEN = "Zk4+Qm7/Vw3Rr8Xp2Yb5Nc&Hd6Tj=="
HEADER = f"Authorization: Bearer {TOKEN}"
MIDDLE = "Rr8Xp2"
OUTPUTS = ("--junit", "out/r.xml", "--html", "out/r.html", "--save-failures", "out", "--save-outputs", "out")


class Credentials(VerdictCase):
    def everything_written(self):
        parts = [self.said.encode(), json.dumps(self.report).encode()]
        for path in (each for each in self.folder.glob("out/**/*") if each.is_file()):
            if zipfile.is_zipfile(path):
                with zipfile.ZipFile(path) as archive:
                    parts += [archive.read(name).replace(b"\0", b"") for name in archive.namelist()]
            else:
                parts.append(path.read_bytes())
        return b"".join(parts).decode(errors="replace")

    def assert_hidden(self, *spellings):
        text = self.everything_written()
        self.assertIn("***", text)
        for spelling in (MIDDLE, MIDDLE.encode().hex(), MIDDLE.encode().hex(" "), *spellings):
            self.assertNotIn(spelling, text)

    def test_in_any_spelling_of_the_server(self):
        for spelling in [
            TOKEN.replace("/", "\\/").replace("+", "\\u002B").replace("R", "\\u0052"),
            "".join(f"\\u{ord(letter):04x}" for letter in TOKEN),
            urllib.parse.quote(TOKEN, safe=""),
            html.escape(TOKEN).replace("p", "&#112;"),
            TOKEN.encode().hex(),
            TOKEN.encode().hex(":"),
            base64.b64encode(TOKEN.encode()).decode(),
            base64.b64encode(b"a" + TOKEN.encode()).decode(),
            base64.b64encode(b"ab" + TOKEN.encode()).decode(),
            "..." + TOKEN[9:],
        ]:
            with self.subTest(spelling):
                answer = Answer(500, f'{{"error": "bad token {spelling}"}}'.encode())
                address = self.gateway(lambda call, answer=answer: is_inference(call) and answer)
                self.ends(1, "run", self.fixture(case()), "--rest", address, *JSON_ONLY, "-H", HEADER, *OUTPUTS)
                self.assert_hidden(spelling[-24:-6])

    def test_in_tensors_parameters_and_ids_on_every_form(self):
        inputs = [{**tensor([TOKEN], datatype="BYTES"), "parameters": {"p": TOKEN}}]
        wrong = {"outputs": [tensor(["other"], datatype="BYTES")]}
        fixture = self.fixture(case(model="mirror", inputs=inputs, expect=wrong, id=TOKEN, parameters={"p": TOKEN}))
        self.start_with("models: [{name: mirror, backend: mirror}]", "--fault", "infer.model-name")
        self.ends(1, "run", fixture, *self.server.flags, "--header", HEADER, "--strict", *OUTPUTS)
        self.assertEqual(len(list(self.folder.glob("out/*.npz"))), 4)
        self.assert_hidden()
        self.assertEqual(oipcheck("lint", self.folder / "out").returncode, 0)

    def test_those_that_a_fixture_sends_by_itself(self):
        raw = {"name": "raw", "rest": {"model": "echo", "headers": {"X-Api-Key": TOKEN}, "body": "{"}}
        in_query = {"name": "query", "rest": {"path": "/v2/none?a=1&api_key=" + urllib.parse.quote(TOKEN, safe="")}}
        in_body = {"name": "body", "rest": {"model": "echo", "body": json.dumps({"parameters": {"hf_token": TOKEN}})}}
        for one in (raw, in_query, in_body, case(expect={"error": True}, parameters={"api_key": TOKEN})):
            self.ends(1, "run", self.fixture(one), *self.mock.flags, *OUTPUTS)
            self.assert_hidden()

    def test_an_ordinary_header_does_not_change_a_saved_request(self):
        one = case(inputs=[tensor(["the production line"], datatype="BYTES")], expect={"error": True})
        self.ends(1, "run", self.fixture(one), *self.mock.flags, *JSON_ONLY, "-H", "X-Env: production", *OUTPUTS)
        self.assertIn("the production line", next(self.folder.glob("out/*.yaml")).read_text())

    def test_in_usage_errors(self):
        for words in [
            ["--headers", HEADER],
            [f"--heder={HEADER}"],
            ["--header", *HEADER.split()],
            ["--header", "X-Api-Key:", TOKEN],
            ["--timeout", HEADER],
            ["--token", TOKEN],
            [f"--api-key={TOKEN}"],
            [f"http://me:{urllib.parse.quote(TOKEN, safe='')}@127.0.0.1:1"],
        ]:
            with self.subTest(words):
                self.assertNotIn(MIDDLE, self.refusal("run", self.fixture(case()), *self.mock.flags, *words))

    def test_headers_may_come_from_a_file(self):
        seen = []
        address = self.gateway(lambda call: seen.append((call.headers["Authorization"], call.headers["X-Team"])))
        self.write("headers.txt", f"\ufeff# for staging\r\n{HEADER}\r\n\r\nX-Team: blue\r\n")
        flags = ("run", self.fixture(case(expect={"error": True})), "--rest", address, "--header", "@headers.txt")
        self.ends(1, *flags, says="--header @headers.txt")
        self.assertEqual(set(seen), {(f"Bearer {TOKEN}", "blue")})
        for text, cause in [(f"A: b\n{TOKEN}\n", "headers.txt:2"), ("", "no header")]:
            self.write("headers.txt", text)
            self.ends(2, *flags, says=cause)
            self.assertNotIn(MIDDLE, self.said)
