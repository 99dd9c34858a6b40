import re
from pathlib import Path

PINS = Path(__file__).with_name("pins.txt")


def canonical(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def pins():
    found = re.findall(r"^([\w.-]+)==(\S+)", PINS.read_text(encoding="utf-8"), re.MULTILINE)
    return {canonical(name): version for name, version in found}
