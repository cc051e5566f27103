"""Recognises the exports of messengers that have no reader, which would be misread as rows."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from mnemolog.producers.importers.columns import plain
from mnemolog.producers.importers.items import Fault

# The keys, or the columns, that only this messenger's export or its messages have together.
_KEYS = (
    ("Discord", "guild channel messages"),
    ("Discord", "timestampedited author content"),
    ("Discord", "channelid author content mentioneveryone"),
    ("Discord", "id timestamp contents attachments"),
    ("Facebook Messenger or Instagram", "sendername timestampms"),
    ("Facebook Messenger", "participants threadname messages"),
    ("Google Chat", "creator createddate topicid"),
    ("Google Hangouts", "chatmessage senderid"),
    ("Google Hangouts", "conversation events"),
    ("Matrix", "originserverts sender"),
    ("Mattermost", "team channel user message createat"),
    ("Microsoft Teams", "createddatetime from body"),
    ("Rocket.Chat", "rid msg u"),
    ("Signal", "sentat conversationid sourceserviceid"),
    ("Signal", "sentat conversationid sourceuuid"),
    ("Skype", "messagelist"),
    ("Skype", "originalarrivaltime"),
    ("Snapchat", "from mediatype created"),
    ("Snapchat", "receivedsavedchathistory"),
    ("WeChat", "strcontent issender"),
    ("X", "dmconversation"),
    ("Zulip", "zervermessage"),
    ("Zulip", "senderfullname displayrecipient"),
    ("iMessage", "chatsession messagedate"),
    ("iMessage", "isfromme"),
)
_SIGNS = [(name, frozenset(keys.split())) for name, keys in _KEYS]
_LONGEST_LINE = 300
_CLOCK = r"\d\d?:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?"
# One of these in a file's first lines is enough.
_HEADERS = (
    ("Discord", r"={20,}\s+Guild: "),
    ("Discord", r'class="?chatlog__'),
    ("Facebook Messenger or Instagram", r'class="(?:[^"]{0,80} )?(?:_a6-g|_3-96 _2let)[ "]'),
    ("KakaoTalk", r"\A[^\n]{0,100}(?:카카오톡 대화|KakaoTalk Chats with )"),
    ("KakaoTalk", r"\nDate Saved ?: "),
    ("LINE", r"\A\[LINE\] "),
    ("SMS Backup & Restore", r"<smses[ >]"),
    ("X", r"\Awindow\.YTD\."),
    ("Telegram", r'class="message default clearfix|<title>Exported Data</title>'),
)
# Two lines of one of these are.
_LINES = (
    ("IRC", rf"(?:\[?(?:[\d-]{{10}}[ T])?{_CLOCK}\]?\s+)< ?[@+]?[\w\[\]|^-]+>\s"),
    ("KakaoTalk", rf"\[[^\]]+\] \[(?:\w\w )?{_CLOCK}\] "),
    ("LINE", rf"{_CLOCK}\t(?!From )[^\t]+\t\S"),
    ("Zoom", rf"{_CLOCK}\s+From\s.+:"),
    ("iMessage", r"[A-Z][a-z]{2} \d\d, \d{4} +\d\d?:\d\d:\d\d [AP]M(?: \(Read by .*)?$"),
)
_NAME, _WHEN = r"(?P<name>[^\W\d][\w .'’-]{0,40}?)", rf"[\w ,./-]{{0,30}}?{_CLOCK}"
_TURNS = [
    re.compile(pattern)
    for pattern in (
        # With a bare time of day, it may be an agenda.
        rf"(?=[\[(]|(?:\D{{0,9}}\d){{6}})[\[(]?{_WHEN}[\])]?[ ,|-]+{_NAME} ?: ",
        rf"{_NAME} +[\[(]{_WHEN}[\])](?::|$)",
        rf"\[{_WHEN}\] {_NAME}(?:#\d+)?$",
        rf"[\d/.-]{{8,10}} {_CLOCK} {_NAME}(?:\(\d+\))?$",
        rf"{_NAME}(?:  | — ){_WHEN}$",
    )
]
_TABLE = 'Convert it to a table with the columns "speaker", "time" and "text".'


def refuse_by_keys(keys: Iterable[str], where: str | None = None) -> None:
    names = {plain(key) for key in keys}
    if "role" not in names:
        for messenger, signs in _SIGNS:
            if signs <= names:
                raise refusal(messenger, where)


def refuse_by_text(head: Sequence[str]) -> None:
    """`head` is a file's first lines that are not blank."""
    refuse_by_header("".join(head))
    lines = [line[:_LONGEST_LINE].strip().replace("\u202f", " ") for line in head]
    for messenger, pattern in _LINES:
        if _are_many(found := [line for line in lines if re.match(pattern, line)], lines):
            raise refusal(messenger, None, " To import it as notes, give --format text.")
    for turn in _TURNS:
        found = [each["name"] for line in lines if (each := turn.match(line))]
        speakers = Counter(name for name in found if not name.isupper())
        if _are_many(found, lines) and 1 < len(speakers) < speakers.total():
            raise Fault(
                f"it is a chat log in a layout that cannot be read. {_TABLE} To import it as "
                "notes, give --format text."
            )


def refuse_by_header(start: str) -> None:
    for messenger, pattern in _HEADERS:
        if re.search(pattern, start):
            raise refusal(messenger)


def _are_many(found: Collection[str], lines: Collection[str]) -> bool:
    """A document may quote a few."""
    return len(found) >= max(2, len(lines) / 4)


def refusal(messenger: str, where: str | None = None, otherwise: str = "") -> Fault:
    if messenger == "Telegram":
        return Fault("it is Telegram's export as HTML. Export the chat again, as JSON.", where)
    cause = f"it is a chat exported from {messenger}, which cannot be read."
    return Fault(f"{cause} {_TABLE}{otherwise}", where)
