"""WhatsApp's exported chat, from Android or an iPhone, with the date in the phone's own style."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import TextIO

from mnemolog.producers.importers.files import lines
from mnemolog.producers.importers.items import MAX_ROW_CHARS, ROW_TOO_LONG, Fault, Row

CHAT_FILE = re.compile(r"(?:.*/)?(?:_chat|[^/]*WhatsApp[^/]*)\.txt")

# A word may stand before or after the time of day, such as "PM", "下午" or "klo".
_WORD = r"[^\d\[\]:\-–]{0,16}?"
_STAMP = (
    rf"(?P<date>\d{{1,4}}[./-] ?\d\d?[./-] ?\d{{1,4}})\.?(?P<before>[,،]? ?{_WORD})"
    rf"(?P<hour>\d\d?)(?:[:.]| h )(?P<minute>\d\d)(?:[:.](?P<second>\d\d))?(?P<after>{_WORD})"
)
_OPENING = re.compile(rf"(?P<bracket>\[)?{_STAMP}(?(bracket)\]| [-–]) ")
# A colon within quotation marks is part of a notice, as when a group is renamed.
_SPEAKER = re.compile(r'((?:[^:"“]|"[^:"]*+"|“[^:”]*+”){1,80}):(?=\s|$)')
# Marks of direction, which an iPhone also puts before its own notices.
_MARKS = "\ufeff\u200e\u200f\u202a\u202c\u2066\u2068\u2069"
_UNMARKED = str.maketrans("\u202f\xa0", "  ", _MARKS)
_MORNING = {"am", "vorm", "上午", "凌晨", "清晨", "早上", "午前", "오전", "ص", "öö", "πμ"}
_EVENING = {"pm", "nachm", "下午", "中午", "傍晚", "晚上", "午後", "오후", "م", "ös", "μμ"}
_FILLERS = {"", "at", "à", "às", "alle", "um", "om", "kl", "klo", "uhr", "h", "г"}
_A_LEVEL = re.compile(
    r"(?:\S+\.)?(?i:trace|debug|info|notice|warn|warning|error|fatal|critical)"
    r"|.*\b(?:DEBUG|INFO|WARN|WARNING|ERROR)\b.*"
)
_NOT_SAID = re.compile(
    r"<[^<>]{1,40} (?:omitted|ausgeschlossen|omitido|omis|omessi|oculto|oculta|weggelaten)>"
    r"|.{1,200}\.\w+ \(file attached\)"
    r"|(?:This message was deleted|You deleted this message)\.?|null|"
)
_REMARK = re.compile(r" \u200e?<This message was edited>$| \u200e(?:\w+ omitted|<[^<>]{1,200}>)$")


def is_whatsapp(head: Sequence[str], name: str) -> bool:
    """Whether a file's first lines are a chat, and not a diary or a program's log."""
    openings = [_opening(line) for line in head]
    speakers = [found[1] for found in openings if found and found[1]]
    if not speakers or not any(openings[:2]):
        return False
    if CHAT_FILE.fullmatch(name) or "end-to-end encrypted" in head[0]:
        return True
    is_a_log = 2 * sum(bool(_A_LEVEL.fullmatch(each)) for each in speakers) > len(speakers)
    return bool(openings[0]) and not is_a_log and 2 * len(speakers) > sum(map(bool, openings))


def whatsapp_rows(text: TextIO) -> Iterator[Row | Fault]:
    """A line that does not open with a time in the file's style goes on with the one before."""
    message: tuple[int, re.Match[str], str | None] | None = None
    said: list[str] = []
    size = 0
    for number, ended in lines(text):
        line = ended.rstrip("\r\n\x1a")
        found = _opening(line)
        if found and (message is None or _style(found[0]) == _style(message[1])):
            yield from _row(*message, said) if message else ()
            message, said, size = (number, found[0], found[1]), [found[2]], 0
        elif message:
            said.append(line)
        if (size := size + len(ended)) > MAX_ROW_CHARS:
            raise Fault(ROW_TOO_LONG, f"line {number}")
    yield from _row(*message, said) if message else ()


def _opening(line: str) -> tuple[re.Match[str], str | None, str] | None:
    """The time, the speaker unless it is a notice, and the text."""
    start = line[:200]
    if not (stamp := _OPENING.match(start.translate(_UNMARKED))):
        return None
    kept = [at for at, character in enumerate(start) if character not in _MARKS]
    rest = line[kept[stamp.end() - 1] + 1 :]
    if not (speaker := _SPEAKER.match(rest)):
        return stamp, None, ""
    name = speaker[1].translate(_UNMARKED).removeprefix("~").strip()
    return stamp, name, rest[speaker.end() + 1 :]


def _style(stamp: re.Match[str]) -> tuple[object, ...]:
    separator = re.sub(r"\d", "", stamp["date"])
    return stamp["bracket"], separator, "," in stamp["before"], stamp["second"] is None


def _row(
    number: int, stamp: re.Match[str], speaker: str | None, said: list[str]
) -> Iterator[Row | Fault]:
    where, text = f"line {number}", "\n".join(said).rstrip()
    if not speaker or text.startswith("\u200e"):
        return
    first, _, caption = text.partition("\n")
    text = _REMARK.sub("", caption if _NOT_SAID.fullmatch(first) else text)
    if not text.strip():
        return
    if (at := _time(stamp)) is None:
        yield Fault("the words beside its time are unknown. Export it in 24-hour time.", where)
    else:
        values = {"role": "user", "name": speaker, "content": text, "at": at}
        yield Row(where, values, {"source": "whatsapp"})


def _time(stamp: re.Match[str]) -> str | None:
    words = {re.sub(r"\W", "", stamp[side]).lower() for side in ("before", "after")} - _FILLERS
    hour = int(stamp["hour"])
    if words:
        if not (words <= _MORNING or words <= _EVENING):
            return None
        hour = hour % 12 + (12 if words <= _EVENING else 0)
    written = (
        f"{stamp['date'].replace(' ', '')} {hour:02}:{stamp['minute']}:{stamp['second'] or '00'}"
    )
    return "".join(str(unicodedata.digit(c, c)) for c in written)
