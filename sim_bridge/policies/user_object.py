"""A user's Python object as the policy, isolated in a worker process."""

import os
import random
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import PositiveInt, TypeAdapter, ValidationError

from robogate_ros.domain.errors import BadInput, Refused
from robogate_ros.domain.policy_spec import PolicySpec
from robogate_ros.system import object_loader
from robogate_ros.system.worker import WorkerDied, WorkerProcess, WorkerTimeout, serve_object
from sim_bridge.policy import ActionChunk, Observation, PolicyFault, validate_chunk

_CAMERAS_ADAPTER: TypeAdapter[Any] = TypeAdapter(
    dict[Literal["front", "wrist"], tuple[PositiveInt, PositiveInt]]
)


class UserPolicy:
    """Proxy of the user's object. After a hang or a crash, the next trial loads it again."""

    def __init__(self, spec: PolicySpec, dof: int) -> None:
        """Load the object that `spec` names, for an arm with `dof` joints."""
        self.cameras: Mapping[str, tuple[int, int]] = {}
        self._spec = spec
        self._dof = dof
        self._fingerprint = spec.compute_fingerprint()
        self._worker: WorkerProcess | None = None
        self.ensure_ready()

    def ensure_ready(self) -> WorkerProcess:
        """Return the worker, after starting it and loading the object if necessary.

        Raises:
            BadInput: The object cannot be loaded, or its files have changed.
        """
        if self._worker is None:
            if (fingerprint := self._spec.compute_fingerprint()) != self._fingerprint:
                raise Refused(
                    f"the files of policy {self._spec.name} changed while it ran, from SHA-256 "
                    f"{self._fingerprint[:12]} to {fingerprint[:12]}: restore them to resume"
                )
            self._worker = WorkerProcess(serve_object, _PolicyHost, self._spec, self._dof)
            try:
                self.cameras = self._worker.call_method("get_cameras")
            except BaseException as error:
                self.close()
                if isinstance(error, WorkerDied | PolicyFault):
                    raise BadInput(f"cannot load policy {self._spec.object}: {error}") from None
                raise
        return self._worker

    def reset(self, seed: int) -> None:
        """Seed the worker's global generators with `seed`, and reset the object."""
        self._call_worker("reset", seed)

    def act(self, observation: Observation) -> ActionChunk:
        """Return the object's validated chunk for `observation`."""
        return self._call_worker("act", observation)

    def close(self) -> None:
        """Kill the worker."""
        if self._worker is not None:
            self._worker.close()
            self._worker = None

    def _call_worker(self, method: str, argument: object) -> Any:
        try:
            return self.ensure_ready().call_method(method, argument, timeout_s=self._spec.timeout)
        except WorkerTimeout:
            self._worker = None
            raise PolicyFault(
                f"the policy hung: {method}() gave no answer within {self._spec.timeout:g} s"
            ) from None
        except WorkerDied as error:
            self._worker = None
            raise PolicyFault(f"the policy crashed in {method}(): {error}") from None


class _PolicyHost:
    """The worker's side. It returns only types that the parent can unpickle without user code."""

    def __init__(self, spec: PolicySpec, dof: int) -> None:
        self._dof = dof
        _seed_global_generators(0)
        with _convert_errors_to_faults("loading"):
            base_directory = spec.resolve_path(".")
            os.chdir(base_directory)
            loaded = object_loader.load_object(str(spec.object), base_directory)
            is_instance = hasattr(loaded, "act") and not isinstance(loaded, type)
            self._policy = loaded if is_instance else loaded(**spec.options)
        if is_instance and spec.options:
            raise PolicyFault("it is already an object, so it cannot take `options`")
        if not hasattr(self._policy, "act"):
            raise PolicyFault("it has no method act(observation)")
        cameras = getattr(self._policy, "cameras", {})
        try:
            self._cameras = _CAMERAS_ADAPTER.validate_python(cameras)
        except ValidationError:
            raise PolicyFault(
                f"`cameras` should map front or wrist to a (height, width), got {cameras!r}"
            ) from None

    def get_cameras(self) -> dict[str, tuple[int, int]]:
        return self._cameras

    def reset(self, seed: int) -> None:
        _seed_global_generators(seed)
        if hasattr(self._policy, "reset"):
            with _convert_errors_to_faults("reset()"):
                self._policy.reset(seed)

    def act(self, observation: Observation) -> ActionChunk:
        with _convert_errors_to_faults("act()"):
            return validate_chunk(self._policy.act(observation), self._dof)


def _seed_global_generators(seed: int) -> None:
    """Make a policy that uses the global generators independent of the previous trial."""
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)


@contextmanager
def _convert_errors_to_faults(operation: str) -> Iterator[None]:
    """Raise any error of the user's code as a `PolicyFault` with its file and line."""
    try:
        yield
    except PolicyFault as fault:  # it may be a subclass that the parent cannot import
        raise PolicyFault(str(fault)) from None
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        file_name = frame.filename
        is_internal = file_name in (__file__, object_loader.__file__) or file_name.startswith("<")
        location = "" if is_internal else f" ({Path(file_name).name}, line {frame.lineno})"
        raise PolicyFault(f"{operation} raised {type(error).__name__}: {error}{location}") from None
