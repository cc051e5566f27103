"""`mnemolog worker` as a process, and a stand-in for a paid embedding server that it can call."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler

from tests.support.fakes import WordEmbedder
from tests.support.loopback import LoopbackServer


def until(condition, seconds=90):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition was not met in time."
        time.sleep(0.1)
    return value


def status_of(memory):
    parts = memory._engine.parts
    return memory._engine.core.run(parts.backend.status(list(parts.workers.all)))


class WorkerProcess:
    """`settings` are MNEMOLOG_* variables, in lower case and without that prefix."""

    def __init__(self, backend, *names, **settings):
        own = {f"MNEMOLOG_{name.upper()}": str(value) for name, value in settings.items()}
        if not any(name.startswith("embedder") for name in settings):
            own["MNEMOLOG_EMBEDDER"] = "none"
        self._log = backend.folder / f"worker-{os.urandom(4).hex()}.log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "mnemolog", "worker", *names, "--config", backend.file()],
                env={k: v for k, v in os.environ.items() if not k.startswith("MNEMOLOG_")} | own,
                stdout=log,
                stderr=log,
            )

    @property
    def output(self):
        return self._log.read_text()

    def partitions(self, name):
        """The partitions that it last said it has for a worker, or None."""
        assert self.process.poll() is None, self.output
        *said, last = self.output.split(f" {name} has partitions ")
        return json.loads(last.partition(".")[0]) if said else None

    def stop(self):
        """Ask it to shut down, and return its exit status."""
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()


class EmbeddingServer(LoopbackServer):
    """Speaks OpenAI's protocol. A request takes `delay` seconds, and waits if `hold` is set."""

    def __init__(self, delay=0.0):
        self.hold = False
        self.held = 0
        embedder, owner = WordEmbedder(dimensions=32), self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
                if owner.hold:
                    owner.held += 1
                    owner._released.wait()
                time.sleep(delay)
                data = [{"index": n, "embedding": v} for n, v in enumerate(embedder.embed(texts))]
                body = json.dumps({"data": data}).encode()
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._released = threading.Event()
        super().__init__(Handler)
        self._server.handle_error = lambda *_: None  # A worker was killed while it waited.
        self.start()
        url = f"{self.origin}/v1"
        self.settings = {"provider": "openai", "base_url": url, "timeout": 300}
        self.variables = {f"embedder__{name}": value for name, value in self.settings.items()}

    def release(self):
        """Answer the requests that are held."""
        self._released.set()

    def close(self):
        self.release()
        super().close()
