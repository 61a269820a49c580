"""Loading a user's Python object by reference."""

import importlib
import importlib.util
import os
import sys
from pathlib import Path
from typing import Any


def load_object(reference: str, base_directory: Path) -> Any:
    """Import a user's module and return one of its attributes.

    This executes the user's code, and any exception that it raises propagates. The module's
    directory is prepended to `sys.path`, so that it can import the modules beside it.

    Args:
        reference: `file.py:Name` or `package.module:Name`.
        base_directory: Directory against which a relative file path is resolved, and which is
            searched first for a module name.

    Raises:
        ValueError: `reference` has neither form.
    """
    module_name, _, attribute_name = reference.rpartition(":")
    if not module_name or not attribute_name:
        raise ValueError(f"expected file.py:Name or package.module:Name, got {reference!r}")
    if not module_name.endswith(".py"):
        sys.path.insert(0, str(base_directory.resolve()))
        return getattr(importlib.import_module(module_name), attribute_name)
    source_path = base_directory.resolve() / os.path.expanduser(module_name)
    sys.path.insert(0, str(source_path.parent))
    module_spec = importlib.util.spec_from_file_location(source_path.stem, source_path)
    assert module_spec and module_spec.loader
    # Dataclasses and pickle look a class's module up in `sys.modules`.
    module = sys.modules[source_path.stem] = importlib.util.module_from_spec(module_spec)
    module_spec.loader.exec_module(module)
    return getattr(module, attribute_name)
