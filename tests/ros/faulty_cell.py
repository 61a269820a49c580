"""The simulator under a real driver's node name, with the faults that real cells show.

It plays each trial that is started. A fault is injected by publishing its name on FAULT_TOPIC, and
removed by an empty name. ECHO_TOPIC confirms each change.
"""

import sys
from dataclasses import replace

import numpy as np
import rclpy
from action_msgs.msg import GoalStatus, GoalStatusArray
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, String

from robogate_ros.domain import ros_names
from robogate_ros.domain.signals import EMPTY_STREAM, Event, Signals, Stream
from robogate_ros.domain.spec import Spec
from robogate_ros.ros.messages import to_time_message
from robogate_ros.ros.runtime import TRANSIENT_LOCAL_QOS
from robogate_ros.system.termination import catch_termination_signals
from sim_bridge.node import driver, player, simulated_driver, templates

FAULT_TOPIC, ECHO_TOPIC = "/rehearsal/fault", "/rehearsal/echo"
LIFT_BLOCK_COUNT = 30  # blocks with a closed gripper, after which the object is in the air
# These faults apply only while the object is carried.
CARRY_FAULTS = {
    "reordered",
    "aborted",
    "nan_wrench",
    "singular",
    "clock_step",
    "mixed_clocks",
    "collision",
}
# These start when the object is lifted, and last until they are removed.
OUTAGE_FAULTS = {"gripper_only", "reflex"}


class FaultyDriverPublisher(driver.DriverPublisher):
    """The method `inject_NAME` applies a fault, and returns the modified signals or None."""

    def __init__(self, node, profile, *arguments, **options):
        super().__init__(node, profile, *arguments, **options)
        self.node, self.profile, self.fault = node, profile, ""
        self.default_outputs = dict(self._signal_outputs)
        self.rng = np.random.default_rng(0)
        self.closed_block_count = self.clock_offset_ns = 0
        self.gripper_width, self.has_lifted = profile.gripper.max_width, False
        self.frozen_wrench = self.second_node = self.second_publisher = None
        self.echo_publisher = node.create_publisher(String, ECHO_TOPIC, TRANSIENT_LOCAL_QOS)
        self.goal_publisher = node.create_publisher(
            GoalStatusArray, "/gripper_cmd/_action/status", 1
        )
        node.create_subscription(String, FAULT_TOPIC, self.set_fault, TRANSIENT_LOCAL_QOS)

    def set_fault(self, message):
        self.fault, self.frozen_wrench, self.has_lifted = message.data, None, False
        self._signal_outputs = dict(self.default_outputs)
        if self.second_node is not None:
            self.second_node.destroy_node()
            self.second_node = None
        self.release_protective_stop()
        for publisher in self.node.publishers:
            if publisher.topic_name == self.profile.topics.program_running:
                publisher.publish(Bool(data=self.fault != "program_stopped"))
        self.echo_publisher.publish(message)

    def publish_signals(self, signals, compute_stamps):
        if len(signals.gripper):
            self.gripper_width = signals.gripper.values[-1, 0]
        is_closed = self.gripper_width < 0.6 * self.profile.gripper.max_width
        self.closed_block_count = self.closed_block_count + 1 if is_closed else 0
        self.has_lifted |= self.closed_block_count == LIFT_BLOCK_COUNT
        if self.is_fault_active():
            signals = getattr(self, f"inject_{self.fault}")(signals) or signals
        super().publish_signals(signals, lambda t: compute_stamps(t) + self.clock_offset_ns)

    def is_fault_active(self):
        if self.fault in CARRY_FAULTS:
            return self.has_lifted and self.closed_block_count >= LIFT_BLOCK_COUNT
        if self.fault in OUTAGE_FAULTS:
            return self.has_lifted
        return self.fault not in ("", "program_stopped")

    def inject_silence(self, signals):
        return Signals()

    inject_reflex = inject_silence

    def inject_lossy(self, signals):
        def drop_samples(stream):
            mask = self.rng.random(len(stream)) < 0.65
            return Stream(stream.t[mask], stream.values[mask])

        joints, wrench = drop_samples(signals.joints), drop_samples(signals.wrench)
        return replace(signals, joints=joints, wrench=wrench)

    def inject_biased(self, signals):
        return replace_wrench(signals, signals.wrench.values + np.array([9, -12, 8, 0.3, 0.2, 0.1]))

    def inject_pushed(self, signals):
        return replace_wrench(signals, signals.wrench.values + np.array([0, 0, 150, 0, 0, 0]))

    inject_collision = inject_pushed

    def inject_frozen(self, signals):
        if self.frozen_wrench is None:
            self.frozen_wrench = signals.wrench.values[:1]
        return replace_wrench(signals, self.frozen_wrench.repeat(len(signals.wrench), axis=0))

    def inject_other_frame(self, signals):
        wrench = self.profile.wrench.model_copy(update={"frame": "base_link"})
        template = templates.build_wrench_template(replace(self.profile, wrench=wrench))
        self._signal_outputs["wrench"] = replace(self.default_outputs["wrench"], template=template)

    def inject_protective_stop(self, signals):
        return replace(signals, events=(Event(signals.joints.t[0], "stop"),))

    def inject_stray_zeros(self, signals):
        if self.second_node is None:
            self.second_node = rclpy.create_node("joint_state_publisher", context=self.node.context)
            topic = self.profile.topics.joints
            self.second_publisher = self.second_node.create_publisher(JointState, topic, 1)
        names = self.profile.joint_names
        message = JointState(name=names, position=[0.0] * len(names))
        message.header.stamp = to_time_message(self.latest_stamp_ns)
        self.second_publisher.publish(message)

    def inject_reordered(self, signals):
        names = self.profile.joint_names[::-1]
        self._signal_outputs["joints"] = replace(
            self.default_outputs["joints"],
            template=templates.build_joint_state_template(names, moving=False),
            extract_values=lambda stream: stream.values[:, ::-1],
        )

    def inject_aborted(self, signals):
        status = GoalStatus(status=GoalStatus.STATUS_ABORTED)
        self.goal_publisher.publish(GoalStatusArray(status_list=[status]))

    def inject_gripper_only(self, signals):
        return replace(signals, joints=EMPTY_STREAM)

    def inject_nan_wrench(self, signals):
        return replace_wrench(signals, signals.wrench.values * np.nan)

    def inject_singular(self, signals):
        is_singular = self.closed_block_count < LIFT_BLOCK_COUNT + 6
        return replace_wrench(signals, signals.wrench.values * 0) if is_singular else None

    def inject_clock_step(self, signals):
        if self.closed_block_count == LIFT_BLOCK_COUNT:
            self.clock_offset_ns -= 30 * 10**9

    def inject_mixed_clocks(self, signals):
        return replace(signals, wrench=Stream(signals.wrench.t - 1e6, signals.wrench.values))


def replace_wrench(signals, values):
    return replace(signals, wrench=Stream(signals.wrench.t, values))


if __name__ == "__main__":
    ros_names.SIMULATOR_NODE = "driver"
    player.DriverPublisher = FaultyDriverPublisher
    player.require_no_real_driver = driver.require_no_real_driver = lambda node, profile: None
    spec = Spec.load(sys.argv[1]).replace(evidence="sim")
    with (
        catch_termination_signals() as shutdown_event,
        simulated_driver.open_simulated_driver(spec, False, shutdown_event.is_set) as cell,
    ):
        for trial_id, truth in cell.run_manual_trials():
            print(f"trial {trial_id} was a {'success' if truth.success else 'failure'}", flush=True)
