# A real Franka cell. Copy this file and make it yours; docs/franka-cell.md goes through it.
#   robogate doctor franka_cell.yaml
#   ros2 launch robogate_ros cell.launch.xml spec:=franka_cell.yaml out:=runs/my-policy
policy: {name: my-policy-v1}  # add `files: [checkpoint]` to tie the verdict to its contents
robot: fr3                    # fr3, panda, or the path of your profile (namespace, mounting)
task: pick_place
evidence: hardware            # refused under simulated time, or beside the simulator

conditions:
  part: {choices: [can, bottle, gearbox]}
  mass: {range: [0.2, 1.2], operating: [0.2, 0.6], unit: kg}
  friction: {range: [0.3, 1.0]}
  size: {range: [0.03, 0.07], unit: m}
  position: {choices: [left, centre, right]}
  grip_force: 30              # N on each finger, as your policy commands it

# The objects on the shelf: their mass, friction and size come together.
catalogue:
  - {part: can, mass: 0.37, friction: 0.6, size: 0.066}
  - {part: bottle, mass: 0.55, friction: 0.8, size: 0.06}
  - {part: gearbox, mass: 1.1, friction: 0.4, size: 0.045}  # outside the operating range

explore: {trials: 20}         # to find where it fails; 0 goes straight to certifying
gate: {success_rate: 0.92, confidence: 0.95, max_trials: 200}
limits: {force: 40}           # newtons; one breach inside the operating range is NO_GO

monitor:
  timeout: 20                 # seconds
  # goal: [0.45, -0.2, 0.05]  # the tool point at a good release, in fr3_link0

# Only where the cell differs from the driver's defaults:
# topics:
#   joints: /franka_robot_state_broadcaster/measured_joint_states
#   command: /my_controller/joint_targets
