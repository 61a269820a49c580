# The scripted expert picks and places on a simulated UR5e.
#   robogate run config/pick_place.yaml --out runs/pick_place
policy: scripted
robot: ur5e                  # ur3e, ur5e, ur10e, panda, fr3, or the path of a profile
task: pick_place

conditions:                  # `range` is explored; `operating` (default: all of it) is certified
  friction: {range: [0.05, 1.2], scale: log, operating: [0.6, 1.2]}        # between pad and object
  mass: {range: [0.05, 2.0], scale: log, operating: [0.05, 0.4], unit: kg}
  com_offset: {range: [0, 0.4], operating: [0, 0.2]}                       # as a share of the size
  size: {range: [0.025, 0.06], operating: [0.03, 0.05], unit: m}
  shape: {choices: [box, cylinder]}
  grip_force: 20             # a plain value is held fixed; newtons a finger

explore: {trials: 100, sampler: adaptive}    # hunts the failure boundary; never counts towards GO
gate: {success_rate: 0.92, confidence: 0.95, max_trials: 300}
limits: {force: 60}          # newtons; one breach inside the operating range is NO_GO
