"""What both soaks hold the service to."""

import re
import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass, field

ALLOWED_GROWTH = {"megabytes": 5, "tasks": 2, "threads": 2, "descriptors": 3}


def code_word(visit):
    return f"walrus{visit}"


def visits_named_in(text):
    return {int(number) for number in re.findall(r"walrus(\d+)", text)}


def telltale(text):
    """A sentence with a prompt's code words, so that a leak would spread to replies and notes."""
    return f"I remember {' and '.join(map(code_word, sorted(visits_named_in(text)))) or 'nobody'}."


@dataclass
class Findings:
    title: str
    counts: Counter = field(default_factory=Counter)
    faults: Counter = field(default_factory=Counter)
    delays: list = field(default_factory=list)
    """From a visitor's last word to the robot's first."""
    usage: list = field(default_factory=list)
    """Sampled between visits."""
    problems: dict = field(default_factory=lambda: defaultdict(list))

    def check(self, condition, problem, detail):
        if not condition:
            self.problems[problem].append(detail)

    def conclude(self):
        """Print the findings, and return whether all is well."""
        print(f"\n{self.title}")
        for counter in (self.counts, self.faults):
            print(", ".join(f"{name}: {count:,}" for name, count in sorted(counter.items())))
        if self.delays:
            median, worst = statistics.median(self.delays), max(self.delays)
            print(f"First word after {median:.2f} s (median), {worst:.2f} s (worst)")
        self.check(len(self.usage) >= 4, "too short to judge", f"{len(self.usage)} samples")
        if len(self.usage) >= 4:
            self._compare_usage()
        for problem, details in self.problems.items():
            print(f"FAILED, {len(details)} times: {problem}", *details[:5], sep="\n  ")
        if not self.problems:
            print("Passed.")
        return not self.problems

    def _compare_usage(self):
        """The first quarter is left out, since imports and caches fill in it."""
        quarter = len(self.usage) // 4
        print("| | Second quarter | Last quarter |\n|---|---|---|")
        for name, allowed in ALLOWED_GROWTH.items():
            values = [sample[name] for sample in self.usage]
            early, late = map(statistics.median, (values[quarter : 2 * quarter], values[-quarter:]))
            print(f"| {name} | {early:.1f} | {late:.1f} |")
            self.check(late - early <= allowed, f"{name} grew", f"from {early:.1f} to {late:.1f}")
