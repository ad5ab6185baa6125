"""The routes through which a test controls a running mock, and Triton's settings."""

import json
from http.client import HTTPException
from multiprocessing.shared_memory import SharedMemory
from urllib.request import urlopen

from mocks.base_test import MockCase, request_body, talker, tensor, text_response

STUBS, FAULTS, RESET = "/oipcheck/stubs", "/oipcheck/faults", "/oipcheck/reset"
GPU_MODEL = """platform: "tensorrt_plan" input {name: "x" data_type: TYPE_INT32 dims: 1}
output {name: "x" data_type: TYPE_INT32 dims: 1} response_cache {enable: true}"""


def stub(value, model="echo", **more):
    return {"model": model, "respond": {"outputs": [tensor([value])]}, **more}


class ControlCase(MockCase):
    def setUp(self):
        super().setUp()
        self.control = self.start()

    def add(self, body, path=STUBS):
        status, reply = self.control.call("POST", path, body)
        self.assertEqual(status, 201, reply)
        return reply["id"]

    def answer(self, model="echo", headers=None, sent=None):
        return self.control.echo({"inputs": [sent or tensor([1])]}, headers, f"/v2/models/{model}/infer")

    def last_entry(self):
        return self.control.call("GET", "/oipcheck/requests")[1]["requests"][-1]

    def with_a_repository(self, *flags):
        self.write("models/ranker/config.pbtxt", GPU_MODEL)
        (self.folder / "models/ranker/1").mkdir(exist_ok=True)
        self.control = self.start("--models", self.folder / "models", *flags)


class Stubs(ControlCase):
    def test_the_latest_goes_first(self):
        self.control = self.start_with(json.dumps({"stubs": [stub(5)]}))
        first, second = self.add(stub(6)), self.add(stub(7, name="seven"))
        self.assertEqual((self.answer(), self.last_entry()["outcome"]["stub"]), ([7], "seven"))
        listed = self.control.call("GET", STUBS)[1]["stubs"]
        self.assertEqual(listed, [stub(7, name="seven", id=second), stub(6, id=first)])
        self.control.call("DELETE", f"{STUBS}/{second}")
        self.assertEqual((self.answer(), self.last_entry()["outcome"]["stub"]), ([6], f"stub {first}"))
        self.assert_refused(self.control.call("DELETE", f"{STUBS}/{second}"), 404, "none of the added stubs")
        self.control.call("DELETE", STUBS)
        self.assertEqual(self.answer(), [5])

    def test_headers_and_parts_of_texts(self):
        self.add(stub(1, name="any cat", match={"inputs": [{"name": "x", "contains": "cat", "matches": "^a"}]}))
        self.add(stub(2, match={"headers": {"X-Tenant": "a", "Authorization": {"contains": "sesame"}}}))
        self.assertEqual(self.answer(sent=tensor(["dog", "a cat 🙂"], datatype="BYTES")), [1])
        self.assertEqual(self.answer(headers={"x-tenant": "a", "authorization": "open sesame"}), [2])
        miss = self.answer(headers={"x-tenant": "a", "authorization": "hunter2"})
        self.assert_refused(miss, 400, "header 'Authorization' has another value")
        self.assert_refused(self.answer(sent=tensor(["the cat"], datatype="BYTES")), 400, "has no match of '^a'")
        outcome = self.last_entry()["outcome"]
        self.assertEqual((outcome["status"], outcome["nearest_stub"]), (400, "any cat"))

    def test_a_whole_float_may_come_as_an_integer(self):
        self.add(stub(2, match={"parameters": {"temperature": 1.0}}))
        self.assertEqual(self.control.echo({"inputs": [tensor([1])], "parameters": {"temperature": 1}}), [2])

    def test_on_grpc(self):
        self.add(stub(2, name="tenant", match={"headers": {"x-tenant": "a"}}))
        for header, key, status in [("x-tenant: a", "stub", "OK"), ("x-tenant: b", "nearest_stub", "INVALID_ARGUMENT")]:
            for method in ("ModelInfer", "ModelStreamInfer"):
                self.start_grpc_infer("echo", "-H", header, method=method).communicate()
                self.assertLessEqual({key: "tenant", "status": status}.items(), self.last_entry()["outcome"].items())

    def test_a_stub_may_bring_its_model(self):
        self.add(talker("🙂"))
        self.assertEqual(self.control.call("POST", "/v2/models/talk/generate", {"x": 1})[1]["text_output"], "🙂")
        self.control.call("POST", RESET)
        self.assertEqual(self.control.call("GET", "/v2/models/talk/ready")[0], 404)

    def test_that_model_goes_with_its_last_stub(self):
        first, _ = self.add(stub(1, "talk")), self.add(stub(2, "talk"))
        self.control.call("DELETE", f"{STUBS}/{first}")
        self.assertEqual(self.answer("talk"), [2])
        self.control.call("DELETE", STUBS)
        self.assertEqual(self.control.call("GET", "/v2/models/talk/ready")[0], 404)
        self.add(talker("a"))

    def test_beside_a_repository(self):
        self.with_a_repository()
        made_up = self.answer("ranker")
        self.add(stub(9, "ranker"))
        self.assertEqual(self.answer("ranker"), [9])
        self.assertNotIn("made_up", self.last_entry())
        self.control.call("DELETE", STUBS)
        self.assertEqual(self.answer("ranker"), made_up)
        self.assert_refused(self.control.call("POST", STUBS, stub(9, "rankr")), 404, "the nearest is 'ranker'")
        self.assert_refused(self.control.call("POST", STUBS, talker("a", model="ranker")), 400, "not decoupled")

    def test_a_step_of_an_ensemble_sees_the_headers(self):
        x = [{"name": "x", "data_type": "TYPE_INT32", "dims": [1]}]
        y = [{**x[0], "name": "y"}]
        step = {"model_name": "inner", "input_map": {"x": "x"}, "output_map": {"x": "y"}}
        outer = {"name": "outer", "platform": "ensemble", "ensemble_scheduling": {"step": [step]}}
        models = [{"name": "inner", "backend": "echo", "input": x, "output": x}, {**outer, "input": x, "output": y}]
        self.control = self.start_with(json.dumps({"models": models}))
        self.add(stub(9, "inner", name="nine", match={"headers": {"a": "b"}}))
        self.assertEqual((self.answer("outer", {"a": "b"}), self.last_entry()["outcome"]["stub"]), ([9], "nine"))

    def test_nothing_names_a_file(self):
        private = str(self.write("private.txt", "00000000"))
        for source in ({"file": private}, {"hex": {"file": private}}, {"file": "the stub"}):
            output = {"name": "x", "datatype": "BYTES", "shape": [1], **source}
            refused = self.control.call("POST", STUBS, {"model": "echo", "respond": {"outputs": [output]}})
            self.assert_refused(refused, 400, "cannot name a file")

    def test_a_faulty_stub_changes_nothing(self):
        for body, says in [
            ("model: echo", "the stub"),
            ({**stub(1), "macth": {}}, "did you mean 'match'"),
            ("[]", "map"),
        ]:
            self.assert_refused(self.control.call("POST", STUBS, body), 400, says)
        self.assertEqual(self.answer(), [1])


class Faults(ControlCase):
    def test_a_fault_counts_from_when_it_is_added(self):
        self.answer()
        number = self.add({"fault": "status=429@2"}, FAULTS)
        self.assertEqual([self.answer()[0] for _ in range(3)], [1, 429, 1])
        self.assertEqual(self.control.call("GET", FAULTS)[1], {"faults": [{"fault": "status=429@2", "id": number}]})
        self.add({"fault": "status"}, FAULTS)
        self.control.call("DELETE", FAULTS)
        self.assertEqual(self.answer(), [1])
        self.assert_refused(self.control.call("POST", FAULTS, {"fault": "stauts"}), 400, "did you mean 'status'")
        self.assert_refused(self.control.call("POST", FAULTS, {"name": "status"}), 400, "must be like")


class Reset(ControlCase):
    def test_all_is_as_at_the_start(self):
        self.control = self.start("--shared-memory")
        segment = SharedMemory(create=True, size=8)
        self.addCleanup(segment.unlink)
        self.addCleanup(segment.close)
        views = [
            ("GET", f"/v2/{path}") for path in ("models/stats", "systemsharedmemory/status", "trace/setting", "logging")
        ]
        views += [
            ("GET", "/v2/models/add_sub/config"),
            ("POST", "/v2/repository/index"),
            ("GET", STUBS),
            ("GET", FAULTS),
        ]
        before = [self.control.call(*view) for view in views]
        for path, body in [
            ("models/echo/infer", request_body([1])),
            ("systemsharedmemory/region/r/register", {"key": f"/{segment.name}", "offset": 0, "byte_size": 8}),
            ("trace/setting", {"trace_rate": "1"}),
            ("logging", {"log_info": False}),
            ("repository/models/add_sub/load", {"parameters": {"config": '{"backend": "add_sub"}'}}),
            ("repository/models/identity/unload", {}),
        ]:
            self.assertEqual(self.control.call("POST", f"/v2/{path}", body)[0], 200, path)
        self.add(stub(9))
        self.add({"fault": "status"}, FAULTS)
        for view, old in zip(views, before, strict=True):
            self.assertNotEqual(self.control.call(*view), old, view)
        self.assertEqual(self.control.call("POST", RESET)[0], 200)
        self.assertEqual([self.control.call(*view) for view in views], before)

    def test_it_does_not_wait_for_an_open_stream(self):
        self.add(talker("a", text_response("b", takes="3600s")))
        with urlopen(f"http://{self.server.rest}/v2/models/talk/generate_stream", b'{"x": 1}', timeout=30) as stream:
            stream.readline()
            self.assertEqual(self.control.call("POST", RESET)[0], 200)

    def test_a_model_that_was_loaded_later_goes(self):
        self.with_a_repository("--model-control", "explicit")
        self.add(stub(9, "ranker"))
        self.control.call("POST", "/v2/repository/models/ranker/load")
        self.assertEqual(self.answer("ranker"), [9])
        self.control.call("POST", RESET)
        self.assertEqual(self.answer("ranker")[0], 404)


class Access(ControlCase):
    def statuses(self, headers):
        calls = [("POST", STUBS, stub(9)), ("DELETE", FAULTS, None), ("GET", "/oipcheck/calls", None)]
        calls += [("GET", "/oipcheck/requests", None), ("POST", RESET, None)]
        return {self.control.call(*call, headers)[0] == 403 for call in calls}

    def test_a_web_page_is_refused(self):
        own = f"http://{self.server.rest}"
        for headers in [
            {"Origin": "https://example.com"},
            {"Origin": "null"},
            {"Origin": "http://localhost:3000"},
            {"Host": "example.com"},
            {"Host": "127.0.0.1.example.com"},
            {"Sec-Fetch-Site": "cross-site"},
        ]:
            self.assertEqual(self.statuses(headers), {True}, headers)
        self.assertEqual(self.answer(), [1])
        for headers in [{"Origin": own}, {"Host": "localhost:1"}, {"Host": "[::1]:1"}]:
            self.assertEqual(self.statuses(headers), {False}, headers)

    def test_other_hosts_must_be_asked_for(self):
        self.assertEqual(self.statuses({"Host": "mock:8000"}), {True})
        self.control = self.start("--allow-control", "--control-host", "mock.ci.test")
        for host, refused in [
            ("mock:8000", False),
            ("10.0.0.7", False),
            ("mock.ci.test", False),
            ("example.com", True),
        ]:
            self.assertEqual(self.statuses({"Host": host}), {refused}, host)

    def test_they_are_off_unless_the_mock_is_known_to_be_on_loopback(self):
        # This is a spelling of loopback that the mock does not take for one.
        self.control = self.start("--host", "127.1")
        self.assert_refused(self.control.call("GET", STUBS, None, {"Host": "localhost"}), 403, "--allow-control")
        self.assertEqual(self.control.call("POST", RESET, None, {"Host": "mock.ci.test"})[0], 200)
        self.assertEqual(self.control.call("POST", RESET, None, {"Origin": "https://example.com"})[0], 403)


class Calls(ControlCase):
    def test_every_call_has_its_outcome(self):
        self.control.call("GET", "/v2/models/nobody/ready")
        self.answer()
        self.control.call("POST", "/v2/repository/models/identity/unload")
        self.control.call("GET", "/v3")
        calls = self.control.call("GET", "/oipcheck/calls")[1]["calls"]
        wanted = [
            ("model_ready", "nobody", 404),
            ("infer", "echo", 200),
            ("unload", "identity", 200),
            ("unknown", "", 404),
        ]
        self.assertEqual([(each["call"], each["model"], each["outcome"]["status"]) for each in calls], wanted)
        self.assertEqual(self.control.call("GET", "/oipcheck/requests")[1]["count"], 1)

    def test_a_connection_that_the_mock_breaks_is_not_cancelled(self):
        self.add({"fault": "cut-off"}, FAULTS)
        url = f"http://{self.server.rest}/v2/models/seeded_text/generate_stream"
        with self.assertRaises(HTTPException), urlopen(url, b'{"text_input": "hi"}', timeout=30) as stream:
            stream.read()
        self.assertLessEqual({"ended": True, "cancelled": False}.items(), self.last_entry()["outcome"].items())

    def test_an_error_shows_no_credential(self):
        self.add(stub(1, match={"id": "a"}))
        self.control.echo({"id": "sesame-123", "inputs": [tensor([1])]}, {"Authorization": "Bearer sesame-123"})
        self.assertIn("the id is '***'", self.last_entry()["outcome"]["error"])


class Settings(ControlCase):
    def test_a_model_has_the_servers_trace_settings_but_for_its_own(self):
        self.control = self.start("--trace-config", "level=TIMESTAMPS", "--trace-config", "triton,file=t.json")
        self.control.call("POST", "/v2/models/echo/trace/setting", {"trace_rate": "5"})
        self.control.call("POST", "/v2/trace/setting", {"trace_rate": "7", "trace_count": "9"})
        usual = {"trace_file": "t.json", "trace_level": ["TIMESTAMPS"], "log_frequency": "0", "trace_mode": "triton"}
        own = self.control.call("GET", "/v2/models/echo/trace/setting")[1]
        self.assertEqual(own, {**usual, "trace_rate": "5", "trace_count": "9"})
        cleared = self.control.call("POST", "/v2/models/echo/trace/setting", {"trace_rate": None})[1]
        self.assertEqual(cleared["trace_rate"], "7")

    def test_what_cannot_be_set(self):
        for path, body, status in [
            ("trace/setting", {"trace_file": "x"}, 400),
            ("trace/setting", {"trace_rate": "x"}, 400),
            ("trace/setting", {"trace_level": ["OFF", "TENSORS"]}, 400),
            ("models/nobody/trace/setting", {}, 404),
            ("logging", {"log_file": "x"}, 400),
            ("logging", {"log_info": 1}, 400),
            ("logging", {"log_verbose_level": -1}, 400),
        ]:
            self.assertEqual(self.control.call("POST", f"/v2/{path}", body)[0], status, body)
