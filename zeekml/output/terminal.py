"""Keeps text from the wire, or from file names, from steering a terminal."""


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
