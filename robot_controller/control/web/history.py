"""What is kept of the present visit, for consoles that open in the middle of it."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from robot_controller.content import Picture

MAX_ITEMS = 3000
MAX_BYTES = 32_000_000


@dataclass(frozen=True)
class Item:
    """An event or a prompt, with the pictures that it names."""

    data: bytes
    """JSON."""
    pictures: tuple[Picture, ...] = ()
    replayed: bool = True
    """Otherwise it is only fetched by its key."""


class History:
    """Items in order of arrival. Past the limits the oldest go, and their pictures with them."""

    def __init__(self) -> None:
        self.items: dict[Hashable, Item] = {}
        self.pictures: dict[str, bytes] = {}
        self._uses: Counter[str] = Counter()
        self._bytes = 0

    def add(self, key: Hashable, item: Item) -> None:
        """It takes the place of any item with the same key, and goes to the end."""
        self.drop([key])
        self.items[key] = item
        self._bytes += len(item.data)
        for picture in item.pictures:
            self._uses[picture.id] += 1
            if picture.id not in self.pictures:
                self.pictures[picture.id] = picture.jpeg
                self._bytes += len(picture.jpeg)
        while len(self.items) > MAX_ITEMS or self._bytes > MAX_BYTES:
            self.drop([next(iter(self.items))])

    def drop(self, keys: Iterable[Hashable]) -> None:
        for item in (self.items.pop(key) for key in keys if key in self.items):
            self._bytes -= len(item.data)
            for picture in item.pictures:
                self._uses[picture.id] -= 1
                if not self._uses[picture.id]:
                    del self._uses[picture.id]
                    self._bytes -= len(self.pictures.pop(picture.id))

    def replay(self) -> list[bytes]:
        return [item.data for item in self.items.values() if item.replayed]
