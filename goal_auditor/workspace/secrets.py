"""Which untracked files hold a secret, and so must reach neither a box nor a model."""

import re

from goal_auditor.system.files import read_small

_SECRET_NAME = re.compile(
    r"(?!.*\.(example|sample|template|dist)$)\.env.*|id_(rsa|dsa|ecdsa|ed25519)(_sk)?"
    r"|\.netrc|\.pypirc|\.pgpass|\.git-credentials|.*\.(p12|pfx|jks|keystore|ppk)",
    re.DOTALL,
)
_MAY_HOLD_A_SECRET = re.compile(
    r".*\.(pem|key|p8|asc)|\.npmrc|\.yarnrc\.yml|credentials|id_[^.]*|[^.]*(key|rsa|ed25519)[^.]*"
    r"|.*(credential|secret|account|key|adminsdk).*\.json",
    re.DOTALL | re.IGNORECASE,
)
_SECRET_TEXT = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY( BLOCK)?-----"
    r"|\b(_authToken|_auth|_password|npmAuthToken|aws_secret_access_key)"
    r"[ \"']{0,3}[=:][ \"']{0,3}[^$\s\"']"
)


def is_secret(location: str, name: str, *, ignored: bool) -> bool:
    """A key may have any name, but ignored files are too many to open without a hint."""
    if _SECRET_NAME.fullmatch(name):
        return True
    suspected = _MAY_HOLD_A_SECRET.fullmatch(name) or (not ignored and "." not in name)
    if not suspected:
        return False
    text = read_small(location, 32 * 1024)
    # A script that merely mentions a key is code, and must stay in view.
    return not text.startswith("#!") and "\0" not in text and bool(_SECRET_TEXT.search(text))
