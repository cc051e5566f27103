"""A local server that speaks OpenAI's chat protocol, and answers as a test tells it to."""

import json
import re
from collections import deque
from http.server import BaseHTTPRequestHandler

from tests.support.loopback import LoopbackServer

USAGE = {
    "prompt_tokens": 80,
    "completion_tokens": 20,
    "total_tokens": 100,
    "prompt_tokens_details": {"cached_tokens": 30},
}


def completion(content, *, finish_reason="stop", refusal=None):
    text = content if isinstance(content, str | None) else json.dumps(content)
    message = {"role": "assistant", "content": text, "refusal": refusal}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return 200, {"id": "c", "object": "chat.completion", "choices": [choice], "usage": USAGE}


def fact(subject, predicate, target, quote, object_type="Place"):
    return {
        "subject": subject,
        "subject_type": "Person",
        "predicate": predicate,
        "object": target,
        "object_type": object_type,
        "quote": quote,
    }


def good(request):
    """Understands "Home is X", which the rules do not, and summarises by counting."""
    if "response_format" not in request:
        return completion("Hold the price.")
    material = json.loads(request["messages"][-1]["content"])
    if "summary" in material:
        more = f"then {len(material['messages'])} messages"
        return completion({"summary": f"{material['summary'] or 'Start'}, {more}"})
    readings = [
        {
            "number": each["number"],
            "facts": [
                fact(each["speaker"], "lives_in", found[1], found[0])
                for found in re.finditer(r"Home is (\w+)", each["text"])
            ],
            "importance": 0.95 if "vital" in each["text"] else 0.1,
        }
        for each in material
    ]
    return completion({"readings": readings})


def finding(found):
    """Answers each text with what `found` has for it: subject, predicate, object and any action."""

    def answer(request):
        names = ("subject", "predicate", "object", "action")
        readings = [
            {
                "number": each["number"],
                "facts": [
                    dict(zip(names, fact.split("|"), strict=False), quote=each["text"])
                    for fact in found.get(each["text"], ())
                ],
            }
            for each in json.loads(request["messages"][-1]["content"])
        ]
        return completion({"readings": readings})

    return answer


def refused(request):
    return completion(None, refusal="I cannot help with that.")


def truncated(request):
    return completion('{"readings": [{"number": 1, "fa', finish_reason="length")


def malformed(request):
    return completion("Sure! Here are the facts.")


def rate_limited(request):
    return 429, {"error": {"message": "Slow down.", "code": "rate_limit_exceeded"}}


def too_long(request):
    return 400, {"error": {"message": "Too long.", "code": "context_length_exceeded"}}


class ChatServer(LoopbackServer):
    """Answers with each function in `script` once, and after that with `answer`."""

    def __init__(self):
        self.requests = []
        self.script = deque()
        self.answer = good
        chat = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                chat.requests.append(request)
                status, body = (chat.script.popleft() if chat.script else chat.answer)(request)
                data = json.dumps(body).encode()
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(data)))
                self.send_header("Retry-After-Ms", "1")
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *_):
                pass

        super().__init__(Handler)
        self.url = f"{self.origin}/v1"
        self.settings = {"model": "scripted", "base_url": self.url}

    @property
    def texts(self):
        """For each request for facts, the texts that it asked about."""
        sent = (json.loads(request["messages"][-1]["content"]) for request in self.requests)
        return [[each["text"] for each in texts] for texts in sent if isinstance(texts, list)]

    def times_sent(self, words):
        return sum(words in request["messages"][-1]["content"] for request in self.requests)
