"""The groups that a study's design divides its participants into."""

import random
from collections import Counter
from collections.abc import Sequence

from robot_controller.config.settings import Settings

Group = tuple[str, ...]
"""The conditions that its members get, one a session. Between subjects, there is just one."""


def groups_of(settings: Settings) -> list[Group]:
    within = settings.study.within
    alike: dict[object, list[str]] = {}
    for name in sorted(settings.conditions):
        if isinstance(within, tuple) and within:
            levels = settings.levels_of(name).items()
            between: object = tuple(level for factor, level in levels if factor not in within)
        else:
            between = None if within else name
        alike.setdefault(between, []).append(name)
    return [order for conditions in alike.values() for order in balanced_latin_square(conditions)]


def balanced_latin_square(conditions: Sequence[str]) -> list[Group]:
    """Williams's design: each condition is equally often in each place, and after each other one.

    An odd number of conditions takes twice as many orders.
    """
    count = len(conditions)
    first = [(place + 1) // 2 if place % 2 else -(place // 2) for place in range(count)]
    orders = [tuple(conditions[(step + row) % count] for step in first) for row in range(count)]
    if count % 2 and count > 1:
        orders += [order[::-1] for order in orders]
    return orders


def draw(groups: Sequence[Group], sizes: Counter[Group], seed: int) -> Group:
    """One of the smallest. Left to itself, this deals the groups in shuffled blocks of one each."""
    fewest = min(sizes[group] for group in groups)
    smallest = [group for group in groups if sizes[group] == fewest]
    # Only `random()` is promised to give the same numbers in every Python release.
    chance = random.Random(f"{seed}:{sizes.total()}").random()
    return smallest[int(chance * len(smallest))]


def label(group: Group) -> str:
    return " → ".join(group)
