import io
import json
import zipfile
from datetime import UTC, datetime

import pytest

from mnemolog.errors import UnreadableFile
from mnemolog.producers.importers import archives

AT = datetime(2024, 3, 1, 9, 30, tzinfo=UTC)


def node(name, parent, role, *parts, content_type="text", **more):
    content = {"content_type": content_type, "parts": list(parts)}
    message = {"id": name, "author": {"role": role}, "content": content, "create_time": None}
    return {name: {"id": name, "parent": parent, "message": message | more}}


def chatgpt(name="c1"):
    image = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://f"}
    hidden = {"is_visually_hidden_from_conversation": True}
    mapping = {
        "root": {"id": "root", "parent": None, "message": None},
        **node("a2", "t", "assistant", "A kayak.", create_time=AT.timestamp() + 60),
        **node("s", "root", "system", "Hidden", metadata=hidden),
        **node("u", "s", "user", image, "What is it?", content_type="multimodal_text"),
        **node("a1", "u", "assistant", "A discarded answer."),
        **node("r", "u", "assistant", "Hmm", content_type="thoughts"),
        **node("call", "r", "assistant", "search()", recipient="web"),
        **node("t", "call", "tool", "results"),
    }
    chat = {"id": name, "title": "Boats", "create_time": AT.timestamp(), "current_node": "a2"}
    return chat | {"mapping": mapping}


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in members.items():
            archive.writestr(name, json.dumps(value))
    return data.getvalue()


@pytest.mark.parametrize("current", ["a2", None])
def test_chatgpt_keeps_what_was_said_on_the_current_branch(read, current):
    items = read("conversations.json", [chatgpt() | {"current_node": current}])
    assert [(i.id, i.message["role"], i.text, (i.at - AT).seconds) for i in items] == [
        ("u", "user", "What is it?", 0),
        ("a2", "assistant", "A kayak.", 60),
    ]
    assert (items[0].conversation, items[0].source) == ("c1", "chatgpt")
    assert items[0].metadata == {"title": "Boats"}


def test_a_split_archive_is_read_in_order_and_branched_chats_stay_whole(read):
    members = {"x/conversations-001.json": [chatgpt("c2")], "x/conversations-000.json": [chatgpt()]}
    items = read("export.zip", zipped(members | {"x/user.json": {}}))
    assert [item.id for item in items] == ["u", "a2", "c2:u", "c2:a2"]
    assert items[2].where.startswith("x/conversations-001.json, line 1, item 1")


@pytest.mark.parametrize("mapping", [node("a2", "a2", "user", "loop"), {"a2": 3}])
def test_a_damaged_conversation_is_one_bad_row(read, mapping):
    errors = []
    items = read("c.json", [chatgpt() | {"mapping": mapping}, chatgpt()], on_error=errors.append)
    assert len(items) == 2
    assert ["item 1: this ChatGPT conversation is damaged" in str(e) for e in errors] == [True]


def test_claude_keeps_messages_and_attached_text(read):
    blocks = [{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": "Fine."}]
    attached = [{"file_name": "plan.txt", "extracted_content": "Go north"}]
    messages = [
        {"uuid": "m1", "sender": "human", "text": "Well?", "attachments": attached},
        {"uuid": "m2", "sender": "assistant", "text": "Hmm Fine.", "content": blocks},
        {"uuid": "m3", "sender": "assistant", "text": "", "content": []},
    ]
    dated = [message | {"created_at": "2024-03-01T09:30:00.000000Z"} for message in messages]
    chats = [{"uuid": "c", "name": "Plan", "chat_messages": dated}, {"chat_messages": []}]
    items = read("data.zip", zipped({"conversations.json": chats}))
    assert [(i.id, i.message and i.message["role"], i.text) for i in items] == [
        ("m1", "user", "Well?"),
        ("m1:attachment-1", None, "Go north"),
        ("m2", "assistant", "Fine."),
    ]
    assert {(i.conversation, i.source, i.at) for i in items} == {("c", "claude", AT)}


@pytest.mark.parametrize("key", [None, "results", "memories"])
def test_mem0_memories_become_notes(read, key):
    kept = {"hash": "9f", "user_id": "ana", "run_id": "r1", "role": "user"}
    memory = {"id": "m", "memory": "Likes tea", "metadata": {"k": 1}, "updated_at": None}
    rows = [memory | kept | {"created_at": "2024-03-01T01:30:00-08:00"}]
    [item] = read("mem0.json", {"count": 1, key: rows} if key else rows)
    assert (item.kind, item.id, item.text, item.at) == ("note", "m", "Likes tea", AT)
    assert (item.source, item.conversation, item.metadata) == ("mem0", "r1", kept | {"k": 1})


@pytest.mark.parametrize(
    ("member", "cause"), [("a.csv", "no conversations.json"), ("xl/workbook.xml", "spreadsheet")]
)
def test_another_archive_is_refused(read, member, cause):
    with pytest.raises(UnreadableFile, match=cause):
        read("a.csv", zipped({member: ""}))


def test_an_archive_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(archives, "MAX_FILE_BYTES", 100)
    with pytest.raises(UnreadableFile, match="limit of 100 bytes"):
        read("a.zip", zipped({"conversations.json": [chatgpt()]}))


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("\ue203At two.\ue204 \ue200cite\ue202turn0search1\ue202turn0news2\ue201", "At two."),
        ('See \ue200entity\ue202["city","Porto","in Portugal"]\ue201.', "See Porto."),
        ("See \ue200url\ue202the chart\ue202turn0search0\ue201.", "See the chart."),
        ("At two 【4:0†tides.pdf】. 【Note】 stays.", "At two. 【Note】 stays."),
        ("At two.:contentReference[oaicite:1]{index=1}", "At two."),
    ],
)
def test_chatgpts_citation_markup_leaves_only_the_words_that_were_shown(read, written, said):
    chat = {"mapping": node("a", None, "assistant", written), "current_node": "a"}
    assert [item.text for item in read("conversations.json", [chat])] == [said]


def test_a_voice_note_in_a_claude_export_is_its_text(read):
    blocks = [{"type": "voice_note", "title": "Plan", "text": "Row at dawn."}, {"type": "text"}]
    message = {"uuid": "m", "sender": "assistant", "text": "", "content": blocks}
    [item] = read("conversations.json", [{"uuid": "c", "chat_messages": [message]}])
    assert (item.message["role"], item.text) == ("assistant", "Row at dawn.")
