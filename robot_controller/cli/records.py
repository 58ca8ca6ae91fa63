def export() -> None:
    raise NotImplementedError


def erase() -> None:
    raise NotImplementedError


def replay() -> None:
    raise NotImplementedError
