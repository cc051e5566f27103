"""Real servers on loopback, in a thread or as the command, and API keys for them."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import uvicorn

from mnemolog.apps.access.keys import Keys
from mnemolog.apps.http.app import create_app


def client(url, key=None):
    headers = {"Authorization": f"Bearer {key}"} if key else None
    return httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False)


@contextmanager
def running(app, port=0):
    """Gives the URL. The socket listens from the start, so there is nothing to wait for."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    if hasattr(app, "state"):
        app.state.is_stopping = lambda: server.should_exit
    with socket.socket(proto=socket.IPPROTO_TCP) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(("127.0.0.1", port))
        listener.listen()
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def api_of(memory, key=None, **options):
    with running(create_app(memory.aio, **options)) as url, client(url, key) as api:
        yield api


@contextmanager
def command(*arguments, **settings):
    """Runs `mnemolog ARGUMENTS` on a free port. Gives the process and its URL.

    `settings` are MNEMOLOG_* variables, in lower case and without that prefix.
    """
    line = [sys.executable, "-m", "mnemolog", *map(str, arguments), "--port", "0", "--json"]
    environment = os.environ | {
        f"MNEMOLOG_{name.upper()}": str(value)
        for name, value in (settings or {"embedder": "none"}).items()
    }
    with subprocess.Popen(line, stdout=subprocess.PIPE, env=environment) as process:
        try:
            yield process, json.loads(process.stdout.readline())["url"]
        finally:
            process.terminate()


def on_keys(config, work):
    async def run():
        async with Keys(config) as keys:
            return await work(keys)

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, run()).result()


def new_key(config, role, *spaces):
    """With no spaces, a key for all of them."""
    return on_keys(config, lambda keys: keys.create(role=role, spaces=spaces or None))[1]


def revoke(config, secret):
    on_keys(config, lambda keys: keys.revoke(secret))


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def refused(response, code, error):
    """Check an error's code and shape, and give its message."""
    assert response.status_code == code, response.text
    assert response.json() == {"error": error, "message": response.json()["message"]}
    return response.json()["message"]


class SpaceApi:
    """One space over HTTP. Keyword arguments are the body of a POST, and otherwise the query."""

    def __init__(self, api, space):
        self.api, self.space = api, space

    def post(self, path, query=None, /, **body):
        params = {"space": self.space} | (query or {})
        return ok(self.api.post(f"/v1/{path}", params=params, json=body))

    def get(self, path, /, **query):
        return ok(self.api.get(f"/v1/{path}", params={"space": self.space} | query))

    def delete(self, path, /, **query):
        return ok(self.api.delete(f"/v1/{path}", params={"space": self.space} | query))

    def texts(self, **query):
        return [record["text"] for record in self.get("records", **query)["items"]]
