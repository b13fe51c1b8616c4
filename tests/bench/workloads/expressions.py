"""Evaluates random expression trees. Each kind of node recurses through another of the
interpreter's C functions, so hardly any two samples have the same stack. The heap stays small."""
import functools
import random

random.seed(1)


def evaluate(depth):
    if not depth:
        return sum(len(str(n) * 3000) for n in range(10, 30))
    return random.choice(NODES)(depth - 1)


NODES = [
    lambda depth: sum(map(evaluate, [depth])),
    lambda depth: max([depth], key=evaluate),
    lambda depth: sorted([depth], key=evaluate)[0],
    lambda depth: functools.reduce(lambda _, d: evaluate(d), [0, depth]),
    lambda depth: next(evaluate(d) for d in [depth]),
    lambda depth: len(list(filter(evaluate, [depth]))),
]

print(sum(evaluate(random.randint(5, 12)) for _ in range(100_000)))
