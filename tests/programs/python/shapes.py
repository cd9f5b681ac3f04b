"""shapes.py [SECONDS]: runs one function of each shape, and prints its name and its callers."""

import asyncio
import functools
import json
import sys
import threading
import time

SECONDS = float(sys.argv[1]) if sys.argv[1:] else 0.04


def spin(name):
    """Python's own view of the stack is what the profile must hold."""
    frame, stack = sys._getframe(1), []
    while frame:
        stack.insert(0, [frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno])
        frame = frame.f_back
    print(json.dumps([name, stack]))
    end = time.thread_time() + SECONDS
    while time.thread_time() < end:
        sum(range(500))
    return 0


def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)
    return wrapper


class Parser:
    def __init__(self, slow=False):
        if slow:
            spin("Parser.__init__")

    def parse(self):
        def inner():
            spin("Parser.parse.<locals>.inner")
        inner()

    @staticmethod
    def static():
        spin("Parser.static")

    @property
    def size(self):
        return spin("Parser.size")

    @logged
    def decorated(self):
        spin("Parser.decorated")

    def __private(self):
        spin("Parser.__private")

    def public(self):
        self.__private()

    class Token:
        @classmethod
        def make(cls):
            spin("Parser.Token.make")


def größe():
    spin("größe")


def 大小():
    spin("大小")


def 𠀀():
    spin("𠀀")


def sorts():
    sorted([1], key=lambda _: spin("sorts.<locals>.<lambda>"))


def produces():
    yield spin("produces")


def relays():
    yield from produces()


def handles():
    try:
        raise ValueError
    except ValueError:
        spin("handles")


async def awaited():
    await asyncio.sleep(0)
    spin("awaited")


async def awaits():
    await awaited()


def in_thread():
    spin("in_thread")


# Later versions specialise a call that has run often, and then put a frame of their own under it.
for turn in range(200):
    parser = Parser(turn == 199)
parser.parse()
parser.static()
assert parser.size == 0
parser.decorated()
parser.public()
Parser.Token.make()
größe()
大小()
𠀀()
sorts()
list(relays())
handles()
asyncio.run(awaits())
thread = threading.Thread(target=in_thread)
thread.start()
thread.join()
time.sleep(0.1)  # so that the last names can still be read
