"""Fit the shipped LAMMPS runs without their largest size, predict a run of that size, and write a report."""

import warnings

import perfcast

runs = perfcast.read("example:lammps")
model = perfcast.fit(runs, where="atoms < 32000")
print(model)

left_out = runs.query("atoms == 32000 and cutoff == 2.5 and steps == 100 and ranks == 2")
with warnings.catch_warnings(action="ignore", category=perfcast.PerfcastWarning):
    answer = model.predict_table(left_out).iloc[0]

print(f"\nLeft out: 32000 atoms, cutoff 2.5, 100 steps, 2 ranks ({answer.beyond:.1f}x beyond the data)")
print(f"Predicted {answer.predicted:.2f} s (90% interval: {answer.low:.2f} to {answer.high:.2f} s)")
print(f"Measured  {left_out['time'].median():.2f} s (median of {len(left_out)} runs)")

perfcast.write_report(perfcast.fit(runs), "report.html", title="LAMMPS, the shipped example")
print("\nWrote report.html, on all the runs. Open it in a browser.")
