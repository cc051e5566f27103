"""File readers: JSON Lines, JSON, CSV, text, Markdown, and ChatGPT, Claude and mem0 exports."""

from mnemolog.producers.importers.formats import FORMATS
from mnemolog.producers.importers.items import Item
from mnemolog.producers.importers.reading import read_items

__all__ = ["FORMATS", "Item", "read_items"]
