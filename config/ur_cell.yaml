# A real UR cell. Copy this file and make it yours; docs/ur-cell.md goes through it.
#   robogate doctor ur_cell.yaml
#   ros2 launch robogate_ros cell.launch.xml spec:=ur_cell.yaml out:=runs/my-policy
policy: {name: my-policy-v1}  # add `files: [checkpoint]` to tie the verdict to its contents
robot: ur5e                   # ur3e, ur5e, ur10e, or the path of your profile
task: pick_place
evidence: hardware            # refused under simulated time, or beside the simulator

# What the operator can set up. `range` is explored; `operating` is what production will see.
conditions:
  mass: {range: [0.2, 1.5], step: 0.1, operating: [0.2, 0.6], unit: kg}
  offset_x: {range: [-0.1, 0.1], step: 0.02, operating: [-0.06, 0.06], unit: m}
  offset_y: {range: [-0.1, 0.1], step: 0.02, operating: [-0.06, 0.06], unit: m}
  grip_force: 40              # N on each finger, as your policy commands it

# For the grasp's load margin: a value, or the name of a condition.
object: {mass: mass, friction: 0.7, size: 0.05}

explore: {trials: 40}         # to find where it fails; 0 goes straight to certifying
gate: {success_rate: 0.92, confidence: 0.95, max_trials: 200}
limits: {force: 80}           # newtons; one breach inside the operating range is NO_GO

monitor:
  timeout: 20                 # seconds
  # goal: [0.45, -0.2, 0.05]  # the tool point at a good release, in base_link

# Only where the cell differs from the driver's defaults:
# topics:
#   wrench: /ft_sensor/wrench
#   command: /forward_position_controller/commands
#   gripper: null             # the gripper is not in ROS, as under a URCap
