import pytest

from nearkin.tables.files import records


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file, exactly as given."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    """Cut text into many batches."""
    monkeypatch.setattr(records, "LEAST_BLOCK_CHARACTERS", 300)
    monkeypatch.setattr(records, "MOST_BLOCK_CHARACTERS", 300)
