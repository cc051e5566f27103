"""A loopback server that speaks OpenAI's embeddings protocol."""

import base64
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from tests.support.fakes import WordEmbedder


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"key": self.headers["Authorization"]})
        status, reply = self.server.reply or self.embeddings(request)
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def embeddings(self, request):
        texts = request["input"]
        if not 0 < len(texts) <= self.server.most or "" in texts:
            return 400, {"error": {"message": "bad input"}}
        vectors = WordEmbedder(dimensions=request.get("dimensions", 64)).embed(texts)
        data = [
            {"index": n, "embedding": base64.b64encode(np.float32(vector).tobytes()).decode()}
            for n, vector in enumerate(vectors)
        ]
        if self.server.omits_zero:  # As Gemini does.
            del data[0]["index"]
        # The protocol orders them by `index`, not by their place in the list.
        return 200, {"data": data[::-1], "usage": {"prompt_tokens": 3 * len(texts)}}

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.reply, server.most = [], None, 2048
        server.omits_zero = False
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
