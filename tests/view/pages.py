"""Making views, and reading their HTML."""

import base64
from xml.etree import ElementTree

import numpy as np
from bs4 import BeautifulSoup

import kraise_lab as kl
from tests.view.kernels import TREE_SUM


def inspect(source, grid, block, /, *args, **options):
    return kl.compile(source).launch(grid, block, backend="xla").inspect(*args, **options)


def sum_view(source=TREE_SUM, **options):
    return inspect(source, 2, 32, np.zeros(1, "f4"), np.arange(64, dtype="f4") % 5, **options)


def page_of(view):
    """Also checks that no panel gave way to a message about a fault of ours."""
    html = view.html()
    assert "kraise_lab failed here" not in html
    return BeautifulSoup(html, "html.parser")


def panel(page, name):
    return page.select_one(f'[data-tab="{name}"]')


def words_of(element):
    return " ".join(element.get_text().split())


def svg_of(image):
    return ElementTree.fromstring(base64.b64decode(image["src"].split(",")[1]))


def labels_of(image):
    return [text.text for text in svg_of(image).findall(".//{*}text")]
