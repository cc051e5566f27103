"""A write with an Idempotency-Key happens once."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mnemolog.apps.access import receipts
from mnemolog.apps.access.receipts import Receipts
from mnemolog.events.base import Write
from tests.support.serving import SpaceApi, api_of, bearer, client, command, new_key, ok, refused


def post(api, path, key, *, space="ada", headers=None, **body):
    headers = {"Idempotency-Key": key} | (headers or {})
    return api.post(f"/v1/{path}", params={"space": space}, json=body, headers=headers)


def test_one_write_lands_across_two_processes_and_a_kill(embedded):
    memory = embedded.open()
    with api_of(memory) as here:
        with command("serve", *embedded.arguments()) as (process, url), client(url) as there:
            with ThreadPoolExecutor(20) as pool:
                answers = list(
                    pool.map(lambda api: post(api, "records", "k", text="tea"), [here, there] * 10)
                )
            last = ok(post(there, "records", "last", text="coffee"))
            process.kill()
        assert ok(post(here, "records", "last", text="coffee")) == last
    assert len({ok(answer)["position"] for answer in answers}) == 1
    assert sum("Idempotent-Replayed" in answer.headers for answer in answers) == 19
    assert sum(isinstance(event, Write) for _, event in memory.events("ada")) == 2


def test_a_late_retry_undoes_nothing_and_a_receipt_holds_no_text(embedded):
    with api_of(embedded.open()) as api:
        ada = SpaceApi(api, "ada")
        saved = ok(post(api, "records", "save", text="secret-kayak"))
        undone = ok(post(api, "rollback", "undo", to=0))
        assert "secret-kayak" in str(undone["changes"])
        ada.post("erase", ids=[saved["id"]])
        ada.post("records", text="later")
    embedded.wipe()
    with api_of(embedded.open()) as api:
        assert ok(post(api, "records", "save", text="secret-kayak")) == saved
        assert ok(post(api, "rollback", "undo", to=0)) == undone | {"changes": None}
        assert SpaceApi(api, "ada").texts() == ["later"]
    assert not any(b"secret-kayak" in file.read_bytes() for file in embedded.folder.iterdir())


def test_a_key_belongs_to_one_request_caller_and_space(embedded):
    memory = embedded.open()
    mine, theirs, outsider = (new_key(memory.config, "write", *s) for s in ([], ["ada"], ["bob"]))
    with api_of(memory, mine) as api:
        refused(post(api, "records", "k", text=" "), 422, "InvalidInput")
        ok(post(api, "records", "k", text="tea"))
        refused(post(api, "records", "k", text="coffee"), 409, "KeyReused")
        refused(post(api, "records", "k", text="tea", headers=bearer(outsider)), 403, "Forbidden")
        ok(post(api, "records", "k", text="milk", headers=bearer(theirs)))
        ok(post(api, "records", "k", text="juice", space="bob"))
        assert SpaceApi(api, "ada").texts() == ["tea", "milk"]


def test_a_write_whose_receipt_was_lost_is_not_doubled(embedded):
    said = [{"role": "user", "content": "yes"}] * 2
    writes = {
        "records/batch": {"notes": [{"text": "tea"}] * 2},
        "short-term/messages": {"conversation": "chat", "messages": said},
        "long-term/decisions": {"query": "Sell?"},
        "working/task/errors": {"task_id": "t", "error": "no"},
    }
    space = embedded.open().space("ada")
    space.working.create_task("booking", id="t")
    for _ in range(2):
        with api_of(embedded.open()) as api:
            for path, body in writes.items():
                answer = post(api, path, path, **body)
                assert ok(answer) and "Idempotent-Replayed" not in answer.headers
        (embedded.folder / "log.db.receipts").unlink()
    assert [record.text for record in space.list()] == ["tea", "tea", "yes", "yes", "Sell?"]
    assert len(space.working.get_task("t").errors) == 1


async def test_a_dead_servers_claim_and_an_old_receipt_expire(embedded, monkeypatch):
    async def answer(text):
        return text

    store, now = Receipts(embedded.config()), time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    await store._claim("key", "request", "a server that died")
    retry = asyncio.ensure_future(store.once("key", "request", lambda: answer("first")))
    with pytest.raises(receipts.KeyReused):
        await store.once("key", "another", lambda: answer("never"))
    assert not retry.done()
    now += 6
    assert await retry == "first"
    now += receipts.KEPT_SECONDS - 1
    assert await store.once("key", "request", lambda: answer("second")) == "first"
    now += 2
    assert await store.once("key", "another", lambda: answer("second")) == "second"
    await store.close()
