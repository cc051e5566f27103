"""Makes v1-model: run it with the first release, as `python make_model.py FOLDER`."""

import json
import sys

from mnemolog import Memory, MemoryConfig
from mnemolog.models.chat import Reply


class Junk:
    name = "junk"

    def complete(self, messages, schema):
        fact = {"subject": "user", "predicate": "lives_in", "object": "vegetarian"}
        reading = {"number": 1, "facts": [fact | {"quote": "I am vegetarian"}]}
        return Reply(json.dumps({"readings": [reading]}))


if __name__ == "__main__":
    with Memory(MemoryConfig(data=sys.argv[1], embedder=None, chat=Junk())) as memory:
        memory.space("user").save("I live in Oslo. I am vegetarian.")
        memory.flush()
