"""What the built-in rules replace, and what they leave. Each secret is put together here."""

import json
import random

import pytest

from mnemolog import redact
from mnemolog.producers.redaction.secrets import without_secrets

FILL = "a1B2c3D4e5" * 12
KEY = "-----BEGIN {0}PRIVATE KEY-----\n" + f"{FILL[:64]}\n{FILL[:30]}==\n"


@pytest.mark.parametrize(
    ("kind", "secret"),
    [
        ("card", "4111 1111 1111 1111"),
        ("card", "5555-5555-5555-4444"),
        ("card", "4111\xa01111\xa01111\xa01111"),
        ("card", "3782 822463 10005"),
        ("card", "6011111111111117"),
        ("card", "2223003122003222"),
        ("card", "6205 5000 0000 0000 004"),
        ("api_key", f"sk-proj-{FILL[:30]}_-{FILL}"),
        ("api_key", f"sk-ant-api03-{FILL[:93]}AA"),
        ("api_key", "AKIA" + "IOSFODNN7EXAMPLE"),
        ("api_key", f"AIza{FILL[:35]}"),
        ("api_key", f"sk_live_{FILL[:99]}"),
        ("token", f"ghp_{FILL[:36]}"),
        ("token", f"github_pat_{FILL[:22]}_{FILL[:59]}"),
        ("token", f"xoxb-1234567890-1234567890-{FILL[:24]}"),
        ("token", f"eyJ{FILL[:30]}.eyJ{FILL[:40]}.{FILL[:20]}-_{FILL[:20]}"),
        ("private_key", KEY.format("") + "-----END PRIVATE KEY-----"),
        ("private_key", KEY.format("OPENSSH ") + "-----END OPENSSH PRIVATE KEY-----"),
        ("private_key", KEY.format("RSA ").strip()),
    ],
)
def test_a_secret_goes_whole_and_the_words_around_it_stay(kind, secret):
    label = f"[redacted {kind.replace('_', ' ')}]"
    for form in ("{}", "Use {}, please.", "It is {}.", "卡号{}。", "x={}&y", "2024 {} 12/28"):
        assert without_secrets(form.format(secret)) == (form.format(label), {kind})
    if secret.isascii():
        assert json.loads(redact(json.dumps(f"a\n{secret}"))) == f"a\n{label}"
    assert redact(f"token: {label}") == f"token: {label}"


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        (f"Authorization: Bearer {FILL[:32]}", "Authorization: Bearer [redacted token]"),
        (f'SHOP_API_KEY="{FILL[:20]}"', 'SHOP_API_KEY="[redacted api key]"'),
        (f"My api key is {FILL[:20]}.", "My api key is [redacted api key]."),
        ("postgres://app:hunter2@db/shop", "postgres://app:[redacted password]@db/shop"),
        *[
            (form.format(FILL[:32]), form.format("[redacted api key]"))
            for form in (
                "**API key:** {}",
                'c["api_key"] = "{}"',
                "| api_key | {} |",
                "secret is “{}”",
                "SECRET_KEY_BASE={}",
            )
        ],
        *[
            (form.format("p@ss1word"), form.format("[redacted password]"))
            for form in ("redis://app:{}@db", "DB_PASSWORD={}", '{{"password": "{}"}}')
        ],
        ("Visa-4111111111111111", "Visa-[redacted card]"),
        ("4111111111111111,5555555555554444", "[redacted card],[redacted card]"),
        ("The order was paid by 4111111111111111", "The order was paid by [redacted card]"),
    ],
)
def test_a_secret_is_also_known_by_what_stands_before_it(text, clean):
    assert redact(text) == clean


@pytest.mark.parametrize(
    "text",
    [
        "4111 1111 1111 1112",
        "1234567812345670",
        "Order #4111111111111111, invoice no. 5555555555554444",
        "Order 402-1234567-1234567 of 2024-03-05, EAN 4006381333931",
        "ORD-4111111111111111 at 1709630100000",
        "0.4111111111111111",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "123e4567-e89b-12d3-a456-426614174000",
        "task-a1B2c3D4e5a1B2c3D4e5a1B2c3D4e5 is for sk-learn-compatible-estimators",
        "The token is expired, and the secret: documentation-of-the-project",
        "https://example.org:8080/@ana and -----BEGIN PUBLIC KEY-----",
    ],
)
def test_other_numbers_and_names_stay(text):
    assert redact(text) == text


def test_few_long_numbers_pass_for_a_card():
    chance = random.Random(0)
    numbers = [f"{chance.randrange(10**16):016}" for _ in range(6000)]
    assert 1 / 40 < sum(redact(number) != number for number in numbers) / 6000 < 1 / 25
