"""Making views, and reading their HTML."""

import base64
from xml.etree import ElementTree

import numpy as np
from bs4 import BeautifulSoup

import kraise_lab as kl
from tests.view.kernels import TREE_SUM


def inspect(source, grid, block, /, *args, **options):
    return kl.compile(source).launch(grid, block, backend="cpu").inspect(*args, **options)


def sum_view(source=TREE_SUM, **options):
    return inspect(source, 2, 32, np.zeros(1, "f4"), np.arange(64, dtype="f4") % 5, **options)


def page_of(view):
    """Also checks that no panel gave way to a message about a fault of ours."""
    html = view.html()
    assert "kraise_lab failed here" not in html
    return parsed(html)


def parsed(html):
    """As the script leaves it, in that a picture is an `img` and a table is a `table`."""
    page = BeautifulSoup(html, "html.parser")
    for picture in page.select(".kl-picture"):
        picture.replace_with(page.new_tag("img", src=picture["style"].partition("url(")[2].removesuffix(")")))
    for table in page.select(".kl-table > pre"):
        table.name = "table"
        for row in table.find_all(recursive=False):
            row.name = "tr"
            for cell in row.find_all(recursive=False):
                cell.name = "th" if "kl-head" in row.get("class", ()) else "td"
    return page


def panel(page, name):
    return page.select_one(f'[data-tab="{name}"]')


def words_of(element):
    return " ".join(element.get_text().split())


def svg_of(image):
    return ElementTree.fromstring(base64.b64decode(image["src"].split(",")[1]))


def labels_of(image):
    return [text.text for text in svg_of(image).findall(".//{*}text")]
