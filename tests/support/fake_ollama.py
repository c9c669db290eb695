"""A loopback server that implements Ollama's HTTP API with scripted replies."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from desktop_agent.models.ollama import probe

DONE = {"message": {"content": ""}, "done": True, "done_reason": "stop", "prompt_eval_count": 10, "eval_count": 3}


def make_text_chunks(*fragments):
    return [*({"message": {"content": fragment}} for fragment in fragments), DONE]


def make_call_chunks(name, arguments):
    return [{"message": {"content": "", "tool_calls": [{"function": {"name": name, "arguments": arguments}}]}}, DONE]


def answer_probe_case(request):
    """The reply of a model that gets the case right."""
    (case,) = [case for case in probe.CASES if case.request == request["messages"][1]["content"]]
    text = " ".join(case.required_texts)
    return make_call_chunks(case.expected_tool, {"path": text}) if case.expected_tool else make_text_chunks(text)


class LoopbackServer(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.requests = []
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_api_request(self, path, body, headers):
        return 503, [{"error": "unavailable"}]


class FakeOllama(LoopbackServer):
    """A reply is a list of chunks, a (status, error) pair, or a function from the request to either."""

    def __init__(self):
        super().__init__()
        self.version = "0.32.15"
        self.replies = []
        self.pulls = []
        self.chats = []
        self.models = {}
        self.loaded = []  # the entries of /api/ps
        self.probes = []  # the requests of the capability probe, which are not in `chats`
        self.unloads = []
        self.read_speed = 1000
        self.write_speed = 50
        self.passes_probe = None  # by default, a model of at least 7B parameters passes
        self.add("big:8b", "8.0B")

    def add(self, name, parameters, size=1e9, capabilities=("completion", "tools"), context=32768, **fields):
        info = {"general.architecture": "llama", "llama.context_length": context}
        details = {"details": {"parameter_size": parameters}, "capabilities": list(capabilities), "model_info": info}
        self.models[name] = {"name": name, "size": int(size), "digest": f"{name}-{parameters}", **details, **fields}

    def handle_api_request(self, path, body, headers):
        if path == "/api/version":
            return 200, [{"version": self.version}]
        if path == "/api/tags":
            return 200, [{"models": list(self.models.values())}]
        if path == "/api/ps":
            return 200, [{"models": self.loaded}]
        if path == "/api/show":
            return (
                (200, [self.models[body["model"]]]) if body["model"] in self.models else (404, [{"error": "not found"}])
            )
        if path == "/api/delete":
            return (200, []) if self.models.pop(body["model"], None) else (404, [{"error": "not found"}])
        if path == "/api/pull":
            return 200, self.pulls.pop(0)
        if path.startswith("/api/blobs"):
            return 201, []
        if path == "/api/create":
            self.add(body["model"] + ":latest", "1B")
            return 200, [{"status": "success"}]
        return self._answer_chat(body)

    def _answer_chat(self, body):
        if not body["messages"]:
            self.unloads.append(body)
            self.loaded = []
            return 200, [DONE | {"done_reason": "unload"}]
        first_message = body["messages"][0]["content"]
        if first_message in (probe.SYSTEM_PROMPT, probe.SPEED_PROMPT.messages[0].content) or (
            probe.MEASUREMENT_TEXT in first_message
        ):
            return 200, self._answer_probe(body)
        if body["options"]["num_predict"] == 1:
            return 200, [DONE]
        self.chats.append(body)
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        reply = reply(body) if callable(reply) else reply
        return (reply[0], [{"error": reply[1]}]) if isinstance(reply, tuple) else (200, reply)

    def _answer_probe(self, body):
        self.probes.append(body)
        passes = self.passes_probe
        if passes is None:
            model = self.models.get(body["model"].removesuffix(":local"), {"details": {"parameter_size": "0B"}})
            passes = float(model["details"]["parameter_size"][:-1] or 0) >= 7
        *chunks, final_chunk = answer_probe_case(body) if passes and "tools" in body else make_text_chunks("1, 2")
        durations = {"prompt_eval_duration": 10 / self.read_speed * 1e9, "eval_duration": 2 / self.write_speed * 1e9}
        return [*chunks, final_chunk | durations]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Transfer-Encoding") == "chunked":
            while size := int(self.rfile.readline(), 16):
                self.rfile.read(size + 2)
            self.rfile.readline()
        body = json.loads(data) if data else None
        self.server.requests.append((self.path, body, dict(self.headers)))
        status, chunks, *headers = self.server.handle_api_request(self.path, body, self.headers)
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            for chunk in chunks:
                line = chunk if isinstance(chunk, bytes) else json.dumps(chunk, ensure_ascii=False).encode() + b"\n"
                self.wfile.write(line[:7])  # lines arrive in pieces
                self.wfile.write(line[7:])

    do_POST = do_DELETE = do_GET

    def log_message(self, *_):
        pass
