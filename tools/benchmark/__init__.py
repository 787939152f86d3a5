"""Measures training speed, peak memory and start-up time, alone or beside PyTorch."""

import os
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[1]
MODELS = TOOLS.parent / "models"
BUILD = Path(os.environ.get("TB_BUILD_DIR", TOOLS.parent / "build")).resolve()
BIN = BUILD / "bin"


class Error(Exception):
    """A failure whose message says all that the user needs."""
