"""A projection and an enricher of your own: how often a customer has complained of each thing.

python examples/complaints.py
"""

import tempfile

from mnemolog import Enricher, Logged, Memory, MemoryConfig, MemorySave, Projection, State, States
from mnemolog.events import RecordAnnotated, RecordSaved

SUBJECTS = ("delivery", "invoice", "login")


def find_complaint(record: RecordSaved) -> dict[str, str] | None:
    """The enricher. It could as well ask a model: its answer is logged, and never asked again."""
    words = record.words.lower()
    if any(sign in words for sign in ("late", "wrong", "broken")):
        return {"about": next((each for each in SUBJECTS if each in words), "other")}
    return None


class Complaints(State):
    KIND = "complaints"

    count: int = 0
    latest: str = ""


def fold(states: States, entry: Logged[MemorySave]) -> None:
    """The projection. It only adds: mnemolog takes back what is deleted, undone or erased."""
    event = entry.event
    if isinstance(event, RecordAnnotated) and event.enricher == "complaint_finder":
        about = event.data["about"]
        known = states.get(Complaints, about) or Complaints()
        states.put(about, Complaints(count=known.count + 1, latest=event.record))


FINDER = Enricher("complaint_finder", find_complaint, kinds=["note", "message"])
COMPLAINTS = Projection("complaints", [Complaints], fold=fold)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        config = MemoryConfig(data=folder, embedder=None)
        with Memory(config, projections=[COMPLAINTS], enrichers=[FINDER]) as memory:
            customer = memory.space("customer-7")
            customer.save("The delivery was late", id="monday")
            customer.save("The delivery was late again", id="friday")
            customer.save("The invoice is wrong", id="spam", source="web-form")
            memory.flush()  # Reads do not wait for an enricher of your own.
            print(customer.states(Complaints))

            customer.erase(source="web-form")
            customer.delete("friday")
            print(customer.states(Complaints))


if __name__ == "__main__":
    main()
