"""Full, missing and read-only disks: real mounts, in a mount namespace per test."""

import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import pytest

from edgehl.errors import EdgehlError, StorageError
from edgehl.system import memory_limits, mounts
from tests.support.store import Store, expect_error, make_highlight, open_store

UNSHARE = ["unshare", "--map-root-user", "--mount"]
SCENARIO_SCRIPT = """import pathlib, runpy, sys
runpy.run_path(sys.argv[1])[sys.argv[2]].scenario(pathlib.Path(sys.argv[3]))"""
PACKET_COUNT = 500  # 94 kB per segment


def run_in_mount_namespace(scenario):
    def run_scenario(tmp_path, pytestconfig):
        disk = tmp_path / "usb"
        disk.mkdir()
        if subprocess.run([*UNSHARE, "mount", "-t", "tmpfs", "usb", disk]).returncode:
            pytest.skip("this user may not mount, even in a namespace")
        command = [
            *UNSHARE,
            sys.executable,
            "-c",
            SCENARIO_SCRIPT,
            __file__,
            scenario.__name__,
            disk,
        ]
        subprocess.run(command, check=True, cwd=pytestconfig.rootpath)

    run_scenario.scenario = scenario
    return run_scenario


def mount_tmpfs(path, options="size=2m"):
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "usb", path], check=True)


def detach_mount(path):
    subprocess.run(["umount", "--lazy", path], check=True)


def fill_disk(path):
    with suppress(OSError), path.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(65_536))


@run_in_mount_namespace
def test_min_free_is_kept_when_another_program_fills_the_disk(disk):
    mount_tmpfs(disk)
    with open_store(disk.parent, directory=disk, min_free=300_000) as store:
        store.write_segments(100, PACKET_COUNT)
        before = store.get_status()
        assert (before["state"], before["segments_lost"]) == ("ok", 0), before
        assert 300_000 <= before["free_bytes"] < 500_000, before

        (disk / "film").write_bytes(bytes(300_000))
        store.write_segments(2, PACKET_COUNT)
        after = store.get_status()
        assert after["window_s"] < before["window_s"] and after["free_bytes"] >= 300_000, after

        for _ in range(5):  # each file takes the space that the buffer has freed
            fill_disk(disk / f"filler-{store.position}")
            store.write_segments(2, PACKET_COUNT)
        assert store.get_status()["state"] == "full"
        store.write_results(make_highlight(1, 10, 20))
        assert store.list_starts() == [10] and store.list_playable_starts() == []

        for filler in disk.glob("filler-*"):
            filler.unlink()
        store.write_segments(2, PACKET_COUNT)
        assert store.get_status()["state"] == "ok"
        assert store.call("playback.window")["clips"][0]["segments"][-1]["discontinuity"]


@run_in_mount_namespace
def test_bookmarks_are_not_published_until_the_full_database_commits(disk):
    mount_tmpfs(disk)
    with open_store(disk) as store:
        store.write_results(make_highlight(1, 0, 4))
        subscriber = store.subscribe_events()
        fill_disk(disk / "filler")
        store.write_results(make_highlight(2, 10, 14))
        assert store.drain_events(subscriber) == []
        assert "full" in store.get_status()["database"]
        assert store.list_starts() == [0]
        assert (
            expect_error(store.call, "bookmarks.delete", id=store.format_id(1))["reason"]
            == "storage"
        )

        (disk / "filler").unlink()
        store.get_status()
        assert [params["bookmark"]["start"] for _, params in store.drain_events(subscriber)] == [10]
        assert store.get_status()["database"] is None


@run_in_mount_namespace
def test_storage_opens_on_a_full_disk(disk):
    mount_tmpfs(disk)
    with open_store(disk) as store:
        store.write_segments(4)
        store.write_results(make_highlight(1, 0, 4))
        store.close()
        fill_disk(disk / "filler")
        store.start()
        assert store.list_starts() == [0]


@run_in_mount_namespace
def test_nothing_is_written_below_an_unmounted_mount_point(disk):
    with open_store(disk.parent, directory=disk / "dvr", mount=disk) as store:
        for _ in range(2):
            store.write_segments(4)
            status = store.get_status()
            assert status["state"] == "missing" and str(disk) in status["reason"], status
            assert not list(disk.iterdir())
            mount_tmpfs(disk)
            store.write_segments(4)
            assert store.get_status()["state"] == "ok" and len(store.list_files()) == 2
            detach_mount(disk)
        assert store.get_status()["segments_lost"] == 4


@run_in_mount_namespace
def test_disk_is_expected_at_its_previous_mount_point(disk):
    mount_tmpfs(disk)
    with open_store(disk.parent, directory=disk / "dvr") as store:
        store.close()
        detach_mount(disk)
        store.start()
        store.open_recording()
        store.write_segments(4)
        assert store.get_status()["state"] == "missing"
        assert not list(disk.iterdir())


@run_in_mount_namespace
def test_read_only_disk_is_still_served(disk):
    mount_tmpfs(disk)
    with open_store(disk.parent, directory=disk) as store:
        store.write_segments(4)
        mount_tmpfs(disk, "remount,ro")
        store.write_segments(4)
        assert store.get_status()["state"] == "read_only"
        assert store.call("playback.window")["duration"] == 4
        mount_tmpfs(disk, "remount,rw")
        store.write_segments(2)
        assert store.get_status()["state"] == "ok"


@run_in_mount_namespace
def test_full_disk_shrinks_the_buffer_and_then_the_oldest_whole_recording(disk):
    mount_tmpfs(disk)
    with open_store(disk.parent, directory=disk) as store:
        reader = store.storage.reader
        store.write_segments(20, PACKET_COUNT)
        assert 1_800_000 < reader.get_available_bytes("whole") < 1_900_000
        for seconds, first_start in ((30, 0), (20, 10)):
            store.close_recording()
            store.open_recording(keep="whole")
            store.write_results(make_highlight(1, 0, 2))
            store.write_segments(seconds, PACKET_COUNT)
            assert reader.get_window(2).start == pytest.approx(first_start, abs=2)
            assert reader.get_window(store.recording).start == 0
        assert store.list_playable_starts(recording=2) == [0]
        assert reader.get_available_bytes("whole") < 100_000
        assert store.get_status()["segments_lost"] == 0


@run_in_mount_namespace
def test_small_new_disk_evicts_nothing_from_the_former_directory(disk):
    with open_store(disk.parent, window=100) as store:
        store.write_results(make_highlight(1, 0, 60))
        store.write_segments(60, PACKET_COUNT)
        mount_tmpfs(disk, "size=1m")
        store.settings = replace(store.settings, directory=disk)
        store.restart_service()
        store.open_recording()
        store.write_segments(120, PACKET_COUNT)
        assert store.list_playable_starts(recording=1) == [0]
        assert store.get_status()["segments_lost"] == 0


@run_in_mount_namespace
def test_database_is_not_restored_below_an_unmounted_mount_point(disk):
    mount_tmpfs(disk)
    with open_store(disk, directory=disk.parent / "dvr") as store:
        detach_mount(disk)
        store.write_results(make_highlight(1, 0, 4))
        assert "cannot be restored" in store.get_status()["database"]
        assert store.list_starts() == [] and not list(disk.iterdir())


def test_state_directory_on_an_unmounted_disk_is_rejected(tmp_path):
    with pytest.raises(EdgehlError, match="nothing is mounted on"):
        Store(tmp_path, mount=tmp_path)
    assert not list(tmp_path.iterdir())


def test_disk_is_expected_at_an_fstab_mount_point(tmp_path, monkeypatch):
    monkeypatch.setattr(mounts, "FSTAB", tmp_path / "fstab")
    mounts.FSTAB.write_text(f"# disks\nLABEL=tv {tmp_path}/my\\040disk ext4 nofail 0 2\n")
    mounts.check_mount(tmp_path / "elsewhere", None)
    with pytest.raises(StorageError, match="is not mounted"):
        mounts.check_mount(tmp_path / "my disk" / "dvr", None)


@pytest.mark.parametrize(
    ("available_kb", "limit", "expected_bytes"),
    [(250_000, "max", 100_000 * 1024), (900_000, "300000000", 86_000_000)],
)
def test_tmpfs_buffer_respects_system_and_cgroup_memory(
    tmp_path, monkeypatch, available_kb, limit, expected_bytes
):
    files = {
        "meminfo": f"MemTotal: 1000000 kB\nMemAvailable: {available_kb} kB\n",
        "self/cgroup": "0::/system.slice/edgehl.service\n",
        "system.slice/edgehl.service/memory.max": limit,
        "system.slice/edgehl.service/memory.stat": "anon 50000000\nfile 9\nshmem 100000000\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory_limits, "PROC_ROOT", tmp_path)
    monkeypatch.setattr(memory_limits, "CGROUP_ROOT", tmp_path)
    assert memory_limits.MemoryLimits().get_available_bytes() == expected_bytes
