"""Wording that messages share."""


def counted(number: int, noun: str) -> str:
    """Such as "1 rank" or "1,024 ranks"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
