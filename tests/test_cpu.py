import pytest

from turnsense import cpu

V1_PERIOD = {"cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/", {"cpu.max": "max 100000\n"}, 64),
        ("0::/pod/job", {"pod/cpu.max": "50000 100000\n", "pod/job/cpu.max": "max 100000\n"}, 1),
        ("4:cpu,cpuacct:/docker/a\n3:memory:/", {"cpu/cpu.cfs_quota_us": "200000\n"} | V1_PERIOD, 2),
        ("4:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1\n"} | V1_PERIOD, 64),
    ],
)
def test_cpu_count_is_limited_by_cgroup_quota(tmp_path, monkeypatch, membership, files, expected):
    for name, content in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(cpu, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(cpu, "_CGROUP_MEMBERSHIP_PATH", tmp_path / "membership")
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.delenv(cpu.CPU_COUNT_VARIABLE, raising=False)
    assert cpu.get_cpu_count() == expected
    monkeypatch.setenv(cpu.CPU_COUNT_VARIABLE, "5")
    assert cpu.get_cpu_count() == 5
