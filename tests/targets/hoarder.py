"""Keeps about 500 kB a second in a global list."""
import time

receipts = []
ballast = bytearray(b"x" * (8 << 20))
print("ready", flush=True)
started = time.monotonic()
while time.monotonic() - started < 600:
    time.sleep(0.05)
    while len(receipts) < 500 * (time.monotonic() - started):
        receipts.append(bytes(1000))
