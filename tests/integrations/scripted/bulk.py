"""A tool whose results soon fill a budget."""

import json

TASK = "Check every order, and refund order A-7731"
STEPS = 6


def orders(page: int) -> str:
    """List a page of orders."""
    rows = [{"order": f"B-{page}{n:03}", "note": "left with a neighbour"} for n in range(40)]
    return json.dumps(rows)
