"""Finds the numbers of payment cards, and tells them from other long numbers."""

import re
from collections.abc import Iterator

_GAP = r"[ \u00a0\u2009\u202f.\-\u2010-\u2013]"
# A lookahead, so that a card is still found after a number that looks like its first group.
_NUMBER = re.compile(
    r"(?:(?<![^\W_])|(?<=\\[nrt]))(?<!\d\.)(?:(?<![A-Za-z]-)|(?<=(?i:visa|card|amex)-))"
    r"(?=(\d{14,19}"
    rf"|\d{{4}}({_GAP})(?:\d{{4}}\2\d{{4}}\2\d{{4}}|\d{{6}}\2\d{{4,5}}))"
    r"(?![^\W_]|[.]\d|-[A-Za-z])(\2\d{3}(?!\w))?)",
    re.ASCII,
)
# Visa, Mastercard, American Express, Discover, JCB, Diners Club, UnionPay and Mir.
_ISSUED = re.compile(
    r"4\d{15}(?:\d{3})?|(?:5[1-5]|2[2-7])\d{14}|3[47]\d{13}|(?:6011|6[245]\d\d|35[2-8]\d)\d{12,15}"
    r"|3(?:0[0-5]|[689]\d)\d{11}(?:\d\d)?"
)
# One number in ten passes the checksum by chance.
_CALLED_OTHERWISE = re.compile(
    r"(?i)(?<![a-z])(?:order|invoice|tracking|ticket|serial|shipment|parcel|reference|ref|imei)"
    r"(?:[\s_\"':=#.-]|number|no|nr|id|is)*$"
)


def cards(text: str, key: str) -> Iterator[tuple[int, int]]:
    """`key` is what the text is stored under."""
    for found in _NUMBER.finditer(text):
        start = found.start()
        for end in (found.end(3), found.end(1)):
            if end > 0 and _is_a_card(re.sub(r"\D", "", text[start:end])):
                if not _CALLED_OTHERWISE.search(text[max(0, start - 40) : start] or key[-40:]):
                    yield start, end
                break


def _is_a_card(digits: str) -> bool:
    """By its issuer's range and Luhn's checksum."""
    weighted = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return bool(_ISSUED.fullmatch(digits)) and sum(n // 10 + n % 10 for n in weighted) % 10 == 0
