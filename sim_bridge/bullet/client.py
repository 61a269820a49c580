"""The only module that imports PyBullet: a client with its own world."""

import ctypes
import os
import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

from robogate_ros.domain.errors import BadInput
from robogate_ros.domain.units import GRAVITY
from sim_bridge import poses
from sim_bridge.bullet.layout import SceneItem

# Rubber pads and a laminate table, at each contact point. Rigid contacts need several times
# the solver iterations to pass a steady squeeze through a light object.
SOFT_CONTACT = {"contactStiffness": 5e4, "contactDamping": 150.0}
# Metal. Unanchored, a jammed peg creeps into the hole, the faster the longer the step.
FIXTURE_CONTACT = {"contactStiffness": 2e5, "contactDamping": 300.0, "frictionAnchor": 1}


@contextmanager
def _suppress_native_output() -> Iterator[None]:
    """Discard the banners that Bullet prints from C, which bypass `sys.stdout`."""
    saved_descriptors = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        with open(os.devnull, "w") as null_device:
            for descriptor in saved_descriptors:
                os.dup2(null_device.fileno(), descriptor)
        yield
    finally:
        ctypes.CDLL(None).fflush(None)
        for descriptor, original in saved_descriptors.items():
            os.dup2(original, descriptor)
            os.close(original)


with _suppress_native_output():
    import pybullet


def _disconnect_client(client_id: int, gui: bool) -> None:
    if pybullet.isConnected(client_id):
        with _suppress_native_output() if gui else nullcontext():
            pybullet.disconnect(client_id)


class BulletClient:
    """PyBullet's functions and constants, bound to one world. `gui` shows it in a window."""

    def __init__(self, gui: bool = False) -> None:
        if gui and sys.platform == "linux" and not os.environ.get("DISPLAY"):
            raise BadInput("the GUI needs a display, but DISPLAY is not set. Set it, or omit --gui")
        with _suppress_native_output() if gui else nullcontext():
            self.client_id = pybullet.connect(pybullet.GUI if gui else pybullet.DIRECT)
        self.configureDebugVisualizer(self.COV_ENABLE_GUI, 0)  # no side panels
        # Runs once only: PyBullet gives a closed client's id to the next one.
        self.close = weakref.finalize(self, _disconnect_client, self.client_id, gui)

    def __getattr__(self, name: str) -> Any:
        member = getattr(pybullet, name)
        bound = partial(member, physicsClientId=self.client_id) if callable(member) else member
        setattr(self, name, bound)
        return bound

    def reset_world(self, time_step: float) -> None:
        """Remove all bodies and cached contacts, and set the physics `time_step` (s)."""
        self.time_step = time_step
        self.resetSimulation()
        self.setGravity(0, 0, -GRAVITY)
        self.setPhysicsEngineParameter(
            fixedTimeStep=time_step,
            deterministicOverlappingPairs=1,
        )

    def create_collision_shape(self, item: SceneItem) -> int:
        """Create the collision shape of `item`, centred on its own frame, and return its id."""
        half_extents = (item.size / 2).tolist()
        if item.shape == "box":
            return self.createCollisionShape(self.GEOM_BOX, halfExtents=half_extents)
        geometry_type = self.GEOM_SPHERE if item.shape == "sphere" else self.GEOM_CYLINDER
        return self.createCollisionShape(
            geometry_type, radius=half_extents[0], height=2 * half_extents[2]
        )

    def add_body(self, item: SceneItem) -> int:
        """Add `item` to the world, and return its body id."""
        body = self.createMultiBody(
            item.mass,
            self.create_collision_shape(item),
            basePosition=item.pose[:3].tolist(),
            baseOrientation=item.pose[3:].tolist(),
            baseInertialFramePosition=(item.com, 0, 0),
            baseInertialFrameOrientation=poses.IDENTITY_QUATERNION,
            useMaximalCoordinates=True,
        )
        if not item.mass:
            contact_parameters = FIXTURE_CONTACT if item.name == "fixture" else SOFT_CONTACT
            self.changeDynamics(body, -1, lateralFriction=item.friction, **contact_parameters)
            return body
        self.changeDynamics(
            body, -1, lateralFriction=item.friction, linearDamping=0, angularDamping=0
        )
        if item.shape == "sphere":
            self.changeDynamics(body, -1, rollingFriction=0.002)
        return body
