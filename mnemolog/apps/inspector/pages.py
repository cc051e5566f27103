"""The inspector's files. They hold nothing of the memory, so they need no key."""

from pathlib import Path

from fastapi import APIRouter, Request, Response

router = APIRouter(include_in_schema=False)

_STATIC = Path(__file__).with_name("static")
# Spelt out, because the system's table may give a script a type that browsers refuse.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_TYPES[".svg"] = "image/svg+xml"
_FILES = {"/": _STATIC / "index.html"} | {
    f"/inspector/{file.relative_to(_STATIC).as_posix()}": file
    for file in _STATIC.rglob("*")
    if file.suffix in _TYPES and file.suffix != ".html"
}
_HEADERS = {
    # With no trusted type allowed, the browser refuses to parse any string as markup.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Referrer-Policy": "no-referrer",
}

PATHS = frozenset(_FILES)


def _send(request: Request) -> Response:
    file = _FILES[request.scope["path"]]
    return Response(file.read_bytes(), headers=_HEADERS, media_type=_TYPES[file.suffix])


for _path in PATHS:
    router.add_api_route(_path, _send)
