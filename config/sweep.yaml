# Success against speed: the scripted expert and its behaviour clone, on the same draws.
#   robogate sweep config/sweep.yaml --out runs/sweep
policy: clone
robot: ur5e
task: pick_place

conditions:                  # drawn from the operating range; the sweep sets `speed`
  friction: {range: [0.35, 0.45]}
  mass: {range: [0.9, 1.15], unit: kg}      # heavy enough that acceleration matters
  placement: random
  grip_force: 20
