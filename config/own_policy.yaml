# Your own policy in the simulator. docs/policies.md has every key.
#   robogate run config/own_policy.yaml --out runs/own_policy
policy:
  name: waypoints
  kind: python
  object: own_policy.py:Waypoints   # a class or a function, beside this file or installed
  options: {move_seconds: 0.8}      # its keyword arguments; a checkpoint named here is hashed
  timeout: 10                       # seconds for one call; after that the trial fails

# An openpi server, with images from both cameras:
# policy: {name: pi0-ur5, kind: openpi, address: "localhost:8000", execute: 8, rate: 20}
# A GR00T server:
# policy: {name: groot-ur5, kind: groot, address: "localhost:5555", execute: 8, rate: 20}

robot: ur5e
task: pick_place
conditions:
  friction: {range: [0.05, 1.2], scale: log, operating: [0.6, 1.2]}
  mass: {range: [0.05, 2.0], scale: log, operating: [0.05, 0.4], unit: kg}

explore: {trials: 40}
gate: {success_rate: 0.92, max_trials: 300}
