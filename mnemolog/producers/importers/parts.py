"""A message's content as a list of parts, which each provider and data set spells its own way."""

from typing import Any

from mnemolog.producers.importers.items import Fault, shown

# A part whose type has one of these words is kept as it is, and has no text to search.
_NOT_TEXT = ("image", "audio", "video", "file", "document", "tool", "function", "think", "reason")
_TEXT_KEYS = ("text", "value", "content", "refusal", "transcript")


def with_plain_parts(parts: list[Any]) -> list[Any]:
    """Each part that holds text, as `{"type": "text", "text": ...}`."""
    plain = [_plain(part) for part in parts]
    if not any(isinstance(part.get("text"), str) for part in plain):
        for part in plain:
            if not any(word in str(part["type"]).lower() for word in _NOT_TEXT):
                raise Fault(
                    f"its content part of the type {shown(part['type'])} has no text that can be "
                    'found. Write it like {"type": "text", "text": "..."}.'
                )
    return plain


def _plain(part: Any) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if not isinstance(part, dict) or not part:
        raise Fault("its text is neither a string nor a list of content parts. Make it a string.")
    if "type" in part and isinstance(part.get("text"), str):
        return part
    # Gemini and Bedrock name a part by its one key.
    kind = str(part.get("type") or ("thinking" if part.get("thought") else next(iter(part))))
    if not any(word in kind.lower() for word in _NOT_TEXT):
        for key in _TEXT_KEYS:
            text = part.get(key)
            text = text.get("value") if isinstance(text, dict) else text
            if isinstance(text, str):
                return {"type": "text", "text": text}
    if kind == "thinking" and "type" not in part:
        return {"type": kind, "thinking": part.get("text")}
    return {"type": "file" if kind.lower().startswith("inline") else kind} | part
