import sys

import pytest

from robogate_ros.system.object_loader import load_object


@pytest.fixture
def project_directory(tmp_path, monkeypatch):
    """A user's project. The import state is restored afterwards."""
    (tmp_path / "user_package").mkdir()
    (tmp_path / "user_package/user_gains.py").write_text("GAIN = 2")
    (tmp_path / "user_package/user_policy.py").write_text("from user_gains import GAIN")
    (tmp_path / "user_broken.py").write_text("raise KeyError('weights')")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for name in [name for name in sys.modules if name.startswith("user_")]:
        del sys.modules[name]


@pytest.mark.parametrize(
    "reference", ["user_package/user_policy.py:GAIN", "user_package.user_gains:GAIN"]
)
def test_load_object_resolves_file_or_module_in_base_directory(project_directory, reference):
    assert load_object(reference, project_directory) == 2


@pytest.mark.parametrize(
    ("reference", "error_type", "message"),
    [
        ("user_broken.py:Policy", KeyError, "weights"),
        ("user_package.user_gains:Policy", AttributeError, "Policy"),
        ("user_absent.py:Policy", FileNotFoundError, "user_absent.py"),
        ("user_broken.py", ValueError, "expected file.py:Name"),
    ],
)
def test_load_object_raises_original_error(project_directory, reference, error_type, message):
    with pytest.raises(error_type, match=message):
        load_object(reference, project_directory)
