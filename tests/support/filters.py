"""Random metadata and filters, and what a filter means, in plain Python."""

import operator

KEYS = ["a", "b", "a.b", "a.b.c", "b.a"]
ORDERED = [0, 1, 1.0, 2.5, -3, 2**53, 2**53 + 1, 2.0**53, "", "1", "a", "a\0", "B", "é", "😀", "￿"]
SCALARS = [*ORDERED, True, False, None]
COMPARE = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
MISSING = object()


def value(rng, depth=0):
    shape = rng.random() + depth / 5
    if shape < 0.2:
        return [value(rng, depth + 1) for _ in range(rng.randrange(4))]
    if shape < 0.45:
        return {key: value(rng, depth + 1) for key in rng.sample(["a", "b", "c", "b.c"], 2)}
    return rng.choice(SCALARS)


def metadata(rng):
    return {key: value(rng) for key in rng.sample(KEYS[:3], rng.choice([0, 1, 2, 2, 3, 3]))}


def where(rng, depth=0):
    found = {}
    for _ in range(rng.choice([1, 1, 1, 2])):
        shape = rng.random() + depth / 8
        if shape < 0.25:
            parts = [where(rng, depth + 1) for _ in range(rng.randint(1, 3))]
            found[rng.choice(["$and", "$or", "$or"])] = parts
        elif shape < 0.35:
            found["$not"] = where(rng, depth + 1)
        else:
            found[rng.choice(KEYS + KEYS[:3])] = (
                operators(rng) if rng.random() < 0.85 else value(rng, 1)
            )
    return found


def operators(rng):
    names = [*COMPARE, "$eq", "$ne", "$in", "$nin", "$contains", "$exists", "$not"]
    return {name: _argument(rng, name) for name in rng.sample(names, rng.choice([1, 1, 1, 2]))}


def _argument(rng, name):
    if name in COMPARE:
        return rng.choice(ORDERED)
    if name in ("$in", "$nin"):
        return [value(rng, 1) for _ in range(rng.randrange(8))]
    if name == "$not":
        return operators(rng)
    return rng.random() < 0.5 if name == "$exists" else value(rng, 1)


def matches(where, metadata):
    return all(_entry(key, wanted, metadata) for key, wanted in where.items())


def _entry(key, wanted, metadata):
    if key == "$not":
        return not matches(wanted, metadata)
    if key in ("$and", "$or"):
        return (all if key == "$and" else any)(matches(each, metadata) for each in wanted)
    held = _at(metadata, key.split("."))
    if isinstance(wanted, dict) and any(name.startswith("$") for name in wanted):
        return all(_operator(name, argument, held) for name, argument in wanted.items())
    return _same(held, wanted)


def _at(value, parts):
    if not (isinstance(value, dict) and parts):
        return MISSING
    return value.get(".".join(parts), _at(value.get(parts[0]), parts[1:]))


def _operator(name, argument, held):
    if name in COMPARE:
        types = (str,) if isinstance(argument, str) else (int, float)
        return type(held) in types and COMPARE[name](held, argument)
    if name in ("$eq", "$ne"):
        return _same(held, argument) == (name == "$eq")
    if name in ("$in", "$nin"):
        return any(_same(held, each) for each in argument) == (name == "$in")
    if name == "$contains":
        return isinstance(held, list) and any(_same(each, argument) for each in held)
    if name == "$not":
        return not all(_operator(inner, each, held) for inner, each in argument.items())
    return (held is not MISSING) == argument


def _same(one, other):
    """`==`, but True is not 1."""
    if one != other or isinstance(one, bool) != isinstance(other, bool):
        return False
    if isinstance(one, dict):
        return all(_same(one[key], other[key]) for key in one)
    return all(map(_same, one, other)) if isinstance(one, list) else True
