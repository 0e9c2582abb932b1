"""Grows a container behind each kind of reference. With "fork", a child does, and says its pid;
with "coroutine", only a suspended coroutine's list grows."""
import asyncio
import collections
import functools
import os
import sys
import time
import types


class Event:
    def __init__(self, number):
        self.payload = bytes(1000) + bytes([number % 256])


class Depends:
    registry = {"module": set()}


class Service:
    def __init__(self):
        self.name = "service"
        self.queue = collections.deque()


class Slotted:
    __slots__ = ("label", "seen")


def make_recorder():
    history = []
    return lambda number: history.append(float(number))


def remember(number, memo={}):
    memo[str(number)] = None


@functools.lru_cache(maxsize=None)
def lookup(number):
    return number + 0.5


def serve():
    pending = []
    for number in range(1000, 61000):
        events.append(Event(number))
        Depends.registry["module"].add(number)
        getattr(accounts, "hunter2").append(number)
        service.queue.append(number)
        holder.slotted.seen[number] = str(number)
        record(number)
        remember(number)
        lookup(number)
        pending.append(number)
        shards[number % 5].append(number)
        recent.append(number)
        if number == 1100:
            print("ready", flush=True)
        time.sleep(0.01)


async def consume():
    backlog = []
    for number in range(1000, 61000):
        backlog.append(str(number))
        if number == 1010:
            print("ready", flush=True)
        await asyncio.sleep(0.01)


if sys.argv[1:] == ["coroutine"]:
    asyncio.run(consume())
events = []
recent = collections.deque(maxlen=100000)
steady = list(range(10000))
service = Service()
holder = types.SimpleNamespace(slotted=Slotted())
holder.slotted.seen = collections.OrderedDict()
accounts = types.SimpleNamespace()
setattr(accounts, "hunter2", [])
shards = [[] for _ in range(5)]
record = make_recorder()
if sys.argv[1:] == ["fork"]:
    if os.fork():
        os.wait()
    print(os.getpid(), file=sys.stderr, flush=True)
serve()
