"""Run by Extra-P's own Python: prints the CPU seconds that its default modeller takes for the profile on stdin."""

import csv
import sys
import time

from extrap.entities.callpath import Callpath
from extrap.entities.coordinate import Coordinate
from extrap.entities.measurement import Measurement
from extrap.entities.metric import Metric
from extrap.modelers import multi_parameter

regions = {}
for row in csv.DictReader(sys.stdin):
    point = Coordinate(float(row["ranks"]), float(row["size"]))
    measurement = Measurement(point, Callpath(row["region"]), Metric("time"), [float(row["time"])])
    regions.setdefault(row["region"], []).append(measurement)

start = time.process_time()
multi_parameter.Default().model(list(regions.values()))
print(time.process_time() - start)
