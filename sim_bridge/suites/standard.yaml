# The standard suite: our own 68 scenarios, in the four categories of ROBOGATE (arXiv 2603.22126).
# A condition that a scenario omits has the spec's fixed value, or else the simulator's default.
# Poor perception is 8 to 40 mm of noise on the perceived object. The camera images do not change.
name: standard
scenarios:
  # 20 nominal: ordinary objects in easy positions
  - {name: box in the centre, category: nominal, conditions: {placement: center}}
  - {name: cylinder in the centre, category: nominal, conditions: {placement: center, shape: cylinder}}
  - {name: box on the left, category: nominal, conditions: {placement: left}}
  - {name: cylinder on the left, category: nominal, conditions: {placement: left, shape: cylinder}}
  - {name: box on the right, category: nominal, conditions: {placement: right}}
  - {name: cylinder on the right, category: nominal, conditions: {placement: right, shape: cylinder}}
  - {name: box near the base, category: nominal, conditions: {placement: near}}
  - {name: cylinder near the base, category: nominal, conditions: {placement: near, shape: cylinder}}
  - {name: box far from the base, category: nominal, conditions: {placement: far}}
  - {name: cylinder far from the base, category: nominal, conditions: {placement: far, shape: cylinder}}
  - {name: box turned 20 degrees, category: nominal, conditions: {placement: center_20}}
  - {name: box turned 45 degrees, category: nominal, conditions: {placement: center_45}}
  - {name: box turned -30 degrees, category: nominal, conditions: {placement: center_-30}}
  - {name: light box, category: nominal, conditions: {mass: 0.1}}
  - {name: full box, category: nominal, conditions: {mass: 0.4}}
  - {name: narrow box, category: nominal, conditions: {size: 0.03}}
  - {name: wide box, category: nominal, conditions: {size: 0.05}}
  - {name: smooth box, category: nominal, conditions: {friction: 0.6}}
  - {name: rubber box, category: nominal, conditions: {friction: 1.1}}
  - {name: unevenly filled box, category: nominal, conditions: {com_offset: 0.1}}

  # 15 edge: small, heavy, at the table's edge, occluded or transparent
  - {name: small box, category: edge, conditions: {size: 0.02, mass: 0.05}}
  - {name: tiny box, category: edge, conditions: {size: 0.014, mass: 0.02}}
  - {name: small cylinder, category: edge, conditions: {size: 0.018, mass: 0.03, shape: cylinder}}
  - {name: heavy box, category: edge, conditions: {mass: 1.2}}
  - {name: heavy cylinder, category: edge, conditions: {mass: 1.8, shape: cylinder}}
  - {name: heavy lopsided box, category: edge, conditions: {mass: 1.5, com_offset: 0.35, size: 0.055}}
  - {name: box at the table's edge, category: edge, conditions: {placement: edge}}
  - {name: turned box at the table's edge, category: edge, conditions: {placement: edge_45}}
  - {name: cylinder at the table's edge, category: edge, conditions: {placement: edge, shape: cylinder}}
  - {name: occluded at a corner, category: edge, conditions: {approach_noise: 0.008, clutter: 1}}
  - {name: half occluded, category: edge, conditions: {approach_noise: 0.012, clutter: 2}}
  - {name: mostly occluded, category: edge, conditions: {approach_noise: 0.02, clutter: 2}}
  - {name: frosted cylinder, category: edge, conditions: {approach_noise: 0.01, shape: cylinder, friction: 0.5}}
  - {name: transparent box, category: edge, conditions: {approach_noise: 0.015, friction: 0.4}}
  - {name: transparent cylinder, category: edge, conditions: {approach_noise: 0.02, shape: cylinder, friction: 0.4}}

  # 10 adversarial: low light, clutter, slippery objects and disturbances
  - {name: low light, category: adversarial, conditions: {approach_noise: 0.025}}
  - {name: near darkness, category: adversarial, conditions: {approach_noise: 0.04}}
  - {name: clutter, category: adversarial, conditions: {clutter: 5}}
  - {name: dense clutter, category: adversarial, conditions: {clutter: 10}}
  - {name: clutter and posts, category: adversarial, conditions: {clutter: 4, obstacles: 3}}
  - {name: wet box, category: adversarial, conditions: {friction: 0.2, mass: 0.3}}
  - {name: oily cylinder, category: adversarial, conditions: {friction: 0.08, mass: 0.3, shape: cylinder}}
  - {name: slippery and hurried, category: adversarial, conditions: {friction: 0.15, mass: 0.4, speed: 2}}
  - {name: nudged in the carry, category: adversarial, conditions: {push: 10}}
  - {name: shoved in the carry, category: adversarial, conditions: {push: 45}}

  # 23 randomised: light, colour, position and camera
  - {name: bright light, category: randomised, conditions: {approach_noise: 0.008, placement: random}}
  - {name: soft light, category: randomised, conditions: {approach_noise: 0.008, placement: random}}
  - {name: side light, category: randomised, conditions: {approach_noise: 0.009, placement: random}}
  - {name: back light, category: randomised, conditions: {approach_noise: 0.01, placement: random}}
  - {name: flickering light, category: randomised, conditions: {approach_noise: 0.011, placement: random}}
  - {name: harsh shadows, category: randomised, conditions: {approach_noise: 0.012, placement: random}}
  - {name: dark object, category: randomised, conditions: {approach_noise: 0.009, shape: box}}
  - {name: pale object, category: randomised, conditions: {approach_noise: 0.008, shape: box}}
  - {name: glossy object, category: randomised, conditions: {approach_noise: 0.01, shape: cylinder}}
  - {name: patterned object, category: randomised, conditions: {approach_noise: 0.008, shape: cylinder}}
  - {name: object the colour of the table, category: randomised, conditions: {approach_noise: 0.012, shape: box}}
  - {name: anywhere 1, category: randomised, conditions: {placement: random, mass: 0.1, size: 0.03}}
  - {name: anywhere 2, category: randomised, conditions: {placement: random, mass: 0.15, size: 0.045}}
  - {name: anywhere 3, category: randomised, conditions: {placement: random, mass: 0.2, size: 0.035}}
  - {name: anywhere 4, category: randomised, conditions: {placement: random, mass: 0.25, size: 0.05}}
  - {name: anywhere 5, category: randomised, conditions: {placement: random, mass: 0.3, size: 0.04}}
  - {name: anywhere 6, category: randomised, conditions: {placement: random, mass: 0.35, size: 0.03}}
  - {name: anywhere 7, category: randomised, conditions: {placement: random, mass: 0.4, size: 0.055}}
  - {name: camera raised, category: randomised, conditions: {approach_noise: 0.008}}
  - {name: camera lowered, category: randomised, conditions: {approach_noise: 0.009}}
  - {name: camera shifted, category: randomised, conditions: {approach_noise: 0.01, ik_noise: 0.002}}
  - {name: camera tilted, category: randomised, conditions: {approach_noise: 0.012, ik_noise: 0.002}}
  - {name: camera knocked, category: randomised, conditions: {approach_noise: 0.015, ik_noise: 0.004}}
