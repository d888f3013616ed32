"""Shows what the program says while it trains."""

import html
import sys
from typing import Any

# What starts a line of train's --progress-feed: then come the share that is done, or 0, and some text.
FEED = "progress: "


class Lines:
    """Passes the program's own lines on."""

    flags: tuple[str, ...] = ()

    def show(self, line: str) -> None:
        print(line, file=sys.stderr, flush=True)

    def end(self, succeeded: bool) -> None:
        pass


class Bar:
    """One output of a notebook, which is redrawn. It is plain HTML, so that no widgets need be installed."""

    flags = ("--progress-feed",)

    def __init__(self) -> None:
        from IPython.display import display

        self._share: float | None = None
        self._status, self._lines = "loading", list[str]()
        self._handle = display(self._drawing(), raw=True, display_id=True)

    def show(self, line: str) -> None:
        if line.startswith(FEED):
            share, self._status = line.removeprefix(FEED).split(" ", 1)
            self._share = float(share) or None
        else:
            self._lines.append(line)
            if line.startswith("objective"):
                self._status = " ".join(line.split())
        self._handle.update(self._drawing(), raw=True)

    def end(self, succeeded: bool) -> None:
        self._share, self._status = (1.0, self._status) if succeeded else (self._share or 0.0, "stopped")
        self._handle.update(self._drawing(), raw=True)

    def _drawing(self) -> dict[str, Any]:
        value = "" if self._share is None else f' value="{self._share}"'
        lines = html.escape("\n".join(self._lines))
        details = f"<details><summary>Details</summary><pre>{lines}</pre></details>"
        return {
            "text/html": f"<progress{value}></progress> {html.escape(self._status)}{details}",
            "text/plain": self._status,
        }


def display() -> Lines | Bar:
    """Whoever is in a notebook has imported IPython, and its shell then has a kernel."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return Bar() if hasattr(shell, "kernel") else Lines()
