"""Load a channel list and its XMLTV guide while a capture thread demuxes a broadcast.

    ./task benchmark lineup BROADCAST.ts [--channels 10000]

Each format is loaded in a new process. The peer is expat with no handlers, on the same file.
"""

import argparse
import gzip
import json
import lzma
import random
import shutil
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from xml.parsers import expat

from edgehl.config.settings import LineupSettings, Settings
from edgehl.ingest.demuxer import InputDemuxer
from edgehl.ingest.events import DemuxOptions
from edgehl.lineup.service import LineupService

GUIDE_BYTES_PER_CHANNEL = 20_000
START_S = 1_800_000_000
SLOT_S = 1800
BLOCK_BYTES = 188 * 1000
BLOCK_INTERVAL_S = 0.25


def write_lineup(directory, channel_count):
    """Programmes are ordered by time, the worst case for a store that is ordered by channel."""
    rng = random.Random(1)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(3000)]
    with (directory / "list.m3u").open("w") as file:
        for n in range(channel_count):
            file.write(f'#EXTINF:-1 tvg-id="ch{n}.example" group-title="All",Channel {n}\n')
            file.write(f"http://127.0.0.1/live/user/{rng.getrandbits(128):x}/{n}.ts\n")
    with (directory / "guide.xml").open("w") as file:
        size, start_s = file.write("<tv>\n"), START_S
        while size < channel_count * GUIDE_BYTES_PER_CHANNEL:
            start, stop = (
                time.strftime("%Y%m%d%H%M%S +0000", time.gmtime(start_s + offset_s))
                for offset_s in (0, SLOT_S)
            )
            for n in range(channel_count):
                title, description = (" ".join(rng.choices(words, k=k)) for k in (4, 24))
                size += file.write(
                    f'<programme start="{start}" stop="{stop}" channel="ch{n}.example">'
                    f'<title lang="en">{title}</title><desc lang="en">{description}</desc>'
                    f'<category lang="en">{rng.choice(words)}</category></programme>\n'
                )
            start_s += SLOT_S
        file.write("</tv>\n")
    for compressed in (
        gzip.open(directory / "guide.xml.gz", "wb", compresslevel=1),  # noqa: SIM115
        lzma.open(directory / "guide.xml.xz", "wb", preset=0),  # noqa: SIM115
    ):
        with compressed, (directory / "guide.xml").open("rb") as file:
            shutil.copyfileobj(file, compressed)


def read_memory_mb(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1000


def measure_capture_ms(file, demuxer, is_finished):
    """Return the median and the maximum wall time of demuxing and decoding one block."""
    durations_ms = []
    while not is_finished(len(durations_ms)):
        if not (block := file.read(BLOCK_BYTES)):
            file.seek(0)
        start = time.perf_counter()
        demuxer.demux_input(block)
        durations_ms.append((time.perf_counter() - start) * 1000)
        time.sleep(BLOCK_INTERVAL_S)
    return round(statistics.median(durations_ms), 1), round(max(durations_ms), 1)


def measure_load(broadcast, guide_path):
    demuxer = InputDemuxer(DemuxOptions())
    lineup = LineupSettings(str(guide_path.with_name("list.m3u")), guide=str(guide_path))
    with broadcast.open("rb") as file:
        idle_ms = measure_capture_ms(file, demuxer, lambda count: count == 20)
        base_mb, start_s = read_memory_mb("VmRSS"), time.perf_counter()
        start_cpu_s = time.process_time() - time.thread_time()
        service = LineupService(Settings(lineups={"tv": lineup}), lambda: None)
        loading_ms = measure_capture_ms(
            file, demuxer, lambda _: service.get_status()[0]["state"] != "loading"
        )
    (status,) = service.get_status()
    assert status["state"] == "ok", status
    result = {
        "events": status["events"],
        "wall_s": time.perf_counter() - start_s,
        "cpu_s": time.process_time() - time.thread_time() - start_cpu_s,
        "peak_extra_mb": read_memory_mb("VmHWM") - base_mb,
        "block_ms_idle": idle_ms,
        "block_ms_loading": loading_ms,
    }
    for name, query in {
        "find_event_ms": lambda: service.find_event("tv:ch77.example", START_S),
        "search_ms": lambda: service.list_events(title="six nations"),
        "page_ms": lambda: service.list_events(None, START_S, START_S + 1, limit=100),
    }.items():
        start_s = time.perf_counter()
        query()
        result[name] = (time.perf_counter() - start_s) * 1000
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("broadcast", type=Path, help="an MPEG-TS file")
    parser.add_argument("--channels", type=int, default=10_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        write_lineup(directory := Path(name), args.channels)
        start_s = time.process_time()
        with (directory / "guide.xml").open("rb") as file:
            expat.ParserCreate().ParseFile(file)
        peer_s = time.process_time() - start_s
        for guide_path in sorted(directory.glob("guide.*")):
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                result = pool.submit(measure_load, args.broadcast, guide_path).result()
            result["cpu_ratio_to_expat"] = result["cpu_s"] / peer_s
            rounded = {k: round(v, 2) if isinstance(v, float) else v for k, v in result.items()}
            print(guide_path.name, json.dumps(rounded), flush=True)


if __name__ == "__main__":
    main()
