"""Which readers there are, without importing any."""

from robot_controller.errors import UsageError

ENTRY_POINT_GROUP = "robot_controller.readers"

BUILT_IN = {
    kind: f"robot_controller.attachments.readers.{kind}:READER"
    for kind in ("image", "pdf", "word", "powerpoint", "text")
}


def installed_readers() -> dict[str, str]:
    """Each kind's `module:attribute`, in the order in which they are tried.

    A package's reader replaces a built-in one of the same name. Text comes last, since many
    formats are also text.
    """
    from importlib.metadata import entry_points

    readers = BUILT_IN | {
        point.name: f"{point.module}:{point.attr}"
        for point in entry_points(group=ENTRY_POINT_GROUP)
    }
    readers["text"] = readers.pop("text")
    return readers


def check_kinds(kinds: tuple[str, ...]) -> None:
    for kind in kinds:
        if kind not in BUILT_IN and kind not in (known := installed_readers()):
            raise UsageError(
                f"attachments.disabled_readers: there is no reader named {kind!r}. "
                f"Choose from {', '.join(known)}."
            )
