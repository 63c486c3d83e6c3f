"""The outside world of a tool with an effect: an HTTP server that notes all it is told, and never deduplicates."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_CHARGE = """
import json, urllib.request

def run(input, config):
    for stage in ("start", "effect"):
        with urllib.request.urlopen(f"{config['url']}/{stage}/{input['order']}", b"") as reply:
            answer = json.load(reply)
    return answer
"""


class Recorder:
    """A call reports its start, and then has its effect. Each answer waits for `pause` and for that stage's gate."""

    def __init__(self, pause=0.0):
        self.pause = pause
        self.starts, self.effects = [], []
        self.running = []
        """The orders whose tools wait for an answer now."""
        self.after_start, self.after_effect = threading.Event(), threading.Event()
        self.open()
        self._lock = threading.Lock()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.recorder = self
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def tool(self, **keys):
        """A keyed tool that charges `input.order` here, through a host list."""
        address = f"127.0.0.1:{self._http.server_port}"
        return {
            "id": "charge",
            "execute": _CHARGE,
            "schema": {"input": {"type": "object", "properties": {"order": {"type": "string"}}}},
            "config": {"url": f"http://{address}"},
            "network": [address],
            "idempotency_key": "charge:{{ input.order }}",
            **keys,
        }

    def receipts(self, order):
        """The output that went with each of an order's effects."""
        return [{"receipt": number} for number, each in enumerate(self.effects) if each == order]

    def open(self):
        self.after_start.set()
        self.after_effect.set()

    def hear(self, stage, order):
        heard, gate = (self.starts, self.after_start) if stage == "start" else (self.effects, self.after_effect)
        with self._lock:
            number = len(heard)
            heard.append(order)
        self.running.append(order)
        time.sleep(self.pause)
        gate.wait()
        self.running.remove(order)
        return {"receipt": number}

    def close(self):
        self.open()
        self._http.shutdown()
        self._http.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.dumps(self.server.recorder.hear(*self.path.strip("/").split("/"))).encode()
        try:
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
        except OSError:
            pass  # The tool was killed.

    def log_message(self, *_):
        pass
