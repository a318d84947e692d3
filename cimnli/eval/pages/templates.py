"""Fills a page's template. Its scripts and styles are inlined, so that it is one file that needs no network."""

import math
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader
from markupsafe import Markup

FOLDER = Path(__file__).parent


def filled(page: str, **context: Any) -> str:
    return _environment().get_template(f"{page}.html.jinja").render(context)


@cache
def _environment() -> Environment:
    environment = Environment(loader=FileSystemLoader(FOLDER), autoescape=True)
    environment.globals["inline"] = lambda name: Markup((FOLDER / name).read_text("utf-8"))
    environment.globals["meanings"] = tomllib.loads((FOLDER / "meanings.toml").read_text("utf-8"))
    environment.filters["figure"] = _figure
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _figure(value: float, metric: str = "") -> str:
    return "" if math.isnan(value) else f"{value:.{3 if metric in ('clip_i', 'clip_dir', 'l1') else 1}f}"
