"""Many tenants on one API: keys by prefix and with several roles, rate limits and quotas."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from mnemolog.apps.access import allowances
from tests.support.cli import run, run_json
from tests.support.serving import SpaceApi, api_of, bearer, new_key, ok, refused

NOON = 20_000 * 86400 + 12 * 3600


@pytest.fixture
def now(monkeypatch):
    now = SimpleNamespace(seconds=NOON + 15)
    monkeypatch.setattr(allowances, "time", SimpleNamespace(time=lambda: now.seconds))
    return now


def save(api, space, text="kayak", **options):
    return api.post("/v1/records", params={"space": space}, json={"text": text}, **options)


def test_a_key_has_a_role_for_a_prefix_and_others_elsewhere(embedded):
    memory, where = embedded.open(), embedded.arguments()
    for name in ("acme/ann", "acme/bo", "acme-rival", "acme", "handbook", "handbook2", "docs/a"):
        memory.space(name).save(f"kayak of {name}", id="n")
    rules = [
        "--also",
        "read",
        "handbook",
        "--also",
        "admin",
        "acme/bo",
        "--also-prefix",
        "read",
        "docs/",
    ]
    key = run_json("keys", "create", "--prefix", "acme/", *rules, *where)["key"]
    assert "write in those starting 'acme/'" in run("keys", "list", *where).stdout
    covered = ["acme/ann", "acme/bo", "docs/a", "handbook"]
    with api_of(memory, key) as api:
        assert ok(api.get("/v1/spaces"))["items"] == covered
        hits = ok(api.post("/v1/search?all_spaces=true", json={"query": "kayak", "limit": 9}))[
            "hits"
        ]
        assert sorted(hit["space"] for hit in hits) == covered
        ok(save(api, "acme/new"))
        for name in ("handbook", "docs/a", "acme-rival", "acme", "handbook2"):
            refused(save(api, name), 403, "Forbidden")
        asked = {"conversation": "c", "message": "kayak?"}
        built = SpaceApi(api, "acme/ann").post("context", **asked, shared=["handbook"])
        assert "kayak of handbook" in str(built["messages"])
        shared = asked | {"shared": ["handbook2"]}
        refused(api.post("/v1/context?space=acme/ann", json=shared), 403, "Forbidden")
        refused(api.post("/v1/erase?space=acme/ann", json={"ids": ["n"]}), 403, "Forbidden")
        ok(api.post("/v1/erase?space=acme/bo", json={"ids": ["n"]}))
        refused(api.get("/v1/status"), 403, "Forbidden")

        options = ["--all-spaces", "--role", "read", "--also", "admin", "acme"]
        auditor = bearer(run_json("keys", "create", *options, *where)["key"])
        ok(api.get("/v1/status", headers=auditor))
        ok(save(api, "acme", headers=auditor))
        refused(save(api, "handbook", headers=auditor), 403, "Forbidden")
        refused(api.post("/v1/flush", headers=auditor), 403, "Forbidden")
    assert "empty" in run("keys", "create", "--prefix", "", *where, exit_code=1).stderr


def test_a_rate_limit_is_for_one_key_and_holds_across_servers(backend, now):
    memory = backend.open(api={"requests_per_minute": 5})
    busy, quiet = (new_key(memory.config, "write", "u") for _ in range(2))
    with api_of(memory, busy) as one, api_of(memory, busy) as other:
        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(lambda api: save(api, "u"), [one, other] * 6))
        assert sorted(each.status_code for each in answers) == [200] * 5 + [429] * 7
        assert len(memory.space("u").list()) == 5
        refused(late := one.get("/v1/records?space=u"), 429, "TooManyRequests")
        assert late.headers["Retry-After"] == "45"
        ok(one.get("/ready"))
        ok(save(one, "u", headers=bearer(quiet)))
        now.seconds += 45
        ok(save(other, "u"))


def test_a_quota_stops_only_new_content_in_its_own_space(embedded, now):
    memory = embedded.open(api={"space_bytes_per_day": 250})
    with api_of(memory) as api:
        once = {"Idempotency-Key": "k"}
        first, again = (ok(save(api, "u", "a" * 100, headers=once)) for _ in range(2))
        second = ok(save(api, "u", "b" * 100))
        refused(full := save(api, "u", "c" * 100), 429, "TooManyRequests")
        assert (first, full.headers["Retry-After"]) == (again, str(12 * 3600 - 15))
        refused(save(api, "other", "d" * 300), 422, "LimitExceeded")
        ok(save(api, "other", "d" * 200))
        user = SpaceApi(api, "u")
        user.post("revert", ids=[first["id"]])
        user.post("erase", ids=[second["id"]])
        now.seconds += 12 * 3600
        ok(save(api, "u", "c" * 100))
        assert user.texts() == ["c" * 100]
