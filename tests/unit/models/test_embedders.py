import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
from pydantic import ValidationError

from mnemolog.errors import ModelUnavailable
from mnemolog.models.cooldown import Cooldown
from mnemolog.models.embedder import unit_vectors
from mnemolog.models.onnx import ModelSource
from mnemolog.models.settings import DEFAULT_EMBEDDER, EmbedderSettings
from tests.support.fakes import WordEmbedder
from tests.unit.models.openai_server import serving


@pytest.fixture
def server():
    with serving() as server:
        yield server


def openai_embedder(server, **settings):
    return EmbedderSettings(provider="openai", base_url=server.url, **settings).build()


def embed_with_no_hub(**variables):
    """Embed in a process whose hub is a port of ours that refuses connections."""
    code = (
        "from mnemolog.models.settings import EmbedderSettings\n"
        "print(EmbedderSettings().build().embed(['x']).shape)"
    )
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "no_proxy": "127.0.0.1",
        }
        environment = os.environ | hub | variables
        return subprocess.run(
            [sys.executable, "-c", code], env=environment, capture_output=True, text=True
        )


def test_a_cached_model_needs_no_network():
    ModelSource(DEFAULT_EMBEDDER).find()
    assert embed_with_no_hub().stdout.strip() == "(1, 384)"


def test_an_absent_hub_fails_without_retries_and_names_the_way_out(tmp_path):
    error = embed_with_no_hub(HF_HUB_CACHE=str(tmp_path)).stderr
    assert "ModelUnavailable: Could not download" in error
    assert "set `path`" in error
    assert "Retrying" not in error


def test_a_model_is_read_from_a_folder(tmp_path):
    for file in ModelSource(DEFAULT_EMBEDDER).find():
        shutil.copyfile(file, tmp_path / file.name)
    from_hub, from_folder = EmbedderSettings().build(), EmbedderSettings(path=tmp_path).build()
    assert np.array_equal(from_folder.embed(["kayak"]), from_hub.embed(["kayak"]))
    assert from_folder.name != from_hub.name
    assert EmbedderSettings(path=tmp_path, model=DEFAULT_EMBEDDER).build().name == from_hub.name


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([], "has no tokenizer.json"),
        (["tokenizer.json"], "has no onnx/model_quantized.onnx or"),
        (["tokenizer.json", "model.onnx"], "Could not load"),
    ],
)
def test_a_bad_folder_is_explained_at_first_use(tmp_path, files, message):
    for name in files:
        (tmp_path / name).write_text("damaged")
    embedder = EmbedderSettings(path=tmp_path).build()
    with pytest.raises(ModelUnavailable, match=message):
        embedder.embed(["one", "two"])


@pytest.mark.parametrize(
    "settings",
    [
        {"base_url": "http://127.0.0.1"},
        {"provider": "openai", "path": "model"},
        {"provider": "openai", "base_url": "localhost"},
        {"modle": "typo"},
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(settings):
    with pytest.raises(ValidationError):
        EmbedderSettings(**settings)


def test_openai_gets_the_model_size_and_key_in_batches_and_its_usage_is_counted(server):
    settings = EmbedderSettings(
        provider="openai", base_url=server.url, model="large", dimensions=8, api_key="sk-secret"
    )
    tokens = []
    embedder = settings.build(on_usage=tokens.append)
    assert unit_vectors(embedder, ["x"] * 2100).shape == (2100, 8)
    assert {(r["model"], r["key"]) for r in server.requests} == {("large", "Bearer sk-secret")}
    assert sum(tokens) == 3 * 2100
    assert embedder.name == "openai:large:8"
    assert "sk-secret" not in repr(settings)


def test_a_server_that_takes_few_texts_at_once_gets_smaller_batches_from_then_on(server):
    server.most, texts = 10, [f"text {n}" for n in range(50)]
    embedder = openai_embedder(server)
    assert np.allclose(embedder.embed(texts), WordEmbedder().embed(texts))
    server.requests.clear()
    embedder.embed(texts)
    assert max(len(request["input"]) for request in server.requests) <= 10

    server.most = 0
    with pytest.raises(ModelUnavailable, match="HTTP 400"):
        embedder.embed(texts)


def test_a_first_embedding_without_its_index_is_accepted(server):
    server.omits_zero, texts = True, ["one", "two", "three"]
    assert np.allclose(openai_embedder(server).embed(texts), WordEmbedder().embed(texts))


def test_openais_own_key_is_not_sent_to_another_server(server, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer sk-secret")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    openai_embedder(server).embed(["x"])
    assert "sk-secret" not in server.requests[0]["key"]


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((401, {"error": {"message": "bad key sk-secret"}}), "HTTP 401"),
        ((500, {}), "HTTP 500"),
        ((200, {"page": "welcome"}), "holds no embeddings"),
        ((200, "text"), "holds no embeddings"),
    ],
)
def test_a_servers_failure_is_explained_and_remembered(server, reply, message):
    server.reply = reply
    embedder = openai_embedder(server, api_key="sk-secret")
    for _ in range(2):
        with pytest.raises(ModelUnavailable, match=message) as caught:
            embedder.embed(["x"])
        assert "sk-secret" not in str(caught.value)
    assert len(server.requests) == 1


def test_a_failure_is_forgotten_after_its_time():
    cooldown, attempts = Cooldown(0), []
    with pytest.raises(ModelUnavailable), cooldown.attempt():
        raise ModelUnavailable("down")
    with cooldown.attempt():
        attempts.append("second")
    assert attempts == ["second"]


@pytest.mark.parametrize(
    "embed",
    [
        lambda texts: None,
        lambda texts: [[1.0]],
        lambda texts: [[1.0], [1.0, 2.0]],
        lambda texts: [[], []],
        lambda texts: [[float("nan")], [1.0]],
        lambda texts: {}[texts[0]],
    ],
)
def test_any_fault_of_an_own_embedder_is_an_outage_that_quotes_no_text(embed):
    own = type("Own", (), {"name": "own", "embed": staticmethod(embed)})()
    with pytest.raises(ModelUnavailable) as caught:
        unit_vectors(own, ["private", "words"])
    assert "private" not in str(caught.value)
