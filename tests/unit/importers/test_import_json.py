import json
from dataclasses import asdict
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mnemolog.errors import UnreadableFile
from mnemolog.producers.importers import Item, read_items

CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": "{}"}}
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "name": "Ana", "content": [{"type": "text", "text": "Find it"}]},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": ""},
]


def test_only_the_text_is_required(read):
    [item] = read("trip.jsonl", [{"text": "Hello"}])
    assert (item.kind, item.conversation, item.at, item.metadata) == ("message", "trip", None, {})
    assert item.message == {"role": "user", "content": "Hello"}


def test_synonyms_are_fields_and_the_rest_is_metadata(read):
    row = {"ID": 7, "Thread": "t", "Role": "AI", "Speaker": "Max", "Message": "Hi", "mood": [1]}
    assert read("a.jsonl", [row | {"createdAt": 1709285400}]) == [
        Item(
            where="line 1",
            kind="message",
            id="7",
            text="Hi",
            at=datetime(2024, 3, 1, 9, 30, tzinfo=UTC),
            metadata={"mood": [1]},
            conversation="t",
            message={"role": "assistant", "content": "Hi", "name": "Max"},
        )
    ]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.txt", "a"])
@pytest.mark.parametrize(
    "content",
    [
        json.dumps(CHAT),
        json.dumps(CHAT, indent=2),
        json.dumps({"messages": CHAT}),
        json.dumps({"messages": CHAT}, indent=2),
        "\r\n\r\n".join(map(json.dumps, CHAT)),
    ],
    ids=["list", "indented list", "document", "indented document", "lines"],
)
def test_openai_messages_are_kept_whole_in_any_layout(read, name, content):
    items = read(name, content)
    assert [item.message for item in items] == CHAT
    assert [item.text for item in items] == ["Be brief.", "Find it", "", ""]
    assert {item.conversation for item in items} == {"a"}


def test_each_transcript_is_a_conversation_of_its_own(read):
    said = [{"role": "user", "content": "hi"}]
    named = {"messages": said, "id": "run-7", "source": "airline", "reward": 1, "tools": [{}]}
    items = read("runs.jsonl", [named, {"messages": said}, said])
    assert [item.conversation for item in items] == ["run-7", "runs", "runs-2"]
    assert (items[0].source, items[0].metadata) == ("airline", {"reward": 1})
    assert len({item.id for item in items}) == 3


def test_the_conversation_option_only_replaces_the_default(read):
    rows = [{"text": "a"}, {"text": "b", "conversation": "own"}]
    assert [i.conversation for i in read("a.jsonl", rows, conversation="c")] == ["c", "own"]


def test_an_export_is_read_back_losslessly(read):
    base = {"at": "2024-03-01T09:30:00.000001+02:00", "metadata": {"a": None, "text": ""}}
    base |= {"source": None, "conversation": None, "message": None, "decision": None}
    message = {**CHAT[2], "refusal": None, "vendor": {"x": 1}}
    decision = {"context": {"k": 1}, "skills_used": ["s"], "result": None, "outcome": "won"}
    rows = [
        base | {"id": "n", "kind": "note", "text": " A note\r\n", "source": "crm"},
        base | {"id": "d", "kind": "decision", "text": "Buy?", "decision": decision},
        base | {"id": "m", "kind": "tool", "text": "", "conversation": "c", "message": message},
    ]
    for item, row in zip(read("out.jsonl", rows), rows, strict=True):
        kind = row["kind"].replace("tool", "message")
        at = datetime.fromisoformat(row["at"])
        assert asdict(item) == row | {"where": item.where, "kind": kind, "at": at}


@settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.text().filter(str.strip), st.integers(), st.sampled_from(["a.json", "a.jsonl"]))
def test_text_and_metadata_come_through_exactly(read, text, number, name):
    text += "x\ud800 \x00\u2028"
    [item] = read(name, [{"text": text, "n": number * 2**64}])
    assert (item.text, item.metadata) == (text, {"n": number * 2**64})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"text": "secret', "not valid JSON"),
        ('{"role": "user"}', "no text"),
        ('{"text": "secret", "role": "Ana"}', "role 'Ana' is unknown"),
        ('{"text": "secret", "kind": "poem"}', "kind 'poem' is unknown"),
        ('{"text": {"a": "secret"}}', "neither a string"),
        ('{"text": "secret", "text": "b"}', "same key twice"),
        ('{"text": "secret", "n": NaN}', "NaN"),
        ('{"text": "secret", "metadata": 3}', "not a JSON object"),
        ("42", "not an object"),
        pytest.param('{"text": "a", "n": ' + "[" * 150 + "]" * 150 + "}", "100 levels", id="deep"),
        pytest.param("[" * 100_000, "100 levels", id="very deep"),
    ],
)
def test_a_bad_row_stops_the_reading_or_is_handed_over(read, line, cause):
    content = f'{{"text": "one"}}\n\n{line}\n{{"text": "two"}}\n'
    with pytest.raises(UnreadableFile, match=f"a.jsonl, line 3: .*{cause}"):
        read("a.jsonl", content)
    errors = []
    assert [i.text for i in read("a.jsonl", content, on_error=errors.append)] == ["one", "two"]
    [error] = errors
    assert "secret" not in str(error)


def test_a_bad_element_of_an_array_is_named_by_its_line(read):
    with pytest.raises(UnreadableFile, match="line 3, item 2: it has no text"):
        read("a.json", '[\n{"text": "a"},\n{"role":\n"user"}]')


@pytest.mark.parametrize("tail", ['{"text": "b"', "oops]", "[" * 200])
def test_an_array_streams_and_its_damage_is_never_skipped(write, tail):
    items = read_items(write("a.json", '[{"text": "a"},\n' + tail), on_error=lambda error: None)
    assert next(items).text == "a"
    with pytest.raises(UnreadableFile, match="line 2"):
        next(items)
