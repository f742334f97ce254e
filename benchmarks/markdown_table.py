"""Prints Markdown tables a line at a time, so that a long run shows its progress."""

from collections.abc import Iterable


def print_header(*titles: str) -> None:
    print_row(*titles)
    print_row(*["---"] * len(titles))


def print_row(*cells: str) -> None:
    print("|" + "".join(f" {cell} |" if cell else " |" for cell in cells), flush=True)


def check_cell(failures: Iterable[str]) -> str:
    return ", ".join(failures) or "ok"


def error_cell(who: str, error: Exception) -> str:
    message = " ".join(str(error).replace("|", "/").split())
    return f"{who} failed with {type(error).__name__}: {message}"
