"""Conversations for the context tests."""

import json

SYSTEM = {"role": "system", "content": "You are a travel agent."}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def call(name, id="call_1", **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": id, "type": "function", "function": function}


def exchange(name, result, id="call_1", **arguments):
    content = result if isinstance(result, str) else json.dumps(result)
    return [
        {"role": "assistant", "content": None, "tool_calls": [call(name, id, **arguments)]},
        {"role": "tool", "tool_call_id": id, "content": content},
    ]


def order(number, items=8):
    blurb = "A sturdy thing that is made with care and comes in a box of recycled card."
    return {
        "order_id": f"W{number:07}",
        "status": "delivered",
        "items": [{"name": "Lamp", "about": blurb, "in_stock": True} for _ in range(items)],
        "payment_id": f"card_{number}881",
    }


def shopping(turns):
    messages = [SYSTEM, user("Please refund every order that came late.")]
    for turn in range(turns):
        messages += exchange("get_order", order(turn), page=turn)
        messages += [assistant(f"Order {turn} was on time."), user("Check the next one.")]
    return messages


def small_talk(turns):
    messages = []
    for turn in range(turns):
        messages += [
            user(f"Tell me something about the weather on day {turn}, if you would."),
            assistant(f"On day {turn} it was mild, with a light wind and some cloud later on."),
        ]
    return messages


def text(messages):
    return "\n".join(str(message.get("content")) for message in messages)
