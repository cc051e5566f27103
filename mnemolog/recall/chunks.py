"""Cuts a long text into pieces that a sentence model can read whole."""

# In UTF-8 bytes, which follow a model's tokens across scripts more closely than characters do.
# One fact in passing still shows in the vector of a short chunk. A long one is as much as a model
# reads, and halves the vectors for text that is wordy.
SHORT, LONG = 400, 800

_BREAKS = tuple(
    tuple(mark.encode() for mark in marks)
    for marks in (("\n\n",), ("\n",), (". ", "? ", "! ", "。", "？", "！"), (" ", "，"))
)


def split(text: str, size: int) -> list[str]:
    """Return the text's chunks, each cut at the strongest break in its second half."""
    data = text.strip().encode(errors="replace")
    pieces = []
    start = 0
    while len(data) - start > size:
        end = _cut(data, start, size)
        pieces.append(data[start:end])
        start = end
    pieces.append(data[start:])
    return [chunk for piece in pieces if (chunk := piece.decode().strip())]


def _cut(data: bytes, start: int, size: int) -> int:
    # Leave a tail of some length: a few stray words make a chunk that resembles anything.
    end = min(start + size, len(data) - size // 4)
    for marks in _BREAKS:
        found = (
            at + len(mark)
            for mark in marks
            if (at := data.rfind(mark, start + size // 2, end)) >= 0
        )
        if cut := max(found, default=0):
            return cut
    while data[end] & 0xC0 == 0x80:  # Inside a character.
        end -= 1
    return end
