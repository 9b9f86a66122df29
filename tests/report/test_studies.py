import io

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast.report.comparison import comparison_page, comparison_panels
from perfcast.studies.compare.results import tidy


def comparison_of(study, **scores):
    """Synthetic results: a fit of `lm` for each score."""
    labels = {"study": study, "dataset": "new", "source": "old", "method": "lm", "features": "off", "status": "ok"}
    sizes = {"train_share": 0.2, "split": 1, "train_runs": 5, "test_runs": 20}
    return perfcast.Comparison(tidy([labels | sizes | row for row in pd.DataFrame(scores).to_dict("records")]))


def test_the_page_and_the_figure_hold_the_same_box():
    comparison = comparison_of("transfer", medape=np.arange(1.0, 102))
    (on_page,) = comparison_page(comparison).sections[0].views[0].charts
    (in_figure,) = comparison_panels(comparison)["transfer-medape"].charts
    for box, outliers, _ in (on_page.marks, in_figure.marks):
        assert [*box.low, *np.ravel(box.quartiles), *box.high, *box.x] == [6, 26, 76, 96, 51]
        assert sorted(outliers.x) == [1, 2, 3, 4, 5, 97, 98, 99, 100, 101]
    (panel,) = perfcast.figures(comparison)["transfer-medape"].axes
    assert (panel.get_title(), panel.patches[0].get_y(), panel.patches[0].get_height()) == ("old → new", 26, 50)


@pytest.mark.parametrize("study", ["splits", "size", "extrapolation"])
def test_a_median_below_the_axis_is_marked(study):
    (panel,) = perfcast.figures(comparison_of(study, medape=[0.0, 9, 9], r2=[-7, -5, 0.5]))[f"{study}-r2"].axes
    assert panel.get_ylim() == (-0.25, 1.05)
    assert [list(line.get_ydata()) for line in panel.lines if line.get_marker() == "v"] == [[-0.25]]


def test_the_axes_of_a_surrogate(scaling_runs):
    study = perfcast.surrogate(scaling_runs, max_degree=2, models=5, axes="size")
    for axes, label in [(None, "size"), ("ranks", "ranks")]:
        assert {panel.get_xlabel() for panel in perfcast.figures(study, axes=axes)["surrogate-surfaces"].axes} == {
            label
        }
    with pytest.raises(perfcast.PerfcastError, match="Did you mean 'ranks'"):
        perfcast.surrogate(scaling_runs, axes="rank", progress=pytest.fail)


@pytest.mark.parametrize("axes", ["solver", "solver,ranks", "ranks,solver"])
def test_levels_are_not_read_as_mathematics(axes, scaling_runs):
    study = perfcast.surrogate(scaling_runs.replace("gmres", r"$\bad$"), max_degree=2, models=5, axes=axes)
    perfcast.figures(study)["surrogate-surfaces"].savefig(drawn := io.StringIO(), format="svg")
    assert r"$\bad$" in drawn.getvalue()
