#!/usr/bin/env python3
"""Usage: tests/bench/run.py [PART...]. Measures the figures of docs/performance.md, as root."""
import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time

sys.dont_write_bytecode = True
from rig import (BUILD, DEPOT, LEAKD, MIB, blame_in, children, cpu_seconds,  # noqa: E402
                 cpu_seconds_with_children, crowd, investigation_of, is_probed, kernel_map_bytes,
                 started, status_bytes, stored, wait_for, watching)

BUSY_LEAK_RATE = 480_000
EAGER = ("--interval", "1s", "--min-span", "15s")


def pair_nanoseconds(target):
    """The first rounds are left out, while a tracer attaches."""
    lines = (line for line in target.stdout if line.strip().isdigit())
    return statistics.median([float(next(lines)) for _ in range(16)][8:])


def pair():
    """A malloc and free pair in a tight loop, under each tracer."""
    memleak = os.environ.get("MEMLEAK") or shutil.which("memleak-libbpf")
    tracers = {
        "untraced": ["sh", "-c", "sleep 60"],
        "two empty probes": [BUILD / "tests/bench/floor", "2"],
        "three empty probes": [BUILD / "tests/bench/floor", "3"],
        "leakd trace --exact": [LEAKD, "trace", "--exact", "-p"],
        "memleak": memleak and [memleak, "60", "-p"],
    }
    costs = {}
    for name, words in tracers.items():
        if not words:
            yield f"{name}: not installed"
            continue
        with started(DEPOT, "spin") as target, started(*words, target.pid, ready=False):
            costs[name] = pair_nanoseconds(target)
        yield f"{name}: {costs[name]:,.0f} ns a pair"
    if memleak:
        yield f"leakd is {costs['memleak'] / costs['leakd trace --exact']:.1f} times cheaper"
    if not shutil.which("heaptrack"):
        yield "heaptrack: not installed"
        return
    with tempfile.TemporaryDirectory() as folder:
        with started("heaptrack", "-o", f"{folder}/out", DEPOT, "spin") as target:
            yield f"heaptrack, preloaded: {pair_nanoseconds(target):,.0f} ns a pair"


def describe(finding, site):
    cost = finding["cost"]
    return (f"rate {site['bytes_per_second'] / BUSY_LEAK_RATE - 1:+.0%} off; {cost['bursts']} "
            f"bursts, the longest {1000 * cost['longest_burst_seconds']:.0f} ms")


def trace():
    """200,000 pairs a second, against an untraced twin."""
    with crowd(1000), started(DEPOT, "busy") as target, started(DEPOT, "busy") as twin:
        before, began, named = cpu_seconds(target.pid) - cpu_seconds(twin.pid), time.time(), None
        with started(LEAKD, "trace", "-p", target.pid, "--duration", "60s", "--report-every", "2s",
                     "--format", "json", ready=False) as tracer:
            for line in tracer.stdout:
                blame = blame_in(json.loads(line), "lose_receipt")
                named = named or blame and time.time() - began
                own = cpu_seconds(tracer.pid)
        taken = cpu_seconds(target.pid) - cpu_seconds(twin.pid) - before
    yield f"{taken / 60:.2%} of a core from the target, {own / 60:.2%} in leakd"
    yield f"named after {named:.0f} s; {describe(*blame)}" if blame else "not named"


def flood_once(rest):
    """How far off the count of small blocks is, `rest` seconds after the last; and if they are blamed."""
    with started(DEPOT, "flooding") as target:
        with started(LEAKD, "trace", "-p", target.pid, "--format", "json", ready=False,
                     quiet=False) as tracer:
            next(line for line in tracer.stderr if "attached" in line)
            before = status_bytes(target.pid, "RssAnon")
            target.stdout.readline()
            truth = 1e7 * (1 - before / status_bytes(target.pid, "RssAnon"))
            time.sleep(rest)
            tracer.send_signal(signal.SIGINT)
            sites = [site for site in json.load(tracer.stdout)["findings"][0]["sites"]
                     if site["frames"] and site["frames"][0].get("function") == "lose_stamp"]
    return (sum(site["count"] for site in sites) / truth - 1,
            any(site["role"] == "leak" and site["count"] > truth / 2 for site in sites))


def flood():
    """10 million blocks in 20 s, less those from before the trace. RUNS=5 traces of each kind."""
    for rest in (0, 8):
        errors, blames = zip(*(flood_once(rest) for _ in range(int(os.environ.get("RUNS", "5")))))
        yield (f"{rest} s after the last: {', '.join(f'{error:+.1%}' for error in sorted(errors))} "
               f"off; blamed in {sum(blames)} of {len(blames)}")


def back_off():
    """From a quiet process turning busy until its probes are out."""
    delays = []
    for _ in range(5):
        with started(DEPOT, "turning-busy") as target:
            turns_at = time.monotonic() + 3
            with started(LEAKD, "trace", "-p", target.pid, ready=False):
                time.sleep(turns_at - time.monotonic())
                wait_for(lambda: not is_probed(target.pid), pause=0.002)
                delays.append(1000 * (time.monotonic() - turns_at))
    yield f"median {statistics.median(delays):.0f} ms, worst {max(delays):.0f} ms"


def watch():
    """The same process under the daemon, beside a healthy one as busy, among 1,000 others."""
    script = f"{DEPOT} busy & {DEPOT} busy-healthy & wait"
    with crowd(1000), started("sh", "-c", script) as tree, started(DEPOT, "busy") as twin:
        target, bystander = children(tree.pid)
        with watching(tree.pid, *EAGER) as (daemon, state):
            wait_for(lambda: investigation_of(daemon.pid))
            began, named, touched = time.monotonic(), None, False
            before = cpu_seconds(target) - cpu_seconds(twin.pid)
            own = cpu_seconds_with_children(daemon.pid)
            while (seconds := time.monotonic() - began) < 180:
                for _ in range(100):
                    touched |= is_probed(bystander)
                    time.sleep(0.01)
                blame = blame_in(stored(state), "lose_receipt")
                named = named or blame and seconds + 1
            taken = cpu_seconds(target) - cpu_seconds(twin.pid) - before
            own = cpu_seconds_with_children(daemon.pid) - own
    yield (f"{taken / seconds:.2%} of a core from the target, {own / seconds:.2%} in leakd, "
           f"over {seconds:.0f} s")
    yield f"named after {named:.0f} s as a suspect; {describe(*blame)}" if blame else "not named"
    yield f"the healthy process {'HAD' if touched else 'never had'} a probe in its code"


def redis_round(socket):
    """Requests a second, then p99, p99.9 and the worst latency in milliseconds."""
    text = subprocess.check_output(
        ["redis-benchmark", "-s", socket, "-t", "set", "-n", "6000000", "-P", "16", "--precision",
         "3"], text=True)
    table = [(float(share), float(ms)) for share, ms in
             re.findall(r"([\d.]+)% <= ([\d.]+) milliseconds", text.split("Cumulative")[0])]
    summary = re.search(r"p99\s+max\s+(.*)", text)[1].split()
    return (float(re.search(r"throughput summary: ([\d.]+)", text)[1]), float(summary[-2]),
            next(ms for share, ms in table if share >= 99.9), float(summary[-1]))


def redis():
    """Saturated, and leaking so that it is the suspect. Paused and probed rounds alternate."""
    rounds = {"paused": [], "probed": []}
    with tempfile.TemporaryDirectory() as folder:
        socket = f"{folder}/socket"
        leak = ("i=0; while sleep 0.05; do i=$((i+1)); printf 'SET %d %020000d\\n' $i 0; done | "
                f"redis-cli -s {socket} >/dev/null")
        with started("redis-server", "--port", "0", "--unixsocket", socket, "--save", "", "--dir",
                     folder, "--logfile", "/dev/null", ready=False) as server:
            wait_for(lambda: os.path.exists(socket))
            with started("sh", "-c", leak, ready=False), watching(server.pid, *EAGER) as running:
                daemon, state = running
                wait_for(lambda: investigation_of(daemon.pid))
                for _ in range(8):
                    subprocess.run([LEAKD, "pause", "--state-dir", state], capture_output=True)
                    rounds["paused"].append(redis_round(socket))
                    subprocess.run([LEAKD, "resume", "--state-dir", state], capture_output=True)
                    wait_for(lambda: investigation_of(daemon.pid))
                    rounds["probed"].append(redis_round(socket))
    for name, figures in rounds.items():
        rates, p99, p999, worst = zip(*figures)
        yield (f"{name}: {statistics.median(rates):,.0f} requests/s (standard deviation "
               f"{statistics.stdev(rates) / statistics.mean(rates):.1%}), p99 "
               f"{statistics.median(p99):.2f} ms, p99.9 {statistics.median(p999):.2f} ms, worst "
               f"{max(worst):.0f} ms")


def daemon():
    """Idle processes at the default interval."""
    for count in (1000, 10000):
        with crowd(count) as tree, watching(tree.pid) as (watcher, _):
            time.sleep(15)
            before = cpu_seconds(watcher.pid)
            time.sleep(40)
            yield (f"{count:,} processes: {(cpu_seconds(watcher.pid) - before) / 40:.3%} of a "
                   f"core, {status_bytes(watcher.pid, 'VmHWM') / MIB:.0f} MiB at most")


def node():
    """The memory of one investigation."""
    with started("node", "tests/targets/node_service.js", "outside") as target:
        with watching(target.pid, *EAGER) as (watcher, _):
            child, resident, maps = wait_for(lambda: investigation_of(watcher.pid)), 0, 0
            began = time.monotonic()
            while child in children(watcher.pid):
                try:
                    resident = max(resident, status_bytes(child, "VmHWM"))
                    maps = max(maps, kernel_map_bytes(child))
                except OSError:
                    break
                if time.monotonic() - began > 45:
                    os.kill(child, 15)
                time.sleep(0.1)
            yield (f"{resident / MIB:.0f} MiB resident and {maps / MIB:.0f} MiB of kernel maps; "
                   f"the daemon has {status_bytes(watcher.pid, 'VmRSS') / MIB:.0f} MiB afterwards")


def snapshot():
    """A census of Node's heap, beside v8.writeHeapSnapshot. SESSIONS=10000 makes 26 MiB."""
    sessions = os.environ.get("SESSIONS", "10000")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        with started("node", "--expose-gc", "tests/bench/sessions.js", sessions, folder) as target:
            def ask(number):
                os.kill(target.pid, number)
                return json.loads(target.stdout.readline())

            ask(signal.SIGUSR2)
            began = time.monotonic()
            census = subprocess.Popen([LEAKD, "heap", "-p", str(target.pid), "--format", "json"],
                                      stdout=subprocess.PIPE)
            heap = json.load(census.stdout)["findings"][0]["heap"]
            usage, seconds = os.wait4(census.pid, 0)[2], time.monotonic() - began
            during = ask(signal.SIGUSR2)
            time.sleep(seconds)
            idle, resident = ask(signal.SIGUSR2), status_bytes(target.pid, "VmRSS")
            dump, peak = ask(signal.SIGWINCH), status_bytes(target.pid, "VmHWM")
    live, objects = heap["live_bytes"] - heap.get("outside_bytes", 0), heap["objects"]
    yield f"{objects:,} objects, {live / MIB:.0f} MiB: {live / idle['live'] - 1:+.1%} off V8's count"
    yield (f"leakd heap: {seconds:.2f} s, {1e9 * (usage.ru_utime + usage.ru_stime) / objects:.0f} "
           f"ns of CPU an object, {usage.ru_maxrss / 1024:.0f} MiB at most; the target's worst "
           f"stall was {during['stall']:.0f} ms, and {idle['stall']:.0f} ms when left alone")
    yield (f"writeHeapSnapshot: stopped it for {dump['seconds']:.1f} s, "
           f"{dump['seconds'] / seconds:.0f} times as long, and took it from {resident / MIB:.0f} "
           f"to {peak / MIB:.0f} MiB")


def short():
    """A test that loses 100 blocks and ends at once, under each tool that can tell."""
    quiz = BUILD / "tests/targets/quiz"
    tools = {
        "leakd": ([LEAKD, "trace", "--", quiz], r"lost: nothing.*?in (\d+) blocks"),
        "valgrind": (["valgrind", "--leak-check=summary", quiz], r"definitely lost: [\d,]+ bytes in (\d+)"),
        "LeakSanitizer, rebuilt": ([BUILD / "tests/bench/quiz-lsan"], r"leaked in (\d+) allocation"),
    }
    for name, (words, pattern) in tools.items():
        seconds, counts = [], {}
        for how in ("clean", "leaky") * 3:
            began = time.monotonic()
            done = subprocess.run([*words, how], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
            seconds.append(time.monotonic() - began)
            found = re.search(pattern, done.stdout, re.DOTALL)
            counts[how] = int(found[1]) if found else 0
        yield (f"{name}: {counts['leaky']} blocks, and {counts['clean']} in its clean twin; "
               f"{statistics.median(seconds):.2f} s")


PARTS = {part.__name__: part
         for part in (pair, trace, flood, back_off, watch, redis, daemon, node, snapshot, short)}
if os.geteuid() != 0 or set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"{__doc__}\nParts: {' '.join(PARTS)}")
for chosen in sys.argv[1:] or PARTS:
    print(f"{chosen}: {PARTS[chosen].__doc__}", flush=True)
    for figure in PARTS[chosen]():
        print(f"    {figure}", flush=True)
