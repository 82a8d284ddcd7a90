import sqlite3
from contextlib import closing

import pytest

from edgehl.errors import EdgehlError
from tests.support.store import Store, open_store


def test_newer_schema_version_is_rejected_unmodified(tmp_path):
    Store(tmp_path).close()
    path = tmp_path / "state/edgehl.db"
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    with pytest.raises(EdgehlError, match="from a newer edgehl"):
        Store(tmp_path)
    assert path.read_bytes() == before


def test_saved_state_survives_a_restart(tmp_path):
    with open_store(tmp_path) as store:
        store.storage.save_state("choices", {"source": "é"})
        store.restart_service()
        assert store.storage.load_state("choices") == {"source": "é"}
        assert store.storage.load_state("other") is None
