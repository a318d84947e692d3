"""The kinds of instruction in a reasoning split. docs/reference/benchmark.md describes each."""

KINDS = ("chain", "set", "rank", "borrow", "condition", "move", "swap", "sequence")
IMPOSSIBLE = "impossible"  # it stands apart from the others, since doing nothing passes it
_WITHOUT_IMPOSSIBLE = 5  # the last of every so many scenes, so that 125 scenes have 100


def kinds_in_scene(index: int) -> tuple[str, ...]:
    return KINDS if (index + 1) % _WITHOUT_IMPOSSIBLE == 0 else (*KINDS, IMPOSSIBLE)


def kinds_in_scenes(scenes: int) -> int:
    """How many instructions the first so many have."""
    return scenes * (len(KINDS) + 1) - scenes // _WITHOUT_IMPOSSIBLE
