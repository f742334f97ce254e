"""Learns a machine's normal vibration, and finds the faults in a later recording.

The recording is generated. Each window of it is a row, and no fault is seen in training.
"""

import numpy as np
from matplotlib import pyplot
from numpy.lib.stride_tricks import sliding_window_view

import mercer

random, WINDOW, FAULTS = np.random.default_rng(0), 40, [600, 1300]
time = np.arange(8000)
signal = np.sin(time / 5) + 0.5 * np.sin(time / 1.9) + random.normal(0, 0.1, len(time))
normal, later = signal[:6000], signal[6000:]
# Neither fault leaves the normal range: the sensor sticks, and then the machine skips a beat.
later[FAULTS[0] : FAULTS[0] + 25] = later[FAULTS[0]]
later[FAULTS[1] :] = np.roll(later[FAULTS[1] :], 14)

model = mercer.LocalOutlierFactor(novelty=True).fit(sliding_window_view(normal, WINDOW))
factors = -model.score_samples(sliding_window_view(later, WINDOW))
limit = 1.2 * -model.negative_outlier_factor_.min()
alarms = np.flatnonzero(factors > limit) + WINDOW - 1
starts = alarms[np.diff(alarms, prepend=-WINDOW) > WINDOW]
print(f"The faults begin at {FAULTS}, and the alarms at {starts.tolist()}.")

figure, (above, below) = pyplot.subplots(2, sharex=True, layout="constrained")
above.plot(later, linewidth=0.5)
above.set(ylabel="Vibration")
below.plot(np.arange(len(factors)) + WINDOW - 1, factors)
below.axhline(limit, color="black", linestyle="--")
below.set(xlabel="Time", ylabel="Outlier factor")
figure.savefig("faults_in_a_sensor.png")
