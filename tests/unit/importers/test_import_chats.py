"""A chat between people keeps its speakers and times, or is refused. The people are fiction."""

import io
import json
import zipfile

import pytest

from mnemolog.errors import UnreadableFile
from mnemolog.producers.importers import read_items


def turns(items):
    return [(i.message.get("name"), i.text, f"{i.at:%Y-%m-%d %H:%M}") for i in items]


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, value in members.items():
            archive.writestr(name, value if isinstance(value, str) else json.dumps(value))
    return data.getvalue()


def slack(user, text, ts="1709630100.000100", **more):
    return {"type": "message", "user": user, "text": text, "ts": ts} | more


WORKSPACE = {
    "users.json": [{"id": "U1", "name": "marta", "profile": {"real_name": "Marta Sá"}}],
    "channels.json": [{"name": "rowing"}],
    "rowing/2024-03-05.json": [
        slack("U2", "<@U2> has joined the channel", subtype="channel_join"),
        slack("U1", "Oars &amp; <https://example.org/m|a map> in <#C1|shed> &lt;3"),
        slack("U2", "Thanks <@U1>, <!here>", "1709630160.000200"),
        slack("U2", "", "1709630170.000200", files=[{"name": "pier.jpg"}]),
    ],
}


@pytest.mark.parametrize("is_zipped", [True, False])
def test_a_slack_workspace_has_names_channels_and_plain_text(write, is_zipped):
    if is_zipped:
        path = write("export.zip", zipped(WORKSPACE))
    else:
        path = min(write(name, value).parent for name, value in WORKSPACE.items())
    items = list(read_items(path))
    assert turns(items) == [
        ("Marta Sá", "Oars & a map (https://example.org/m) in #shed <3", "2024-03-05 09:15"),
        ("U2", "Thanks @Marta Sá, @here", "2024-03-05 09:16"),
    ]
    assert {(item.conversation, item.source) for item in items} == {("rowing", "slack")}


def test_slacks_api_reply_is_put_in_order_and_a_bot_keeps_its_name(read):
    bot = slack(None, "Low tide", "1709630160.000200", subtype="bot_message", username="Claude")
    first = slack("U1", "Tide?", user_profile={"real_name": "Marta"})
    items = read("history.json", {"ok": True, "messages": [bot, first]})
    assert [turn[:2] for turn in turns(items)] == [("Marta", "Tide?"), ("Claude", "Low tide")]


@pytest.mark.parametrize(
    "opening",
    [
        "25/03/2024, 21:15 - ",
        "3/25/24, 9:15\u202fPM - ",
        "25/3/24 9:15 p.\xa0m. - ",
        "25.03.24, 21:15 - ",
        "[25/03/2024, 21:15:07] ",
        "\u200e[3/25/24, 9:15:07\u202fPM] ",
        "[25.3.2024 klo 21.15.07] ",
        "25-03-2024 21:15 - ",
        "2024/3/25 下午9:15 - ",
        "2024. 3. 25. 오후 9:15 - ",
        "٢٥\u200f/٣\u200f/٢٠٢٤، ٩:١٥ م - ",
    ],
)
def test_whatsapp_is_read_in_each_phones_style(read, opening):
    lines = [
        f"{opening}Messages and calls are end-to-end encrypted. Tap to learn more.",
        f"{opening}Rowers: \u200eMarta added Jon",
        f"{opening}~\u202fMarta: Bring: oars\r\n\r\nand tea <This message was edited>",
        f'{opening}Jon changed the subject to "Plan: B"',
        f"{opening}\u202a+351 900 000 000\u202c: <Media omitted>",
        f"{opening}Me: Yes",
        f'{opening}Jon "JJ":\xa0No',
    ]
    assert turns(read("chat.txt", "\r\n".join(lines), timezone="UTC")) == [
        ("Marta", "Bring: oars\n\nand tea", "2024-03-25 21:15"),
        ("Me", "Yes", "2024-03-25 21:15"),
        ('Jon "JJ"', "No", "2024-03-25 21:15"),
    ]


def test_whatsapps_zip_is_read_and_an_unsure_date_is_not_guessed(read):
    archive = zipped({"_chat.txt": "[05/03/2024, 12:15:00 AM] Jon: Hi\n", "photo.jpg": "x"})
    with pytest.raises(UnreadableFile, match=r"_chat.txt, line 1: .*--date-order"):
        read("chat.zip", archive)
    got = read("chat.zip", archive, date_order="dmy", timezone="UTC")
    assert turns(got) == [("Jon", "Hi", "2024-03-05 00:15")]


def test_a_pasted_or_dated_line_stays_in_its_message(read):
    said = "Our plan:\n26/03/2024 10:00 - Dentist\n[20/03/2024, 18:02] Jon: Go"
    lines = [said, "My CV 2024.pdf (file attached)", "The pier \u200eimage omitted"]
    chat = "".join(f"25/03/2024, 09:15 - Info Desk: {line}\n" for line in lines)
    assert [item.text for item in read("a.txt", chat)] == [said, "The pier"]


def test_me_names_the_speaker_who_is_the_user(read):
    chat = "25/03/2024, 09:15 - Marta: I row\n25/03/2024, 09:16 - Jon: I swim\n"
    assert [i.message.get("name") for i in read("a.txt", chat, me="Jon")] == ["Marta", None]
    decomposed = chat.replace("Jon", "Jo\u0308rg")
    assert read("a.txt", decomposed, me="J\u00f6rg")[1].message.get("name") is None
    with pytest.raises(UnreadableFile, match=r"called 'Ana'. Its speakers are: 'Marta', 'Jon'"):
        read("a.txt", chat, me="Ana")


@pytest.mark.parametrize(
    "text",
    [
        "25/03/2024, 09:15 - went rowing\n26/03/2024, 09:15 - rested\n",
        "[2024-03-25 09:15:00] INFO: started\n[2024-03-25 09:15:01] app.ERROR: stopped\n",
        "09:00 Talk: oars\n10:00 Lunch: soup\n11:00 Talk: hulls\n",
        "2024-03-25 09:15 - Ran\n2024-03-26 20:00 - Idea: a kayak\n2024-03-27 08:00 - Moved\n",
    ],
)
def test_a_diary_a_log_and_an_agenda_are_still_notes(read, text):
    assert [(item.kind, item.text) for item in read("a.txt", text)] == [("note", text.strip())]


def telegram(number, *messages):
    first = {"id": 1, "type": "service", "date": "2024-03-05T09:00:00", "actor": "Jon", "text": ""}
    return {"name": "Jon", "type": "personal_chat", "id": number, "messages": [first, *messages]}


def test_telegram_keeps_links_whole_and_chats_apart(read):
    said = {"id": 2, "type": "message", "date": "2024-03-05T10:15:00", "from": "Jon"}
    said["date_unixtime"] = "1709630100"
    link = {"type": "text_link", "text": "map", "href": "https://example.org"}
    chats = [
        telegram(7, said | {"text": ["The ", link, " is ", {"type": "bold", "text": "new"}]}),
        telegram(8, said | {"text": "I live in Graz", "forwarded_from": "Ilse"}),
    ]
    items = read("result.json", {"about": "Your data", "chats": {"list": chats}})
    assert turns(items) == [
        ("Jon", "The map (https://example.org) is new", "2024-03-05 09:15"),
        ("Ilse", "I live in Graz", "2024-03-05 09:15"),
    ]
    assert [item.id for item in items] == ["telegram-7-2", "telegram-8-2"]
    assert [item.conversation for item in items] == ["Jon-7", "Jon-8"]
    assert read("result.json", chats[0])[0].id == items[0].id


def test_sharegpts_tool_turns_are_calls_with_their_results(read):
    calls = [{"name": "tides", "arguments": {"port": "Porto"}}, {"name": "wind"}]
    said = [
        ("human", "Can I row?"),
        ("function_call", json.dumps(calls)),
        ("observation", '[{"high": "14:10"}, "calm"]'),
        ("bard", "Yes."),
        ("function_call", "not JSON"),
        ("observation", "I live in Graz"),
    ]
    chat = {"conversations": [{"from": who, "value": value} for who, value in said]}
    messages = [item.message for item in read("a.json", [chat])]
    roles = ["user", "assistant", "tool", "tool", "assistant", "assistant", "tool"]
    assert [message["role"] for message in messages] == roles
    asked = messages[1]["tool_calls"]
    assert asked[0]["function"] == {"name": "tides", "arguments": '{"port": "Porto"}'}
    assert [(m["tool_call_id"], m["content"]) for m in messages[2:4]] == [
        (asked[0]["id"], '{"high": "14:10"}'),
        (asked[1]["id"], "calm"),
    ]


@pytest.mark.parametrize(
    "content",
    [
        {"content": [{"type": "text", "value": "I row"}]},
        {"content": [{"type": "text", "content": "I row"}]},
        {"content": [{"type": "text", "text": {"value": "I row", "annotations": []}}]},
        {"content": [{"text": "I row"}, {"image": {"format": "png"}}]},
        {"content": ["I row"]},
        {"parts": [{"text": "Hmm", "thought": True}, {"text": "I row"}]},
        {"message": {"role": "user", "content": [{"type": "text", "value": "I row"}]}},
    ],
)
def test_a_content_part_gives_its_text_under_any_spelling(read, content):
    [item] = read("a.jsonl", [{"role": "user"} | content])
    assert item.text == "I row"
    assert {"type": "text", "text": "I row"} in item.message["content"]


def test_a_part_of_an_unknown_kind_is_refused_and_a_picture_is_kept(read):
    picture = [{"type": "image_url", "image_url": {"url": "https://example.org/a.png"}}]
    assert read("a.jsonl", [{"role": "user", "content": picture}])[0].message["content"] == picture
    with pytest.raises(UnreadableFile, match="part of the type 'rich' has no text"):
        read("a.jsonl", [{"role": "user", "content": [{"type": "rich", "runs": ["I row"]}]}])


def test_the_mcp_servers_memory_is_a_models_notes(read):
    entity = {"name": "Marta", "entityType": "person", "observations": ["Rows", "Likes tea"]}
    relation = {"from": "Marta", "to": "North Club", "relationType": "member_of"}
    lines = [{"type": "entity"} | entity, {"type": "relation"} | relation]
    texts = ["Marta (person): Rows", "Marta (person): Likes tea", "Marta member of North Club"]
    for content in (
        "\n".join(map(json.dumps, lines)),
        {"entities": [entity], "relations": [relation]},
    ):
        notes = [item for item in read("memory.json", content) if item.kind == "note"]
        assert [(item.text, item.source) for item in notes] == [(text, "mcp") for text in texts]


@pytest.mark.parametrize(
    "row",
    [
        {"user": "Jon", "text": "I row", "ts": 1709630100},
        {"sender_id": 5, "sender_name": "Jon", "body": "I row", "sent_date": "2024-03-05 09:15"},
        {"author": {"id": 5, "name": "Jon"}, "content": "I row", "time_utc": "2024-03-05T09:15Z"},
    ],
)
def test_an_unknown_messengers_row_keeps_its_speaker_and_time(read, row):
    items = read("a.json", [row, {"user": "Ana", "text": "I swim"}], timezone="UTC")
    assert turns(items[:1]) == [("Jon", "I row", "2024-03-05 09:15")]


@pytest.mark.parametrize(
    "row",
    [
        {"role": "user", "sender_name": "ana"},
        {"user": "u42"},
        {"user": {"plan": "pro"}},
        {"creator": "crm", "created_date": "2024-03-05"},
        {"type": "blog", "post": 12},
    ],
)
def test_one_persons_rows_stay_their_own(read, row):
    for item in read("a.json", [row | {"text": text} for text in ("I row", "I swim")]):
        assert (item.message.get("name"), item.source) == (None, None)
        assert item.metadata == {key: row[key] for key in row if key != "role"}


@pytest.mark.parametrize(
    ("named", "file", "content"),
    [
        ("Discord", "a.json", {"guild": {}, "channel": {}, "messages": [{"content": "Hi"}]}),
        ("Discord", "a.csv", "ID,Timestamp,Contents,Attachments\n1,2024-03-05,Hi,\n"),
        ("Discord", "a.txt", "=" * 60 + "\nGuild: Rowers\nChannel: general\n"),
        ("Messenger", "a.json", {"messages": [{"sender_name": "J", "timestamp_ms": 1}]}),
        ("Messenger", "a.zip", zipped({"messages/inbox/jon_1/message_1.json": {}})),
        (
            "Google Chat",
            "a.json",
            {"messages": [{"creator": {}, "created_date": "", "topic_id": ""}]},
        ),
        (
            "Mattermost",
            "a.jsonl",
            [{"post": dict.fromkeys(["team", "channel", "user", "message", "create_at"])}],
        ),
        ("Teams", "a.json", {"value": [{"createdDateTime": "", "from": {}, "body": {}}]}),
        ("Matrix", "a.json", {"messages": [{"sender": "@j:x", "origin_server_ts": 1}]}),
        ("Skype", "a.json", {"conversations": [{"id": "8:j", "MessageList": []}]}),
        ("iMessage", "a.csv", "text,is_from_me\nHi,0\n"),
        (
            "iMessage",
            "a.txt",
            "Mar 05, 2024  9:15:00 AM\nMe\nHi\n\nMar 05, 2024  9:16:00 AM\nJ\nHo",
        ),
        ("LINE", "a.txt", "[LINE] Chat history with Jon\n09:15\tJon\tHi\n"),
        ("KakaoTalk", "a.txt", "[Jon] [9:15 AM] Hi\n[Ana] [9:16 AM] Ho\n"),
        ("IRC", "a.log", "[09:15] <jon> hi\n[09:16] <ana> ho\n"),
        ("Zoom", "a.txt", "09:15:00 From Jon to Everyone: Hi\n09:16:00 From Ana to Everyone: Ho"),
        ("SMS", "a.xml", '<?xml version="1.0"?>\n<smses count="1">\n<sms body="Hi"/></smses>'),
        ("Telegram", "a.html", "<html><title>Exported Data</title><p>Hi"),
        ("chat log", "a.txt", "Jon (9:15 AM): Hi\nAna (9:16 AM): Ho\nJon (9:17 AM): Well?\n"),
        ("sent or received", "a.json", [{"type": "incoming", "body": "I live in Graz"}]),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 17 else "",
)
def test_another_messengers_export_is_refused_by_name(read, named, file, content):
    with pytest.raises(UnreadableFile, match=named):
        read(file, content)
