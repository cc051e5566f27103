"""With `redact`, no secret reaches the log, the recorded queries or a model."""

import asyncio
import json
import time

import pytest

from mnemolog import MemoryConfig
from mnemolog.errors import ConfigError, InvalidInput

CARD, KEY = "4111111111111111", "sk-proj-" + "a1B2c3D4e5" * 5
SAID = f"I paid with {CARD} and {KEY}"
CLEAN = "I paid with [redacted card] and [redacted api key]"


class Listener:
    name = "listener"

    def __init__(self):
        self.heard = []

    def embed(self, texts):
        self.heard += texts
        return [[1.0, len(text)] for text in texts]


def test_no_write_or_read_logs_a_secret(backend, tmp_path):
    memory = backend.open(redact=True, embedder=(listener := Listener()))
    user = memory.space("ana")
    saved = user.save(SAID, metadata={"card": int(CARD), "order_id": 5555555555554444})
    assert saved.redacted == ("api_key", "card")
    assert user.get(saved.id).text == CLEAN
    assert user.get(saved.id).metadata == {"card": "[redacted card]", "order_id": 5555555555554444}
    assert user.save("Nothing secret").redacted == ()

    function = {"name": "pay", "arguments": json.dumps({"id": int(CARD)})}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": SAID}]},
        {
            "role": "assistant",
            "tool_calls": [{"id": "1", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": "1", "content": SAID},
    ]
    batch = user.short_term.add_messages("chat", messages)
    assert [each.redacted for each in batch] == [saved.redacted, ("card",), saved.redacted]
    [call] = user.get(batch[1].id).message["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == {"id": "[redacted card]"}
    user.short_term.save_context("chat", {"said": [SAID]}, preferences={"said": SAID})
    task = user.working.create_task("pay").id
    user.working.update_task_status(task, "running", current_step=SAID)
    user.working.record_skill_execution(task, "pay", {"said": SAID})
    user.working.record_error(task, SAID)
    decision = user.long_term.store_decision(SAID, {"said": SAID}, ["pay"], SAID)
    user.long_term.update_feedback(decision.id, SAID)
    user.semantic.create_entity("Account", "main", {"said": SAID})
    user.semantic.state_fact("user", "pays_with", CARD)
    (file := tmp_path / "notes.txt").write_text(SAID)
    assert user.import_file(file).redacted == saved.redacted
    assert user.import_file(file).unchanged == 1

    hits = user.search(SAID, where={"card": int(CARD)})
    assert ([hit.id for hit in hits], hits.redacted) == ([saved.id], saved.redacted)
    user.semantic.infer_decision_pattern("pay", {"said": SAID, "password": KEY[-20:]})
    assert not user.semantic.mentions(KEY) and not user.semantic.facts(KEY)
    built = user.build_context("chat", message=SAID, system=f"Use {KEY}")
    assert (built.messages[-1]["content"], built.redacted) == (CLEAN, saved.redacted)
    history = [*messages, {"role": "assistant", "content": SAID}]
    history.append({"role": "user", "content": f"And {CARD}?"})
    assert user.build_context("own", history=history).messages[-1] == history[-1]

    memory.flush()
    assert memory.explain(built.query_id).prompt.messages == built.messages
    logged = [*memory.events("ana", limit=1000), *memory.queries("ana")]
    everything = repr(logged) + repr(listener.heard)
    assert "[redacted card]" in repr(listener.heard) and "And [redacted card]?" in repr(logged)
    assert CARD not in everything and KEY[-20:] not in everything
    assert memory.verify().ok


def test_it_is_off_unless_asked_for(user):
    assert user.get(user.save(SAID).id).text == SAID


def test_a_function_takes_the_place_of_the_rules_and_is_applied_once(embedded):
    user = embedded.open(redact=lambda text: text.replace("e", "ee")).space("ana")
    saved = user.short_term.add_message("the chat", "user", f"tea {CARD}", metadata={"k": "e"})
    record = user.get(saved.id)
    assert (record.text, record.metadata) == (f"teea {CARD}", {"k": "ee"})
    assert (record.role, record.conversation, saved.redacted) == ("user", "the chat", ("custom",))


@pytest.mark.parametrize("function", [lambda text: None, lambda text: 1 / 0])
def test_a_function_that_fails_lets_nothing_through(embedded, function):
    memory = embedded.open(redact=function)
    for call in (memory.space("ana").save, memory.space("ana").search):
        with pytest.raises(InvalidInput, match=r"`redact` function .* Nothing was logged"):
            call(SAID)
    assert not memory.events("ana") and not memory.queries("ana")


async def test_writes_keep_the_order_of_their_calls(embedded):
    memory = embedded.open(redact=lambda text: time.sleep(0.1 * (text == "slow")) or text)
    slow, quick = await asyncio.gather(*map(memory.space("ana").aio.save, ("slow", "quick")))
    assert slow.position < quick.position


def test_the_setting_takes_a_flag_or_a_functions_name(monkeypatch):
    for written, value in {"true": True, "0": False, "json:dumps": json.dumps}.items():
        monkeypatch.setenv("MNEMOLOG_REDACT", written)
        assert MemoryConfig.load().redact is value
    with pytest.raises(ConfigError, match="redact: must be true, false, a function"):
        MemoryConfig(redact="cards")
