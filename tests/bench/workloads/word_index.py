"""Builds, sorts and pickles an index of made-up documents: many small strings, lists and dicts."""
import pickle

state = 1
for _ in range(12):
    index = {}
    for document in range(600):
        words = []
        for _ in range(60):
            state = state * 48271 % 2147483647
            words.append(f"w{state % 5000:x}")
        for position, word in enumerate(" ".join(words).upper().split()):
            index.setdefault(word, []).append((document, position))
    ranked = sorted(pickle.loads(pickle.dumps(index)).items(), key=lambda item: -len(item[1]))
    assert sum(len(places) for _, places in ranked) == 36000
