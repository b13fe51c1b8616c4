"""Threads, a fork, a library that is loaded late, an exception and a chosen exit status."""
import hashlib, json, os, sys, threading, zlib

digests = {}


def work(number):
    rows = [{"id": i, "text": "x" * (i * number % 2000)} for i in range(3000)]
    packed = zlib.compress(json.dumps(rows).encode())
    digests[number] = hashlib.sha256(zlib.decompress(packed)).hexdigest()


threads = [threading.Thread(target=work, args=(n,)) for n in range(1, 5)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
if os.fork() == 0:
    work(9)
    os._exit(int(digests[9][0], 16))
print(sorted(digests.items()), os.wait()[1])
try:
    bytearray(1 << 60)
except MemoryError:
    print("no memory")
sys.exit(3)
