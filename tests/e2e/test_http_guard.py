"""Who may reach the server at all. Every socket here is on loopback."""

import http.client
import socket
import subprocess
import sys

import pytest

from mnemolog.apps.http import listen
from mnemolog.apps.http.address import Address
from mnemolog.apps.http.app import create_app
from mnemolog.apps.http.guard import MAX_BODY_BYTES
from mnemolog.extras import install_command
from tests.support.cli import run
from tests.support.serving import api_of, bearer, client, new_key, ok, refused, revoke, running

COMMANDS = [["serve"], ["mcp", "--space", "ada", "--port", "0"]]


@pytest.fixture
def listened(monkeypatch):
    """Stands in for the listener, so that no address is bound even if a refusal is missing."""
    monkeypatch.setenv("MNEMOLOG_EMBEDDER", "none")
    addresses = []
    monkeypatch.setattr(listen, "listen", lambda app, address, _: addresses.append(address))
    return addresses


@pytest.mark.parametrize("command", COMMANDS)
def test_only_loopback_is_served_without_a_live_key(embedded, listened, command):
    line = [*command, *embedded.arguments()]
    revoke(embedded.config(), new_key(embedded.config(), "admin"))
    exposed = [["--host", host] for host in ("0.0.0.0", "::", "", "192.0.2.1", "127.0.0.1.test")]
    for options in [*exposed, ["--allow-host", "memory.test"]]:
        assert "mnemolog keys create" in run(*line, *options, exit_code=1).stderr
    assert listened == []
    run(*line)
    new_key(embedded.config(), "read")
    run(*line, "--host", "0.0.0.0")
    assert [address.host for address in listened] == ["127.0.0.1", "0.0.0.0"]


def test_a_web_page_cannot_reach_a_loopback_server(embedded):
    memory = embedded.open()
    with api_of(memory) as api:
        port = api.base_url.port
        for headers in [
            {"Host": f"rebound.test:{port}"},
            {"Host": f"rebound.test:{port}", "Origin": f"http://rebound.test:{port}"},
            {"Host": "127.0.0.1.test"},
            {"Host": "localhost:1@rebound.test"},
            {"Origin": "https://page.test"},
            {"Origin": "null"},
            {"Origin": f"http://127.0.0.1:{port + 1}"},
            {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        ]:
            saving = api.post("/v1/records?space=ada", json={"text": "a"}, headers=headers)
            refused(saving, 403, "Forbidden")
            refused(api.get("/health", headers=headers), 403, "Forbidden")
        for headers in [
            {"Host": f"[::1]:{port}"},
            {"Host": f"LOCALHOST:{port}", "Origin": f"http://localhost:{port}"},
            {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
        ]:
            ok(api.get("/v1/spaces", headers=headers))
    assert memory.events() == []


@pytest.mark.parametrize(
    ("address", "other_name"), [(Address(host="0.0.0.0"), 200), (Address(names=("A.test",)), 403)]
)
def test_an_exposed_app_needs_a_key_even_if_there_is_none(embedded, address, other_name):
    memory = embedded.open()
    # The app is only told of the address. It runs on loopback like every other.
    with api_of(memory, address=address) as api:
        refused(api.get("/v1/spaces"), 401, "Unauthorized")
        key = bearer(new_key(memory.config, "read"))
        ok(api.get("/v1/spaces", headers=key | {"Host": "a.test", "Origin": "https://a.test"}))
        assert api.get("/v1/spaces", headers=key | {"Host": "b.test"}).status_code == other_name


def test_a_body_is_refused_before_it_is_read(embedded):
    memory = embedded.open()

    def answer(headers, sent=b""):
        """The request is never finished, so only an early refusal can answer it."""
        connection = http.client.HTTPConnection("127.0.0.1", api.base_url.port, timeout=20)
        connection.putrequest("POST", "/v1/records?space=ada")
        for header in headers.items():
            connection.putheader(*header)
        connection.endheaders(sent)
        status = connection.getresponse().status
        connection.close()
        return status

    with api_of(memory) as api:
        over = MAX_BODY_BYTES + 1
        assert answer({"Content-Length": over}) == 413
        assert answer({"Transfer-Encoding": "chunked"}, b"%x\r\n%b" % (over, b" " * over)) == 413
        full = b'{"text": "a"}'.ljust(MAX_BODY_BYTES)
        for content in (full, iter([full[:5], full[5:]])):
            headers = {"Content-Type": "application/json"}
            ok(api.post("/v1/records?space=ada", content=content, headers=headers))
        new_key(memory.config, "read")
        assert answer({"Content-Length": 10}) == 401
    assert len(memory.space("ada").list()) == 2


def test_a_route_added_later_needs_a_key_too(embedded):
    memory = embedded.open()
    app = create_app(memory.aio)
    app.get("/added")(lambda: "here")
    key = new_key(memory.config, "read")
    with running(app) as url, client(url) as api:
        refused(api.get("/added"), 401, "Unauthorized")
        assert ok(api.get("/added", headers=bearer(key))) == "here"


def test_a_port_in_use_is_explained(embedded, monkeypatch):
    monkeypatch.setenv("MNEMOLOG_EMBEDDER", "none")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run("serve", "--port", taken.getsockname()[1], *embedded.arguments(), exit_code=1)
    assert "in use. Choose another --host or --port" in result.stderr


@pytest.mark.parametrize(("command", "extra"), [(COMMANDS[0], "server"), (COMMANDS[1], "mcp")])
def test_a_missing_extra_is_named(embedded, command, extra):
    script = (
        "import sys; sys.modules |= dict.fromkeys(['fastapi', 'starlette', 'uvicorn', 'mcp']);"
        "from mnemolog.apps.cli import main; main()"
    )
    line = [sys.executable, "-c", script, *command, *embedded.arguments()]
    result = subprocess.run(line, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert result.stderr.endswith(f"{extra} extra. To install it: {install_command(extra)}\n")
