# A UR5e loads a machine with a vacuum cup, and a PLC reports whether the part is seated.
# It runs on the simulator with no key press:
#   robogate live examples/machine_tending/tending.yaml --out runs/tending --sim
# docs/unattended.md says what to change for a real cell.
policy: scripted
evidence: sim
robot: ur5e_vacuum.yaml
task: {name: tending, stages: [pick, load, retreat], failure_modes: [not_seated]}

cycle: {topic: /cell/busy}
success_detector: {topic: /plc/seated}
# recording: {topics: [/camera/image_raw/compressed]}   # a clip of each trial; slower to simulate

hooks:
  load_policy: ./load.sh
  setup_trial: ./cell.py setup
  run_policy: {command: ./cell.py run, timeout: 120}
  reset_cell: ./cell.py reset
  notify: ./notify.sh

conditions:
  mass: {range: [0.1, 2.2], operating: [0.1, 0.8], unit: kg}
  misalignment: {range: [0, 0.005], operating: [0, 0.002], unit: m}   # of the machine's fixture

explore:
  trials: 60

gate:
  success_rate: 0.985
  confidence: 0.95
  max_trials: 600

limits:
  force: 100
