# A behaviour-cloned policy on a simulated Franka FR3. It is trained when the run starts.
#   robogate run config/franka.yaml --out runs/franka
# To train it once, run `robogate clone config/franka.yaml --out config/clone.npz` and write
#   policy: {kind: clone, weights: clone.npz}
policy: clone
robot: fr3                   # or panda
task: pick_place

conditions:
  friction: {range: [0.1, 1.2], scale: log, operating: [0.6, 1.2]}
  mass: {range: [0.05, 2.0], scale: log, operating: [0.05, 0.4], unit: kg}
  speed: {range: [1, 3], operating: [1, 1.25]}     # of the motion after the grasp
  placement: {choices: [center, left, right, near, far]}
  grip_force: 20             # the Franka hand gives up to 70 N

explore: {trials: 100}
gate:
  success_rate: 0.92
  max_trials: 300
  failure_rates: {drop: 0.05}  # at most
limits: {force: 60}
