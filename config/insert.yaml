# The scripted expert pushes a peg into a hole on a simulated UR5e.
#   robogate run config/insert.yaml --out runs/insert
policy: scripted
robot: ur5e
task: insert

conditions:
  # The hole's width less the peg's.
  clearance: {range: [0.0005, 0.004], scale: log, operating: [0.0015, 0.004], unit: m}
  # How far the hole is from where the policy sees it.
  misalignment: {range: [0, 0.008], operating: [0, 0.001], unit: m}
  friction: {range: [0.3, 1.2], operating: [0.7, 1.2]}
  size: 0.03
  grip_force: 40

explore: {trials: 100}
gate:
  success_rate: 0.92
  max_trials: 300
  failure_rates: {jam: 0.05}   # at most
limits: {force: 80}            # newtons
