"""Keeping credentials out of messages, logs and summaries."""

import os
import re

SECRET_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")


def redact(text: str) -> str:
    """An address or a message without S3 keys, passwords and queries, which may hold tokens.

    Whatever follows a "?" counts as a query, since libraries quote addresses without their scheme.
    """
    for name in SECRET_VARIABLES:
        if secret := os.environ.get(name):
            text = text.replace(secret, "…")
    text = re.sub(r"(?<=://)[^/]*@", "", text)
    # Where the text is itself an address, spaces and quotes do not end its query.
    return text.partition("?")[0] if re.match(r"\s*[^\s'\"]*://", text) else re.sub(r"\?[^\s'\"]+", "", text)
