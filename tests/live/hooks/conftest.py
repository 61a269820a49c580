from contextlib import closing

import pytest

from robogate_ros.live import driver
from robogate_ros.live.hooks import sequencer
from tests.live.hooks.scripted_cell import ScriptedCell


@pytest.fixture
def cell(tmp_path, monkeypatch):
    monkeypatch.setattr(sequencer, "RETRY_DELAY_S", 0.0)
    monkeypatch.setattr(driver, "STORE_RETRY_PERIOD_S", 0.0)
    with closing(ScriptedCell(tmp_path)) as scripted_cell:
        yield scripted_cell
