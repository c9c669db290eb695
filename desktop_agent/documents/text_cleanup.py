"""Normalisation of text that is written into a document."""

import re

_LINE_SEPARATORS = re.compile("\r\n|[\r\v\f\x85\u2028\u2029]")
_INVALID_XML_CHARACTERS = re.compile("[\x00-\x08\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def remove_control_characters(text: str) -> str:
    """Convert each line separator to a newline, and remove the characters that XML cannot contain."""
    return _INVALID_XML_CHARACTERS.sub("", _LINE_SEPARATORS.sub("\n", text))
