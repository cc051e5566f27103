import json

from mnemolog.context.condense import condense
from mnemolog.context.tokens import counter_for

FILLER = "This sentence goes on for a while and says nothing much at all."


def short(text, limit, **options):
    count = counter_for()
    result = condense(text, limit, count, **options)
    assert 0 < count(result) <= limit
    return result


def test_json_stays_json_with_its_ids_its_digits_and_a_count_of_what_went():
    rows = [{"id": f"sku_{n}77", "about": FILLER} for n in range(40)]
    result = short(json.dumps({"total": "X", "rows": rows}).replace('"X"', "10.50"), 90)
    kept = json.loads(result)["rows"]
    assert '"total":10.50' in result
    assert kept[0]["id"] == "sku_077"
    assert kept[-1] == f"…+{41 - len(kept)}"


def test_markdown_keeps_its_headings():
    page = "".join(f"## Part {name}\n\n{FILLER * 5}\n\n" for name in "ABCDE")
    assert all(f"## Part {name}" in short(page, 70) for name in "ABCDE")


def test_a_table_row_comes_with_its_header():
    rows = "".join(f"| plain | {n} |\n" for n in range(50)) + "| gift_card_42 | 7 |\n"
    result = short(f"{FILLER}\n" * 9 + f"| Method | Uses |\n|---|---|\n{rows}", 45)
    assert "| Method | Uses |\n|---|---|\n" in result
    assert "| gift_card_42 | 7 |" in result


def test_code_keeps_its_signatures_and_its_fences():
    body = "".join(f"    total = total + {n}\n" for n in range(30))
    result = short(f"```python\ndef first(a):\n{body}def second(b):\n{body}```", 40)
    assert result.startswith("```python\ndef first(a):")
    assert "def second(b):" in result
    assert result.endswith("```")


def test_a_log_keeps_its_error_and_loses_its_repeats():
    lines = [f"INFO handled request {n}" for n in range(400)]
    lines[200] = "ERROR the disk is full"
    result = short("\n".join(lines), 30)
    assert "…\nERROR the disk is full\n…" in result


def test_an_excerpt_keeps_what_was_asked_about():
    text = f"{FILLER} " * 30 + "The spare key is under the flowerpot. " + f"{FILLER} " * 30
    assert "flowerpot" in short(text, 40, about="where is the spare key?")


def test_text_with_no_structure_is_still_cut():
    for text in ("x" * 50_000, "西湖" * 9_000, "[" * 5_000, "[" * 90 + '"deep"' + "]" * 90):
        assert short(text, 30).endswith("…")
