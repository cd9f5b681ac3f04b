"""Threads that block without the GIL. With an argument, one more blocks in C and keeps it."""
import ctypes
import os
import sys
import threading
import time


def naps():
    napping.release()
    time.sleep(3600)


def keeps_gil():
    ctypes.PyDLL(None).pause()


napping = threading.Semaphore(0)
for _ in range(2):
    threading.Thread(target=naps).start()
    napping.acquire()
os.write(1, b"ready\n")
if sys.argv[1:]:
    threading.Thread(target=keeps_gil).start()
time.sleep(3600)
