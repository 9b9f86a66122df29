from perfcast.cli import output as progress


def test_a_log_gets_lines_only_when_work_is_long(capsys, monkeypatch):
    with progress.progress("Fitting") as report:
        report(1, 2000)
        monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
        report(2, 2000)
    assert capsys.readouterr() == ("", "Fitting: 2 of 2,000\n")


def test_a_terminal_gets_a_bar_with_literal_text(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with progress.progress("[/b] runs") as report:
        report(1, 2)
    shown = capsys.readouterr().err
    assert "[/b] runs" in shown
    assert "1/2" in shown
