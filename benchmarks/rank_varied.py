"""The benchmark [rank](#rank), on demonstrations that vary in free space as a person's do. Its
scenes, seeds, clones and statistics are the same, and the design was committed before its first
run. In the training and held-out demonstrations, each reach and carry has its own route (standard
deviations of 10 to 13% of its length sideways, and 2 cm in height), speed (22 to 25%) and
hesitations (1.3 an episode, of 0.4 s). The reach also overshoots, by 7 mm on average. Inside the
critical intervals the actions are the scripted ones. The magnitudes come from 71 teleoperated
episodes of a real SO-101 arm, which benchmarks/varied_demonstrations.py cites. The variation is
synthetic: no person recorded these demonstrations.
"""

from benchmarks.figures import publish_figures
from benchmarks.rank import measure_figures
from benchmarks.varied_demonstrations import record_varied_demonstrations

if __name__ == "__main__":
    publish_figures("rank_varied", measure_figures(record_varied_demonstrations))
