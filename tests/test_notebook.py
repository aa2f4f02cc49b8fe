"""The notebooks in docs run in a real kernel, whose event loop is running."""

import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from pairwright.demo.sample import write_sample_tables
from tests.linkage.jobs import write_products

DOCS = Path(__file__).parents[1] / "docs"


class Client(NotebookClient):
    """Remembers what was displayed, since a finished progress bar is cleared."""

    shown = ""

    def process_message(self, msg, cell, cell_index):
        self.shown += msg["content"].get("data", {}).get("text/html", "") + msg["content"].get("text", "")
        return super().process_message(msg, cell, cell_index)


def run(name, checks, folder):
    """Returns what it displayed."""
    notebook = nbformat.read(DOCS / name, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    notebook.cells.append(nbformat.v4.new_code_cell(checks))
    client = Client(notebook, timeout=300, resources={"metadata": {"path": str(folder)}})
    client.create_kernel_manager().ip = "127.0.0.1"
    client.execute()
    return client.shown


def test_the_notebook_labels_distils_and_links(provider, tmp_path):
    checks = """
assert labelled.index.equals(pool.index[:5]) and labelled["predicted"].tolist() == [1, 0, 1, 0, 1]
assert scores.index.equals(pool.index)
assert linked.dropna(subset="score")[["left_sku", "right_code"]].values.tolist() == [["A1", 72], ["A2", 71]]
"""
    shown = run("notebook.ipynb", checks, tmp_path)
    assert re.search(r"Labelling: .* 0 of 5", shown) and "<iframe" in shown
    assert provider.requests and (tmp_path / "run" / "student").is_dir()


def test_the_notebook_joins_the_sample_tables(provider, monkeypatch, tmp_path):
    write_products(monkeypatch)
    write_sample_tables(tmp_path / "sample")
    checks = """
assert joined.attrs["report"]["agreement"] > 0.8 and measured.attrs["report"]["f1"] > 0.97
assert abs(again["score"].count() - joined["score"].count()) < 5
"""
    assert "<iframe" in run("link-tables.ipynb", checks, tmp_path) and provider.billed <= 200
