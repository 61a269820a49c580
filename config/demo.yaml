# The demo: a scripted pick-and-place on the simulator's UR5e.
#   robogate live config/demo.yaml --out runs/demo --sim     (over ROS 2)
#   robogate run config/demo.yaml --out runs/demo            (without it)
policy: scripted
robot: ur5e
task: pick_place

# `range` is explored for the failure boundary. `operating` is what the verdict is about.
conditions:
  friction: {range: [0.05, 1.2], scale: log, operating: [0.6, 1.2]}  # between pad and object
  mass: {range: [0.1, 2.0], scale: log, operating: [0.2, 0.6], unit: kg}
  size: {range: [0.03, 0.06], unit: m}
  speed: {range: [1.0, 2.0], operating: [1.0, 1.5]}  # of the carry, against the script's own
  grip_force: 20                                     # N on each finger; a plain value is fixed

explore: {trials: 60}
gate: {success_rate: 0.92, confidence: 0.95, max_trials: 300}
