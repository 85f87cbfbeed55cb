"""Run an example notebook."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
# The kernel is another process, which the fixture that keeps tests on loopback does not reach.
GUARD = """
import sys
def guard(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", "localhost"):
        raise SystemExit(f"left loopback for {arguments[0]}")
sys.addaudithook(guard)
"""


def execute(name, folder, monkeypatch):
    """Run it in `folder`, and give what each of its outputs shows, by media type."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("IPYTHONDIR", str(folder / "ipython"))
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(ROOT / "examples" / name, 4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(GUARD))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
    return [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())]
