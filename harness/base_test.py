"""What the tests of verdicts share: small fixtures, and gateways that stand in front of the mock."""

import json

from ci.fake_servers import Answer, http_server
from ci.processes import mock, with_report
from mocks.base_test import MockCase, tensor

X = tensor([1, 2], shape=[1, 2])
JSON_ONLY = ("--wire", "rest-json")


def case(name="a", model="echo", inputs=(X,), expect=None, **request):
    step = {"name": name, "infer": {"model": model, "inputs": list(inputs), **request}}
    return {**step, "expect": expect} if expect else step


def is_inference(call):
    return call.path.endswith("/infer")


def refusal(status, text="no", **headers):
    names = {name.replace("_", "-"): str(value) for name, value in headers.items()}
    return Answer(status, {"error": text}, {"Content-Type": "application/json", **names})


class VerdictCase(MockCase):
    @classmethod
    def setUpClass(cls):
        cls.mock = cls.enterClassContext(mock())

    def fixture(self, *cases, name="cases.yaml", **top):
        return self.write(name, json.dumps({**top, "cases": cases}))

    def gateway(self, intercept, server=None):
        """Its address. What `intercept` does not answer goes on to the mock."""
        upstream = (server or self.mock).rest
        return self.enterContext(http_server(lambda call: intercept(call) or call.forward(upstream)))

    def editing(self, edit):
        """A gateway that lets `edit(call, reply)` change each successful JSON reply to an inference."""

        def intercept(call):
            answer = call.forward(self.mock.rest)
            if is_inference(call) and answer.is_plain_json():
                answer.body = json.loads(answer.body)
                edit(call, answer.body)
            return answer

        return self.gateway(intercept)

    def ends(self, status, *arguments, says=""):
        """Runs oipcheck, which must exit so and print that text. Returns the statuses of its cases."""
        result, self.report = with_report(*arguments, cwd=self.folder)
        self.said = result.stdout + result.stderr
        self.assertEqual(result.returncode, status, self.said)
        self.assertIn(says, self.said)
        return [each["status"] for each in self.report["cases"]]
