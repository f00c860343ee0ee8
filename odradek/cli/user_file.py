"""`--user-file`, which keeps passwords off the command line, where every user of the machine can read them."""

from pathlib import Path

from odradek.broker.settings.properties import read_lines
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.text import require_decodable


def read_users(path: Path) -> dict[str, str | None]:
    """Passwords by name, from lines of NAME:PASSWORD. Raises BadSetting, which quotes nothing of the file."""
    users: dict[str, str | None] = {}
    for number, line in enumerate(read_lines(path, "a file of users"), start=1):
        if not line or line.startswith("#"):
            continue
        try:
            require_decodable(line)
        except UnicodeError as error:
            raise BadSetting(f"{path} {error}") from None
        name, _, password = (part.strip() for part in line.partition(":"))
        if not name or not password or "=" in name or len(name.split()) > 1:
            raise BadSetting(f"{path} line {number}: expected NAME:PASSWORD")
        if name in users:
            raise BadSetting(f"{path} line {number}: an earlier line names the same user")
        users[name] = password
    if not users:
        raise BadSetting(f"{path} names no user: expected lines of NAME:PASSWORD")
    return users
