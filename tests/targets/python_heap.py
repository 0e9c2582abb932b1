"""Holds known numbers of objects in every way that leakd reads, on 2.7 and on 3. Then it waits."""
import collections
import ctypes
import gc
import os
import re
import sys
import threading
import time

COUNT = 1000


def make(name, count=COUNT):
    kind = type(name, (object,), {})
    items = [kind() for _ in range(count)]
    for item in items:
        item.payload = bytearray(200)
    return items


class Plain(object):
    def __init__(self):
        self.first = self.second = None
        self.kept = make("InAttribute")


class Slotted(object):
    __slots__ = ("kept",)


class Classic:
    registry = make("InClass")


class Link(object):
    def __init__(self, previous):
        self.previous = previous
        self.payload = bytearray(200)


def make_recorder():
    history = make("InClosure")

    def record(item):
        history.append(item)
    return record


def remember(item, seen=make("InDefault")):
    seen.append(item)


def produce():
    produced = make("InGenerator")
    yield
    yield produced


def fail():
    raise failure


def serve():
    pending = make("InFrame")
    local.audit = make("InThreadLocal")
    started.set()
    time.sleep(900)
    return pending


def use_every_name():
    """leakd shows a name only if some code spells it."""
    return (in_list, in_tuple, in_dict, in_set, in_deque, plain, opened, slotted, classic, Classic.registry, book,
            book.latest, book.transcript, record, remember, producer, by_attribute, first_owner, second_owner)


gc.disable()
pattern = re.compile("a")  # the state of its module starts with two types, and so looks like an object
in_list = make("InList")
in_tuple = tuple(make("InTuple"))
in_dict = dict(("hunter_key_%d" % number, item) for number, item in enumerate(make("InDict")))
in_set = set(make("InSet"))
in_deque = collections.deque(make("InDeque", COUNT + 100))
for _ in range(100):
    in_deque.popleft()
plain = Plain()
opened = Plain()
vars(opened)["kept"] = make("InOpenedDict")
slotted = Slotted()
slotted.kept = make("InSlot")
classic = Classic()
classic.kept = make("InClassic")
book = Classic()
book.latest = None
for _ in range(COUNT):
    book.latest = Link(book.latest)
book.transcript = "hunter" * 100 * COUNT
record = make_recorder()
producer = produce()
next(producer)
by_attribute = Classic()
setattr(by_attribute, "".join(["hunter", "_name"]), make("InDataAttribute"))
first_owner = make("InTwo")
second_owner = list(first_owner)

failure = LookupError()
for _ in range(COUNT):
    try:
        fail()
    except LookupError:
        pass

ctypes.pythonapi.Py_IncRef(ctypes.py_object(make("InExtension")))
for garbage in make("Garbage"):
    garbage.itself = garbage
del garbage

if sys.version_info[0] >= 3:
    exec(compile("""
import types
@types.coroutine
def pause():
    yield
async def consume():
    backlog = make("InCoroutine")
    await pause()
    return backlog
async def supervise():
    await consume()
task = supervise()
task.send(None)
""", __file__, "exec"))

if sys.argv[1:] == ["fork"]:
    if os.fork():
        time.sleep(900)
    sys.stderr.write("%d\n" % os.getpid())
local = threading.local()
started = threading.Event()
threading.Thread(target=serve).start()
started.wait()
sys.stdout.write("ready\n")
sys.stdout.flush()
time.sleep(900)
