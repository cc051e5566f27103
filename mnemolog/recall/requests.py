"""What a user's message asks of memory: nothing, itself, or itself with the turns before it."""

import re
from collections.abc import Sequence

from mnemolog.recall.reasoning import reply_span
from mnemolog.recall.words import telling_terms

_COURTESY = (
    r"h(?:i+|ey+|ello+|iya|owdy)|yo|greetings|(?:good ?|^)(?:morning|afternoon|evening|night)|"
    r"thanks?(?: you| u)?|thx|ty|ta|cheers|(?:i |much )?appreciated?(?: it| that)?|"
    r"(?:good ?)?bye|see (?:you|ya)(?: later| soon| tomorrow)?|take care|"
    r"have an? \w+ (?:day|one|night|evening|weekend)|"
    r"how are (?:you|u|things)(?: doing)?(?: today)?|"
    r"how['’]?s it going|what['’]?s up|hola|gracias|bonjour|salut|merci|hallo|danke|ciao|grazie|"
    r"olá|obrigad[oa]|привет|спасибо|你好|谢谢|こんにちは|ありがとう|👋|🙏"
)
_PADDING = (
    r"there|again|all|everyone|so|very|much|a|lot|million|many|mate|ok(?:ay)?|oh|great|perfect|"
    r"cool|nice|awesome|brilliant|lovely|really|and|for|the|your|help|that(?:['’]?s)?|this|is|was|"
    r"helpful|helps|helped|now|got it|x+"
)
_GREETING = re.compile(
    rf"(?:(?:{_PADDING})\b|\W)*?(?:{_COURTESY})(?!\w)(?:(?:{_COURTESY}|{_PADDING})\b|\W)*"
)
_LONGEST_GREETING = 60

_CONTINUES = re.compile(
    r"\W*(?:(?:ok(?:ay)?|thanks|great|hm+|oh|yes|no)\W+)?"
    r"(?:and|but|or|also|then|so|(?:what|how) about|what if|same|now|instead|even)\b"
)
_POINTS_BACK = re.compile(
    r"\b(?:it|its|that|those|them|they|their|he|him|his|she|her|ones?|same|another|others?|else|"
    r"more|instead|again|too|either|both|(?<!is )(?<!are )there|"
    r"(?:this|these)(?! (?:days|morning|afternoon|evening|week|month|year)))\b"
)
_ASKS_NOTHING = re.compile(
    r"(?:\W|\b(?:yes|yeah|yep|no|ok(?:ay)?|sure|please|why|go on|continue)\b)*"
)
_FEW_TERMS = 4
_TURN_CHARACTERS, _REPLY_CHARACTERS = 300, 200


def is_greeting(message: str) -> bool:
    """A greeting, a thank-you or a goodbye, and nothing else."""
    return len(message) <= _LONGEST_GREETING and bool(_GREETING.fullmatch(message.lower()))


def is_follow_up(message: str) -> bool:
    """Whether it depends on the turns before it, as "and for two people?" does."""
    if len(message) > _TURN_CHARACTERS:
        return False
    lower, terms = message.lower(), len(telling_terms(message))
    if _CONTINUES.match(lower):
        return terms <= 2 * _FEW_TERMS
    if _POINTS_BACK.search(lower):
        return terms <= _FEW_TERMS
    # "For two people?" and "in Lisbon" have no subject of their own.
    is_fragment = terms <= 2 and not re.search(r"\b(?:i|my|me|we|our)\b", lower)
    return is_fragment or bool(_ASKS_NOTHING.fullmatch(lower))


def leaned_on(message: str, earlier: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """Of the earlier turns, each a role and a text, the parts that give a follow-up its subject."""
    if not is_follow_up(message):
        return []
    turns: list[tuple[str, str]] = []
    for role, text in reversed(earlier):
        if role == "assistant" and text.strip() and not turns:
            turns.append((role, text[slice(*reply_span(text))][:_REPLY_CHARACTERS]))
        elif role == "user" and text.strip() and not is_greeting(text):
            turns.append((role, text[:_TURN_CHARACTERS]))
            if len(turns) > 3 or not is_follow_up(text):
                break
    return turns[::-1]
