"""CPU time and peak memory of all of edgehl's processes, compared with peer tools in the same run.

    python -m tools.benchmark.footprint CORPUS

edgehl is installed from this checkout into its own virtual environment, as users install it.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from functools import partial
from pathlib import Path

from tools.benchmark import paced
from tools.benchmark.inputs import NAMES, build_broadcast, build_excerpt, get_duration_s
from tools.benchmark.processes import (
    Command,
    ResourceUsage,
    build_daemon_command,
    measure_command,
    read_scheduler_stats,
    running_daemon,
)

DEFAULT_PARTS = ("flat", "comskip")
PARTS = (*DEFAULT_PARTS, "paced", "scenedetect", "idle")
REPEATED_LABELS = ("daemon, video off", "daemon, gated", "ffmpeg, audio")  # the others run once
DEFAULT_INPUTS = ("1080i", "720p60", "576i", "footage")
CHECKOUT = Path(__file__).resolve().parents[2]
IDLE_S = 30
PACED_CASES = {
    "file, video off": (paced.measure_file, "off"),
    "file, gated": (paced.measure_file, "gated"),
    "pipe, video off": (paced.measure_pipe, "off"),
    "pipe, gated": (paced.measure_pipe, "gated"),
    "UDP, video off": (paced.measure_udp, "off"),
    "UDP, gated": (paced.measure_udp, "gated"),
    "ALSA, audio only": (paced.measure_alsa, "off"),
}
RATIOS = (
    ("Comskip", "daemon, gated"),
    ("PySceneDetect", "daemon, gated"),
    ("ffmpeg, audio and keyframes", "daemon, gated"),
    ("daemon, video off", "ffmpeg, audio"),
    ("file, video off", "ffmpeg -re, audio"),
)

Results = dict[str, ResourceUsage]  # by label


def create_environment(directory: Path, *requirements: str) -> Path:
    """Install `requirements` in a virtual environment, and return its `bin` directory."""
    subprocess.run([sys.executable, "-m", "venv", directory], check=True)
    subprocess.run([directory / "bin/pip", "install", "--quiet", *requirements], check=True)
    evict_files(directory)
    return directory / "bin"


def evict_files(directory: Path) -> None:
    """Drop `directory` from the page cache, as a reboot does.

    Linux caches a newly written file in large folios, and maps all of a folio when one of its
    pages is used. Freshly installed, numpy and PyAV therefore add 13 MB more to the RSS.
    """
    os.sync()
    for path in directory.rglob("*.so*"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def build_commands(edgehl: Path, path: Path) -> dict[str, Command]:
    """Return the commands to compare. Each reads the first programme of `path`."""
    programme = "0:p:1"
    record = f"-map {programme} -c copy -f segment -segment_time 2 %d.ts".split()
    record += ["-map", f"{programme}:a:0"]
    ffmpeg = ["ffmpeg", "-nostdin", "-v", "error", "-threads", "1"]
    keyframes = ["-skip_frame:v", "nokey", "-i", path, *record, "-map", f"{programme}:v:0"]
    run_options = "--input", path, "--until-eof", "--video"
    return {
        "daemon, video off": build_daemon_command(edgehl, *run_options, "off"),
        "daemon, gated": build_daemon_command(edgehl, *run_options, "gated"),
        "analyze, video off": [edgehl, "analyze", path, "--video", "off"],
        "analyze, gated": [edgehl, "analyze", path],
        "ffmpeg, audio": [*ffmpeg, "-i", path, *record, "-f", "null", "-"],
        "ffmpeg, audio and keyframes": [*ffmpeg, *keyframes, "-f", "null", "-"],
    }


def measure_unpaced(commands: dict[str, Command], scratch: Path, round_count: int) -> Results:
    """Return the median CPU time and maximum memory. Interleaving evens out the machine's load."""
    rounds = [
        [astuple(measure_command(command, scratch)) for command in commands.values()]
        for _ in range(round_count)
    ]
    results = {}
    for label, runs in zip(commands, zip(*rounds, strict=True), strict=True):
        cpu_times_s, *sizes_mb = zip(*runs, strict=True)
        results[label] = ResourceUsage(statistics.median(cpu_times_s), *map(max, sizes_mb))
    return results


def measure_input(edgehl: Path, path: Path, args: argparse.Namespace) -> Results:
    """Run the unpaced `args.parts` on `path`."""
    scratch, results = path.parent, {}
    if "flat" in args.parts:
        commands = build_commands(edgehl, path)
        if path.stem != NAMES[0]:
            commands = {label: c for label, c in commands.items() if "analyze" not in label}
        repeated = {label: commands.pop(label) for label in REPEATED_LABELS}
        results |= measure_unpaced(repeated, scratch, args.rounds)
        results |= measure_unpaced(commands, scratch, 1)
    if "comskip" in args.parts:
        command = ["comskip", "--quiet", "--threads=1", "--output=.", path]
        results["Comskip"] = measure_command(command, scratch, exit_codes=(0, 1))  # 1: no adverts
    if "scenedetect" in args.parts:
        scenedetect = create_environment(scratch / "scenedetect", "scenedetect") / "scenedetect"
        command = [scenedetect, "--quiet", "-i", path, "detect-hist"]
        results["PySceneDetect"] = measure_command(command, scratch)
    return results


def count_bookmarks(edgehl: Path, path: Path) -> int:
    """This run also loads `path` and the libraries into the page cache."""
    output = subprocess.run([edgehl, "analyze", path, "--json"], check=True, stdout=subprocess.PIPE)
    return len(json.loads(output.stdout)["bookmarks"])


def measure_paced(edgehl: Path, paths: list[Path]) -> dict[str, Results]:
    """Run all real-time cases concurrently, since each is idle for most of the time."""
    cases = {}
    for path in paths:
        excerpt, scratch = build_excerpt(path, paced.PACED_S), path.parent
        ffmpeg, *options = build_commands(edgehl, excerpt)["ffmpeg, audio"]
        command = [ffmpeg, "-re", *options]
        cases[path.stem, "ffmpeg -re, audio"] = partial(measure_command, command, scratch)
        for label, (measure_case, video) in PACED_CASES.items():
            if path.stem == NAMES[0] or measure_case is paced.measure_file:
                cases[path.stem, label] = partial(measure_case, edgehl, scratch, excerpt, video)
    futures = {}
    with ThreadPoolExecutor(len(cases)) as pool:
        for key, run_case in cases.items():
            time.sleep(1.13)  # staggered, so that they do not wake together and share a warm cache
            futures[key] = pool.submit(run_case)
    results: dict[str, Results] = defaultdict(dict)
    for (name, label), future in futures.items():
        results[name][label] = future.result()
    return results


def print_results(title: str, results: Results, duration_s: int) -> None:
    print(f"\n{title:40}{'CPU ms/s':>10}{'peak MB':>10}{'summed':>10}{'anonymous':>10}")
    for label, usage in results.items():
        cpu_s, *sizes_mb = astuple(usage)
        sizes = "".join(f"{size_mb:10.1f}" for size_mb in sizes_mb)
        print(f"  {label:38}{cpu_s / duration_s * 1000:10.2f}{sizes}")
    for numerator, denominator in RATIOS:
        if numerator in results and denominator in results:
            ratio = results[numerator].cpu_s / results[denominator].cpu_s
            print(f"  {numerator} / {denominator}: {ratio:.2f}")
    sys.stdout.flush()


def report_idle_usage(edgehl: Path, scratch: Path) -> None:
    print()
    cases = {"no input": (), "no signal": ("--input", paced.find_free_udp_url())}
    for label, options in cases.items():
        with running_daemon(edgehl, scratch, *options) as (process, _):
            time.sleep(5)
            before = read_scheduler_stats(process)
            time.sleep(IDLE_S)
            after = read_scheduler_stats(process)
        cpu_fraction, wakeup_hz = ((b - a) / IDLE_S for a, b in zip(before, after, strict=True))
        print(f"{label}: {cpu_fraction:.4%} of a core, {wakeup_hz:.2f} wake-ups per second")


def report_latency(edgehl: Path, scratch: Path) -> None:
    startup, startup_cpu, status, baseline = [], [], [], []
    for _ in range(20):
        start_time = time.perf_counter()
        with running_daemon(edgehl, scratch) as (process, client):
            startup.append(time.perf_counter() - start_time)
            startup_cpu.append(read_scheduler_stats(process)[0])
            status.append(_time_command([edgehl, "status", "--socket", client.path]))
            baseline.append(_time_command([edgehl.with_name("python"), "-c", "pass"]))
    startup_s, status_s, baseline_s = map(statistics.median, (startup, status, baseline))
    startup_cpu_s = statistics.median(startup_cpu)
    print(f"start to first response: {startup_s:.3f} s, {startup_cpu_s:.3f} s of CPU time")
    print(f"edgehl status: {status_s * 1000:.1f} ms, {status_s / baseline_s:.2f} of python -c pass")


def _time_command(command: Command) -> float:
    start_time = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--cache", type=Path, default=CHECKOUT / "build/benchmark")
    parser.add_argument("--inputs", nargs="+", choices=NAMES, default=DEFAULT_INPUTS)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=DEFAULT_PARTS)
    parser.add_argument("--rounds", type=int, default=3, help="of the part `flat`")
    parser.add_argument("--extras", default="appliance", help="of edgehl, such as appliance,tflite")
    args = parser.parse_args()
    cache = args.cache.resolve()
    requirement = f"{CHECKOUT}[{args.extras}]"
    edgehl = create_environment(cache / f"edgehl-{args.extras}", requirement) / "edgehl"
    paths = [build_broadcast(name, args.corpus, cache) for name in args.inputs]
    for path in paths if set(args.parts) - {"paced", "idle"} else ():
        duration_s = get_duration_s(path.stem)
        hourly_count = count_bookmarks(edgehl, path) * 3600 / duration_s
        title = f"{path.stem}, {hourly_count:.0f} bookmarks per hour"
        print_results(title, measure_input(edgehl, path, args), duration_s)
    if "paced" in args.parts:
        for name, results in measure_paced(edgehl, paths).items():
            print_results(f"{name}, in real time", results, paced.PACED_S)
    if "idle" in args.parts:
        report_idle_usage(edgehl, cache)
        report_latency(edgehl, cache)


if __name__ == "__main__":
    main()
