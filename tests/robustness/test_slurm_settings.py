from perfcast.support.slurm import ask


def test_filters_from_the_users_profile_do_not_reach_slurm(monkeypatch):
    for name in ("SQUEUE_PARTITION", "SCANCEL_STATE", "SLURM_CONF"):
        monkeypatch.setenv(name, "mine")
    assert ask("sh", "-c", 'echo "$SQUEUE_PARTITION,$SCANCEL_STATE,$SLURM_CONF"') == ",,mine\n"
