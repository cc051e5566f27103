"""Every cache is of one kind, and holds no erased text."""

import gc
import threading

import pytest

from mnemolog import caches
from mnemolog.caches import Cache, forget_spaces, memoized_text
from tests.support.fakes import WordEmbedder


def test_it_drops_the_least_recently_used_by_weight_and_keeps_one_that_is_too_large():
    cache = Cache(10)
    for key in "abc":
        cache.put(key, key, 3)
    cache.get("a")
    cache.put("d", "d", 3)
    assert sorted(cache) == ["a", "c", "d"]
    cache.put("huge", "huge", 99)
    assert list(cache) == ["huge"]
    (off := Cache(0)).put("a", "a")
    assert off.get("a") is None


def test_an_erasure_spares_only_what_is_known_to_be_of_another_space():
    by_space, plain = Cache(10, space_of=str), Cache(10)
    for key in ("erased", "other"):
        by_space.put(key, 1), plain.put(key, 1)
    forget_spaces(["erased"])
    assert (list(by_space), list(plain)) == (["other"], [])


def test_threads_may_share_one_while_it_is_emptied():
    length, wrong = memoized_text(len, 2000), []

    def use():
        wrong.extend(n for n in range(20_000) if length("x" * (n % 50)) != n % 50)

    threads = [threading.Thread(target=use) for _ in range(4)]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        caches.clear_shared()
    assert wrong == []


def holding(word):
    gc.collect()
    return [cache for cache in caches._caches() if word in repr(dict(cache._entries)).lower()]


@pytest.mark.parametrize("ending", ["erase", "close"])
def test_no_cache_holds_a_text_after_its_erasure_or_its_memorys_closing(embedded, ending):
    memory, word = embedded.open(embedder=WordEmbedder()), f"zq{ending}word"
    user = memory.space("u")
    user.short_term.add_message("chat", "user", f"I live in {word.title()}. " * 50)
    user.save("Something else")
    user.search(word), user.profile(), user.build_context("chat", message="Where?", budget=200)
    memory.flush()
    assert len(holding(word)) > 3
    user.erase(conversation="chat") if ending == "erase" else memory.close()
    assert holding(word) == []
