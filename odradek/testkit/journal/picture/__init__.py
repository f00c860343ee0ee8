"""The picture of the journal's lanes. The console and a saved page draw it with the same two files."""

from base64 import b64encode
from hashlib import sha256
from html import escape
from pathlib import Path

import msgspec

from odradek.commands.journal import Lanes

SCRIPT = Path(__file__).with_name("lanes.js")
STYLE = Path(__file__).with_name("lanes.css")

_PAGE_STYLE = ":root { color-scheme: light dark; } body { margin: 24px; font: 14px/1.5 system-ui, sans-serif; }"
_DRAW = 'document.body.append(drawLanes(JSON.parse(document.querySelector("data").value)));'


def page(lanes: Lanes, title: str) -> str:
    """One HTML file that needs no other, and may load none."""
    script, style = SCRIPT.read_text(encoding="utf-8") + _DRAW, STYLE.read_text(encoding="utf-8") + _PAGE_STYLE
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}">
<title>{escape(title)}</title>
<style>{style}</style>
<h1>{escape(title)}</h1>
<data value="{escape(msgspec.json.encode(lanes).decode())}"></data>
<script type="module">{script}</script>
"""  # noqa: E501


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
