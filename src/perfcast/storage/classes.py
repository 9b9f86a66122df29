"""The live class of each tag in the current version. Only these can be built from a file."""

from perfcast.history import calibration, forecast, past, precedents
from perfcast.machines import machine, processor, sites, speed
from perfcast.methods.auto import form as auto
from perfcast.methods.auto import repeats, version_1, version_2
from perfcast.methods.auto.process import form as process
from perfcast.methods.auto.trend import form as trend
from perfcast.methods.auto.trend import space
from perfcast.methods.baselines import forms as baselines
from perfcast.methods.common import band, encoding, features, forecaster, forest, forms, scale
from perfcast.methods.formula import form as formula
from perfcast.methods.law import form as law
from perfcast.methods.memory import floors
from perfcast.methods.memory import form as memory
from perfcast.methods.polynomial import form as polynomial
from perfcast.methods.steps import form as steps
from perfcast.methods.transfer import bridge, record, sources
from perfcast.methods.transfer import form as transfer
from perfcast.model import changes, group, model, move, validation
from perfcast.runs import confounds, dataset, metric, relations, roles, schema

# fmt: off
CLASSES: dict[str, type] = {
    "Model": model.FittedModel, "ModelGroup": group.FittedGroup, "FitOptions": model.FitOptions,
    "Dataset": dataset.Dataset, "Schema": schema.Schema, "Parameter": schema.Parameter,
    "Metric": metric.Metric, "ColumnRole": roles.ColumnRole, "Relation": relations.Relation,
    "Lookup": relations.Lookup, "Confound": confounds.Confound, "Validation": validation.Validation,
    "LevelRecord": changes.LevelRecord, "LevelChange": changes.LevelChange,

    "Banded": band.Banded, "Chain": forms.Chain, "Linear": forms.Linear, "WeightedSum": forms.WeightedSum,
    "Axis": features.Axis, "Cliff": forecaster.ColumnCliff, "Features": features.Features,
    "TreeFeatures": features.TreeFeatures, "Quantiles": forecaster.Quantiles, "Forest": forest.Forest,
    "TargetScale": scale.TargetScale, "Affine": encoding.Affine, "OneHot": encoding.OneHot,

    "Forecast": version_1.FirstForecast, "Continuation": version_1.FirstExtrapolation,
    "Forecast2": version_2.SecondForecast, "Extrapolation": version_2.Extrapolation, "Laws": version_2.Hypotheses,
    "LawInputs": version_2.HypothesisInputs, "Correction": version_2.Correction, "ScalingLaw": version_2.ScalingLaw,
    "ScalingInputs": version_2.ScalingInputs,

    "Forecast3": auto.Forecast, "Narrowed": forecaster.Narrowed, "GaussianProcess": process.GaussianProcess,
    "Kernel": process.Kernel, "RunNoise": repeats.RunNoise, "Departures": repeats.Departures,
    "Trend": trend.ScalingTrend, "TrendSpace": space.TrendSpace, "Curves": trend.Curves, "Reach": trend.Reach,
    "Backtest": forecaster.HiddenRuns, "Stepped": steps.PerStepModel,

    "Memory": memory.MemoryForecast, "MemorySpace": memory.MemorySpace, "MemoryCandidates": memory.Sums,
    "Floors": floors.Floors,

    "Machine": machine.Machine, "Processor": processor.Processor, "Sites": sites.Sites, "SpeedPrior": speed.SpeedPrior,
    "Move": move.Move,

    "Law": law.Law, "Multipliers": law.Multipliers, "Variables": law.Variables, "UserFormula": formula.UserFormula,

    "Neighbours": baselines.Neighbours, "RadialExpansion": baselines.RadialExpansion,
    "DenseLayers": baselines.DenseLayers, "Terms": polynomial.Terms, "Polynomial": polynomial.Polynomial,
    "LocalPolynomial": polynomial.LocalPolynomial,

    "Transfer": record.Transfer, "SourceRecord": record.SourceRecord, "SourceMachine": sources.SourceMachine,
    "Transferred": transfer.Transferred, "Guide": transfer.SourceModel, "Adapter": transfer.Adapter,
    "Differences": transfer.Differences, "Bridge": bridge.Bridge, "Link": bridge.Link,

    "History": forecast.FittedHistory, "Past": past.Past, "IndexedJobs": past.IndexedJobs, "Search": precedents.Search,
    "Calibration": calibration.LevelCalibration,
}
# fmt: on
