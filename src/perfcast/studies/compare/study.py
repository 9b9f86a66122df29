"""Running a comparison's trials, and saving each result as it arrives, so that an interrupted study resumes."""

from contextlib import closing
from pathlib import Path

from perfcast.methods.common.devices import check_device, describe_device
from perfcast.methods.table import missing_requirement
from perfcast.studies.compare.plan import TrialPlan
from perfcast.studies.compare.results import Comparison, tidy
from perfcast.studies.compare.trials import Trial, TrialRecord, run_trial
from perfcast.studies.execution import Lost, as_they_finish
from perfcast.studies.slurm import Slurm
from perfcast.support.errors import PerfcastError
from perfcast.support.files import PathLike, check_writable
from perfcast.support.journal import Journal, replay
from perfcast.support.notes import Caution, Note, Notify, Progress
from perfcast.support.options import option
from perfcast.support.text import listing, pluralise

HEADER = b'{"perfcast_journal": 1}\n'


class StudyJournal:
    """A record for each result, under a key that covers everything that the result depends on."""

    def __init__(self, path: PathLike) -> None:
        self.path, self._file = Path(path), Journal(Path(path), HEADER)
        self.records: dict[str, TrialRecord] = {}
        self.notes: list[Note] = []  # on what the file held when it was opened
        check_writable(path)
        if self.path.exists() and not self.path.is_file():
            raise PerfcastError(f"Cannot keep a journal in {path}: it is a device or a pipe. Name a file.")
        try:
            content = self._file.read()
            if content and not content.startswith(HEADER):
                raise PerfcastError(
                    f"{path} is not a journal of perfcast's, so it was left alone. Choose another place."
                )
            self._file.prepare()
        except OSError as error:
            raise PerfcastError(f"Cannot use {path}: {error.strerror}. Choose another place.") from error
        if damaged := replay(content, lambda entry: self.records.update({entry["key"]: dict(entry["record"])})):
            problem = f"passed over line {listing(damaged)}, cut off or damaged"
            self.notes.append(Caution(f"{self.path}: {problem}. Missing results are redone."))

    def add(self, key: str, record: TrialRecord) -> None:
        try:
            self._file.append({"key": key, "record": record})
        except OSError as error:
            raise PerfcastError(f"Cannot write {self.path}: {error.strerror}. Earlier results are intact.") from error
        self.records[key] = record


def run_study(
    plan: TrialPlan,
    jobs: int | None,
    dask: str | Slurm | None,
    journal: StudyJournal | None,
    progress: Progress | None,
    notify: Notify,
) -> Comparison:
    options = plan.options
    if jobs is not None and dask is not None:
        raise PerfcastError(
            f"{option('jobs')} counts this machine's cores, which a cluster does not use. Leave it out."
        )
    if jobs is None and options.study == "time":
        jobs = 1  # concurrent fits would compete for memory bandwidth
    # A cluster's workers may have a GPU, or PyTorch, where this machine has none.
    absent = {} if dask else {method: missing_requirement(method) for method in options.method_names}
    if any(method in absent and not absent[method] for method in ("dnn", "sbm")):
        check_device(options.device)  # before any work is done

    keys = [trial.key() for _, trial in plan.entries]
    trials = {key: trial for key, (_, trial) in zip(keys, plan.entries, strict=True)}
    records = _resumed(journal, trials, notify) if journal else {}
    for key, trial in trials.items():
        if key not in records and (reason := absent.get(trial.method) or trial.reason_to_skip()):
            records[key] = {"status": "skipped", "reason": reason}
    pending = [key for key in trials if key not in records]
    # Networks go first: joblib restarts a worker whose memory grows after its first task, as importing PyTorch would.
    pending.sort(key=lambda key: trials[key].method != "dnn")
    report = progress or (lambda done, total: None)
    report(len(records), len(trials))
    with closing(as_they_finish(run_trial, [trials[key] for key in pending], notify, jobs, dask)) as results:
        for place, result in results:
            key = pending[place]
            records[key] = {"status": "failed", "reason": result.reason} if isinstance(result, Lost) else result
            if journal and records[key]["status"] == "ok":  # a failure may be temporary, so it is not saved
                journal.add(key, records[key])
            report(len(records), len(trials))

    fits = tidy([labels | records[key] for key, (labels, _) in zip(keys, plan.entries, strict=True)])
    ran_on = fits["hardware"][fits["hardware"] != ""]
    usual = ran_on.mode().iloc[0] if len(ran_on) else describe_device("cpu")
    fits["hardware"] = options.hardware or fits["hardware"].replace("", usual)
    fallbacks = list(dict.fromkeys(note for record in records.values() for note in record.get("notes", [])))
    notify(fallbacks)
    return Comparison(fits, plan.notes + fallbacks)


def _resumed(journal: StudyJournal, trials: dict[str, Trial], notify: Notify) -> dict[str, TrialRecord]:
    records = {key: record for key, record in journal.records.items() if key in trials}
    notify([*journal.notes, f"Resuming from {journal.path}"] if journal.records else journal.notes)
    if others := len(journal.records) - len(records):
        held = f"{journal.path} holds {pluralise(others, 'fit')} from other data or settings"
        found = f"{len(records):,} of this study's {len(trials):,} were found there"
        notify([Caution(f"{held}. They are kept, but not used: {found}.")])
    return records
