"""The one kind of table in which detectors and incidents remember things."""

from collections.abc import Callable, Iterator, KeysView
from typing import Generic, TypeVar

import msgspec

from zeekml.sensors.batch import SECOND

Value = TypeVar("Value")


class Table(Generic[Value]):
    """Values by name, each forgotten ``lifetime`` after it was last put. Times are packet times.

    There are at most ``cap`` entries, and their ``size`` adds up to at most ``total_size``. Both are checked every so
    often, so they can be overshot by a quarter. Then a third goes, the oldest first. Each unit of size counts as a
    second of being recent, so the one-flow hosts of a spoofed flood go before a slow scanner does.
    """

    def __init__(
        self,
        kind: type[Value],
        lifetime: int,
        cap: int,
        size: Callable[[Value], int] = lambda value: 1,
        total_size: int = 1 << 62,
        on_eviction: Callable[[Value], object] = lambda value: None,
    ) -> None:
        """``kind`` is anything that msgspec can encode."""
        self._kind, self._lifetime, self._cap = kind, lifetime, cap
        self._size, self._total_size, self._on_eviction = size, total_size, on_eviction
        self._entries: dict[str, tuple[int, Value]] = {}
        self._most_entries, self._most_puts = cap + cap // 4, total_size // 4
        self._puts = self._swept = 0

    def __len__(self) -> int:
        return len(self._entries)

    def names(self) -> KeysView[str]:
        """For quick tests of many names. Some entries may have expired."""
        return self._entries.keys()

    def get(self, name: str, now: int) -> Value | None:
        entry = self._entries.get(name)
        return entry[1] if entry and now - entry[0] <= self._lifetime else None

    def put(self, name: str, value: Value, now: int) -> Value:
        """Put a value again after changing it, to keep it alive."""
        self._puts += 1
        if (
            len(self._entries) >= self._most_entries
            or self._puts > self._most_puts
            or now - self._swept > self._lifetime
        ):
            self._sweep(now, name)
        self._entries[name] = now, value
        return value

    def pop(self, name: str) -> Value | None:
        entry = self._entries.pop(name, None)
        return entry[1] if entry else None

    def values(self) -> Iterator[Value]:
        return (value for _, value in self._entries.values())

    def save(self, name: str) -> str:
        """One entry as JSON, for ``restore`` in another process."""
        return msgspec.json.encode((name, *self._entries[name])).decode()

    def restore(self, saved: str) -> Value:
        name, time, value = msgspec.json.decode(saved, type=tuple[str, int, self._kind])  # type: ignore[name-defined]
        self._entries[name] = time, value
        return value

    def _sweep(self, now: int, spared: str) -> None:
        self._puts, self._swept = 0, now
        entries = self._entries
        for name in [name for name, (time, _) in entries.items() if now - time > self._lifetime]:
            del entries[name]
        sizes = [self._size(value) for _, value in entries.values()]
        total = sum(sizes)
        if len(entries) <= self._cap and total <= self._total_size:
            return
        ranks = [time + size * SECOND for (time, _), size in zip(entries.values(), sizes, strict=True)]
        names, fewer, smaller = list(entries), self._cap * 2 // 3, self._total_size * 2 // 3
        for place in sorted(range(len(names)), key=ranks.__getitem__):
            if len(entries) <= fewer and total <= smaller:
                break
            if (name := names[place]) != spared:
                total -= sizes[place]
                self._on_eviction(entries[name][1])
                entries.pop(name, None)
