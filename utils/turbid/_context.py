"""Calls into the library: contexts that are kept between runs, callbacks and Ctrl-C."""

import atexit
import ctypes
import functools
import json
import logging
import os
import queue
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from ._errors import ERRORS, InputError, TurbidError, TurbidWarning
from ._library import WARNING_LEVEL, MessageFunction, ProgressFunction, library

T = TypeVar("T")
Progress = Callable[[int, int], object]


class Context:
    """A turbid_context, which owns the open devices and their kernels, and a thread to use it."""

    def __init__(self) -> None:
        self.handle = library().turbid_context_new()
        if not self.handle:
            raise MemoryError
        self.warnings: list[str] = []  # of the work in hand
        # With a new thread for each call, malloc would keep a run's memory in arena after arena.
        self.jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        threading.Thread(target=self.serve, name="turbid", daemon=True).start()

    def serve(self) -> None:
        while True:
            self.jobs.get()()

    def call(self, name: str, *arguments: object) -> Any:
        """Calls a function that can fail, and raises its error."""
        value = getattr(library(), name)(self.handle, *arguments)
        if not value:
            kind = ERRORS.get(library().turbid_error_status(self.handle), TurbidError)
            error = kind(library().turbid_error_message(self.handle).decode(errors="replace"))
            if isinstance(error, InputError) and (key := library().turbid_error_key(self.handle)):
                error.key = key.decode()
            raise error
        return value

    def call_for_json(self, name: str, *arguments: object) -> Any:
        text = self.call(name, *arguments)
        try:
            return json.loads(ctypes.string_at(text).decode(errors="surrogateescape"))
        finally:
            library().turbid_text_free(text)


# A context serves one thread at a time, so there are as many as there have been calls at once.
idle_contexts: list[Context] = []
# A child of fork() cannot use its parent's devices, nor free them.
os.register_at_fork(after_in_child=idle_contexts.clear)


@atexit.register
def free_contexts() -> None:
    while idle_contexts:
        library().turbid_context_free(idle_contexts.pop().handle)


def take_context() -> Context:
    try:
        return idle_contexts.pop()
    except IndexError:
        return Context()


def show_message(level: int, text: str) -> None:
    if level == WARNING_LEVEL:
        warnings.warn(text, TurbidWarning, stacklevel=5)  # the caller of simulate() or run()
    else:
        logging.getLogger("turbid").info("%s", text)


def with_context(work: Callable[[Context], T], progress: Progress | None = None) -> T:
    """Does the work on a context's thread, while this one relays its messages and progress.

    Python runs signal handlers on the main thread, and drops an exception that is raised inside a
    C callback. So Ctrl-C is reliable only if the calling thread stays out of the library.
    """
    if progress is not None and not callable(progress):
        raise InputError(f"progress is {progress!r}; it must be a function of (done, total)")
    events: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
    outcome: Future[T] = Future()
    stop = threading.Event()

    def on_message(_: object, level: int, text: bytes) -> None:
        message = text.decode(errors="replace")
        if level == WARNING_LEVEL:
            context.warnings.append(message)
        events.put(functools.partial(show_message, level, message))

    def on_progress(_: object, done: int, total: int) -> bool:
        if progress is not None:
            events.put(functools.partial(progress, done, total))
        return not stop.is_set()

    def work_with_hooks() -> T:
        context.warnings = []
        message_hook, progress_hook = MessageFunction(on_message), ProgressFunction(on_progress)
        library().turbid_on_message(context.handle, message_hook, None)
        library().turbid_on_progress(context.handle, progress_hook, None)
        try:
            return work(context)
        finally:
            library().turbid_on_message(context.handle, MessageFunction(), None)
            library().turbid_on_progress(context.handle, ProgressFunction(), None)
            idle_contexts.append(context)

    def job() -> None:
        try:
            outcome.set_result(work_with_hooks())
        except TurbidError as error:  # the message says it all
            outcome.set_exception(error.with_traceback(None))
        except BaseException as error:
            outcome.set_exception(error)
        events.put(None)

    context = take_context()
    context.jobs.put(job)
    try:
        while (event := events.get()) is not None:
            event()
    finally:
        stop.set()
        wait([outcome])
    return outcome.result()
