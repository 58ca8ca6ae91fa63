"""Writes the log from a thread, so that a blocked or full stderr delays nobody."""

import contextlib
import logging
import queue
import threading

_CAPACITY = 2000
_FLUSH_SECONDS = 0.3


class BackgroundHandler(logging.Handler):
    """While stderr takes nothing, lines beyond the capacity are dropped, and later counted."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[str | threading.Event] = queue.Queue(_CAPACITY)
        self._dropped = 0
        threading.Thread(target=self._write_for_ever, name="log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        try:
            if self._dropped and self._lines.qsize() < _CAPACITY // 2:
                self._lines.put_nowait(self.format(self._note_of_loss()))
                self._dropped = 0
            self._lines.put_nowait(self.format(record))
        except Exception:  # `handleError` would print the raw record, and wait for stderr.
            self._dropped += 1

    def flush(self) -> None:
        """Called at exit, which it delays only briefly."""
        written = threading.Event()
        with contextlib.suppress(queue.Full):
            self._lines.put_nowait(written)
            written.wait(_FLUSH_SECONDS)

    def _note_of_loss(self) -> logging.LogRecord:
        text = f"{self._dropped} lines of this log were lost, since they could not be written."
        return logging.LogRecord(__name__, logging.WARNING, __file__, 0, text, (), None)

    def _write_for_ever(self) -> None:
        # Not `sys.stderr`: Python needs that object's lock to exit.
        with open(2, "w", errors="backslashreplace", buffering=1, closefd=False) as stderr:
            while True:
                line = self._lines.get()
                if isinstance(line, threading.Event):
                    line.set()
                    continue
                with contextlib.suppress(OSError):
                    stderr.write(line + "\n")
