"""docs/notebook.ipynb runs in a real kernel, whose event loop is running."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[1] / "docs" / "notebook.ipynb"


class Client(NotebookClient):
    """Remembers what was displayed, since a finished progress bar is cleared."""

    shown = ""

    def process_message(self, msg, cell, cell_index):
        self.shown += msg["content"].get("data", {}).get("text/html", "")
        return super().process_message(msg, cell, cell_index)


def test_the_notebook_labels_distils_and_links(provider, tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    checks = """
assert labelled.index.equals(pool.index[:5]) and labelled["predicted"].tolist() == [1, 0, 1, 0, 1]
assert scores.index.equals(pool.index)
assert linked.dropna(subset="score")[["left_sku", "right_code"]].values.tolist() == [["A1", 72], ["A2", 71]]
"""
    notebook.cells.append(nbformat.v4.new_code_cell(checks))
    client = Client(notebook, timeout=300, resources={"metadata": {"path": str(tmp_path)}})
    client.create_kernel_manager().ip = "127.0.0.1"
    client.execute()
    assert "<progress" in client.shown and "<iframe" in client.shown
    assert provider.requests and (tmp_path / "run" / "student").is_dir()
