"""Finding the sentences in which a writer plainly asserts something."""

import re
from collections.abc import Iterator

# What is past this is left to search. It bounds the work that one record can cause.
MOST_CHARACTERS = 100_000
_LONGEST_SENTENCE = 600

_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
# Words that are not the writer's own: quotations, code, captions and quoted mail.
_BORROWED = re.compile(
    r'"[^"]{0,2000}"|“[^”]{0,2000}”|«[^»]{0,2000}»|`[^`\n]{0,500}`|\[[^\]\n]{0,500}\]'
    r"|(?<!\w)['‘](?:[^'’\n]|(?<=\w)['’](?=\w)){2,500}['’](?!\w)|^[ \t]*>.*",
    re.MULTILINE,
)
GAP = "\ufffc"

_END = re.compile(
    r"(?<=[.!?…])(?<!\b(?:Mr|Ms|Dr|St|Mt|vs)\.)(?<!\bMrs\.)(?<!\b[A-Za-z]\.)[ \t]+|\n|(?<=[。！？])"
)
_REPORTING = (
    r"said|says?|saying|told|tells?|wrote|writes?|claim(?:s|ed)?|ask(?:s|ed)|replied|"
    r"thinks?|thought|believes?|believed|assumes?|assumed|heard|according|apparently|"
    r"reportedly|supposedly|allegedly|rumou?r"
)
_UNSURE = re.compile(
    rf"\?|\b(?:{_REPORTING}|if|unless|whether|would|could|might|may|maybe|perhaps|probably|"
    r"possibly|guess|wish|hope|dream|dreamt|dreamed|someday|used to|no longer|any ?more|"
    r"yeah right|not really)\b(?-i:(?<!May))|['’]d\b",
    re.IGNORECASE,
)
# These put all that follows them in someone else's mouth, or in another world.
_FRAME = re.compile(
    r"\b(?:imagine|pretend|suppose|hypothetical(?:ly)?|role-?play|let['’]?s say|act as|"
    r"in character|translate|proofread|rewrite|forwarded message|(?:had|in) (?:a|my) dream)\b"
    rf"|\b(?:{_REPORTING}|example|story|text|e-?mail|message|letter|lyrics|line)\b[^:\n]{{0,40}}:",
    re.IGNORECASE,
)
# A joke, or the block of memories from a built context.
_NOT_MEANT = re.compile(r"\b(?:(?:just|only) (?:kidding|joking)|jk)\b|<memory>", re.IGNORECASE)


def sentences(text: str) -> Iterator[str]:
    return filter(None, (sentence.strip() for sentence in _END.split(without_code(text))))


def without_code(text: str) -> str:
    return _CODE.sub("\n", text[:MOST_CHARACTERS])


def assertions(text: str) -> Iterator[str]:
    """The sentences that are no question, supposition or report. `GAP` stands for a quotation."""
    if _NOT_MEANT.search(text, 0, MOST_CHARACTERS):
        return
    for sentence in sentences(_BORROWED.sub(GAP, without_code(text))):
        if _FRAME.search(sentence):
            return
        if len(sentence) <= _LONGEST_SENTENCE and not _UNSURE.search(sentence):
            yield sentence
