"""Keeping the passwords in servers' addresses out of messages."""

import os
import re
from urllib.parse import unquote

PARAMETER = re.compile(r"(?i)\b(\w*(?:password|passwd|pwd|token|secret))=([^&\s]*)")
BEFORE_HOST = re.compile(r"://[^:/\s]*:(\S*)@")


def without_password(text: str) -> str:
    """A password may stand before the host or be a parameter. A driver may also quote it alone, or decoded."""
    text = PARAMETER.sub(r"\1=***", re.sub(r"://\S*@", "://", text))
    addresses = " ".join(value for value in os.environ.values() if "://" in value)
    passwords = {*BEFORE_HOST.findall(addresses), *(value for _, value in PARAMETER.findall(addresses))}
    for password in {*passwords, *map(unquote, passwords)}:
        # Only between quotes: stars in place of an ordinary word would show that it is the password.
        text = text.replace(f'"{password}"', '"***"').replace(f"'{password}'", "'***'") if password else text
    return text
