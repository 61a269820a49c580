# A vacuum generator whose part-present switch is wired to standard digital input 0 of a UR
# control box. The tool and the cup are typical values: set those of your cell.
kind: vacuum
tool: {xyz: [0, 0, 0.12]}
mass: 0.5
com: [0, 0, 0.04]
palm: [0.07, 0.07, 0.07]
finger_length: 0.05
cup_diameter: 0.03
pressure: 60000
# Pins 0 to 7 are standard, 8 to 15 configurable, and 16 and 17 on the tool.
grasp_signal: {topic: io_and_status_controller/io_states, field: "digital_in_states[0].state"}
