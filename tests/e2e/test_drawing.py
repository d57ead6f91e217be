"""The data of the page's timeline, and the one time axis of a run's `timeline` table."""
import base64
import collections
import json
import random
import zlib

from builder import Trace, end
from support import EXAMPLE, TestCase
from test_page import Page

COLUMNS = "labels pauses durations moves offsets joined times steps threads launches".split()


class Column:
    def __init__(self, data, place):
        self.data, self.is_blank = data, place is None
        self.head, count = place or (0, 0)
        self.tail = self.head + count

    def next(self):
        if self.is_blank:
            return 0
        byte, shift = self.data[self.head], 7
        value, self.head = byte & 127, self.head + 1
        while byte > 127:
            byte = self.data[self.tail]
            value, shift, self.tail = value | (byte & 127) << shift, shift + 7, self.tail + 1
        return ~(value >> 1) if value & 1 else value >> 1


def labels_of(drawing):
    labels = []
    for entry in drawing["labels"]:
        if isinstance(entry, list):
            site, layer, module, events, total = entry
            labels.append(labels[site] | {"layer": layer, "instance": labels[module].get("instance"),
                                          "events": events, "total": total})
        else:
            labels.append({key: value if key in ("kind", "layer", "step", "start", "count")
                           else drawing["texts"][value] for key, value in entry.items()})
    return labels


def unpack(packed):
    """The drawing, with its `spans` by kind: each a dict with its label, and its times in nanoseconds."""
    text, data = zlib.decompress(base64.b64decode(packed)).split(b"\0", 1)
    drawing = json.loads(text)
    labels, spans, edges = labels_of(drawing), collections.defaultdict(list), []
    successors, expected = {}, collections.Counter()
    for lane in drawing["lanes"]:
        columns = {key: Column(data, lane.get(key)) for key in COLUMNS}
        label = time = launch = passed = step = 0
        edges.sort()

        def changed(key):
            expected[label, key] += columns[key].next()
            return expected[label, key]

        def moved():
            nonlocal passed, time
            move = columns["moves"].next()
            passed += move // 2
            time = (edges[passed - 1] if move > 1 else time) + (columns["offsets"].next() if move % 2 else 0)
            return time

        for _ in range(lane["count"]):
            successors[label] = columns["labels"].next() or successors[label]
            label = successors[label]
            if lane["kind"] == "stream" or "thread" in lane:
                start = time + changed("pauses")
                stop = start + changed("durations")
                time = start if "thread" in lane else stop
            else:
                start, stop = moved(), moved()
            if lane["kind"] == "stream":
                edges += start, stop
            count, step = columns["joined"].next() + 1, step + columns["steps"].next()
            launch += changed("launches") if columns["threads"].next() else 0
            spans[lane["kind"]].append(labels[label - 1] | {
                "start": start, "end": stop, "count": count, "launch": launch,
                "time": columns["times"].next() if count > 1 else stop - start,
                "in_step": labels[step - 1]["step"] if step else None})
    return drawing | {"labels": labels, "spans": spans}


def spans_of(drawing, kind):
    return drawing["spans"][kind]


def times_by_name(spans):
    times = collections.Counter()
    for span in spans:
        times[span["name"]] += span["time"]
    return times


def nanoseconds(microseconds):
    return round(microseconds * 1000)


def long_rank(rank, ranks, steps=40, kernels=100):
    """Step 0 is cold, and step 30 slow."""
    trace = Trace(rank=rank, world_size=ranks)
    for step in range(steps):
        with trace.step(step):
            trace.spend({0: 9000, 30: 5000}.get(step, 0))
            trace.replay([(f"kernel_{number % 7}", 5 + number % 11) for number in range(kernels)])
            trace.sync_device()
    return trace


class Drawings(TestCase):
    def drawings(self, *args):
        self.path = self.folder / "report.html"
        doc = self.analyze(*args, "-o", self.path)
        return doc, {entry["rank"]: unpack(entry["packed"]) for entry in Page(self.path).data["drawings"]}

    def assertWaitsAddUp(self, doc, drawings):
        for kind, table, name, time in (("path", "critical_path", "class", "rank_sum_us"),
                                        ("idle", "idle_causes", "cause", "idle_us")):
            drawn = times_by_name(span for drawing in drawings.values() for span in spans_of(drawing, kind))
            rows = [row for row in doc.tables[table] if row[time]]
            self.assertEqual(drawn, {row[name]: nanoseconds(row[time]) for row in rows})

    def test_a_small_trace_has_every_event_to_the_nanosecond(self):
        _, drawings = self.drawings(EXAMPLE)
        events = self.analyze(EXAMPLE, "--table", "events").tables["events"]
        drawn = [(span["start"], span["time"], span["launch"], span["kernel"], span["inner_op"],
                  span["in_step"]) for span in spans_of(drawings[0], "stream")]
        wanted = [(*(nanoseconds(row[key]) for key in ("start_us", "time_us", "launch_start_us")),
                   row["name"], row["op"], row["step"]) for row in events]
        self.assertEqual(sorted(drawn), sorted(wanted))

    def test_its_lanes_agree_with_the_tables(self):
        doc, drawings = self.drawings(EXAMPLE)
        self.assertEqual(len(spans_of(drawings[0], "calls")), doc.total("runtime_calls", "count"))
        self.assertEqual(sum(span["time"] for span in spans_of(drawings[0], "path")),
                         nanoseconds(doc.summary["elapsed_us"]))
        self.assertEqual([span["time"] for span in spans_of(drawings[0], "steps")],
                         [nanoseconds(row["period_us"]) for row in doc.tables["steps"] if row["period_us"]])
        self.assertWaitsAddUp(doc, drawings)

    def test_a_host_stretch_is_drawn_in_its_classes(self):
        for seed in range(5):
            rng, trace = random.Random(seed), Trace()
            for step in range(4):
                with trace.step(step):
                    for _ in range(rng.randrange(1, 4)):
                        trace.spend(rng.uniform(1, 900))
                        with trace.annotation("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"):
                            trace.spend(rng.uniform(1, 900))
                    for _ in range(rng.randrange(1, 9)):
                        trace.run_op("aten::mm", "gemm", rng.uniform(1, 400))
            doc, drawings = self.drawings(trace)
            self.assertGreater(doc.row("critical_path", **{"class": "data_loading"})["time_us"], 0)
            self.assertWaitsAddUp(doc, drawings)

    def test_a_selection_is_all_that_is_drawn(self):
        doc, drawings = self.drawings(long_rank(0, 1, steps=5), "--step", "2")
        self.assertEqual(len(spans_of(drawings[0], "stream")), doc.summary["gpu_event_count"])
        self.assertEqual([span["name"] for span in spans_of(drawings[0], "annotations")], ["ProfilerStep#2"])

    def test_a_large_run_has_its_notable_steps_in_full_and_loses_no_time(self):
        # Sixteen ranks share the room, which makes the first one large.
        ranks = [long_rank(0, 16, kernels=4000), *(long_rank(rank, 16, 1, 1) for rank in range(1, 16))]
        doc, drawings = self.drawings(*ranks)
        drawing, kernels = drawings[0], spans_of(drawings[0], "stream")
        self.assertFalse(drawing["has_all_work"])
        self.assertEqual(sum(span["count"] for span in kernels), 40 * 4000)
        self.assertEqual(sum(label.get("events", 0) for label in drawing["labels"]), 40 * 4000)
        self.assertWaitsAddUp(doc, drawings)
        self.assertTime(sum(span["time"] for span in kernels) / 1000, doc.row("ranks", rank=0)["time_us"])
        details = {drawing["texts"][one["name"]]: one for one in drawing["details"] if "name" in one}
        steps = {name: drawing["labels"][detail["label"]]["step"] for name, detail in details.items()}
        self.assertEqual(steps, {"cold step": 0, "typical step": 20, "slowest step": 30})
        for detail in details.values():
            inside = [span for span in kernels if detail["start"] <= span["start"] < detail["end"]]
            self.assertEqual([span["count"] for span in inside], [1] * 4000)

    def test_places_that_do_not_fit_leave_room_for_a_timeline(self):
        rng, trace = random.Random(0), Trace(rank=0, world_size=16)
        for _ in range(8000):
            trace.launch(f"kernel_{rng.getrandbits(512):x}", 5)
        doc, drawings = self.drawings(trace, *(long_rank(rank, 16, 1, 1) for rank in range(1, 16)))
        self.assertFalse(drawings[0]["has_totals"])
        self.assertEqual(sum(span["count"] for span in spans_of(drawings[0], "stream")), 8000)

    def test_steps_that_repeat_take_under_four_bytes_an_event(self):
        rng, trace = random.Random(0), Trace()
        for step in range(40):
            with trace.step(step):
                trace.replay([(f"kernel_{number % 7}", round(rng.gauss(5 + number % 7 * 9, 0.2), 3))
                              for number in range(500)])
        doc, drawings = self.drawings(trace)
        self.assertEqual([span["count"] for span in spans_of(drawings[0], "stream")], [1] * 20000)
        self.assertLess(len(Page(self.path).data["drawings"][0]["packed"]), 4 * 20000)

    def test_no_other_output_has_it(self):
        with_page = self.text("analyze", EXAMPLE, "--json", "-o", self.folder / "report.html")
        self.assertEqual(with_page, self.text("analyze", EXAMPLE, "--json"))

    def test_it_is_the_same_on_any_number_of_threads(self):
        self.assertEqual(*(self.drawings(EXAMPLE, "--threads", threads)[1] for threads in "14"))


class OneAxis(TestCase):
    def ranks(self, second_start):
        """Each is busy for 1 ms. Returns the traces, and the time from the first event to the last."""
        first, second = Trace(rank=0, world_size=2), Trace(rank=1, world_size=2)
        origin = first.now
        second.spend(second_start)
        first.launch("kernel", 1000)
        return [first, second], end(second.launch("kernel", 1000)) - origin

    def end_of(self, doc):
        return max(row["start_us"] + row["span_us"] for row in doc.tables["timeline"])

    def test_ranks_keep_their_places_in_time(self):
        traces, length = self.ranks(600)
        saved = [self.write(f"saved{rank}.json", json.dumps(self.analyze(traces[rank]))) for rank in (0, 1)]
        for inputs in traces, saved:
            doc = self.analyze(*inputs)
            self.assertTime(self.end_of(doc), length)
            self.assertTime(doc.total("timeline", "busy_us"), 2000)
            busy_ranks = [round(row["busy_us"] / row["span_us"]) for row in doc.tables["timeline"]]
            self.assertEqual(busy_ranks[10::50], [1, 2, 1])

    def test_ranks_recorded_at_different_times_start_together(self):
        traces, length = self.ranks(60e6)
        self.assertTime(self.end_of(self.analyze(*traces)), length - 60e6)

    def test_the_recordings_of_one_rank_follow_each_other(self):
        paths = []
        for stage, delay in ("EXTEND", 0), ("DECODE", 5000):
            trace = Trace()
            origin = trace.now
            trace.spend(delay)
            length = end(trace.launch("kernel", 1000)) - origin
            paths.append(self.write(f"1-TP-0-{stage}.trace.json", trace))
        doc = self.analyze(*paths, "-o", self.folder / "report.html")
        self.assertTime(self.end_of(doc), length)
        self.assertEqual(len(Page(self.folder / "report.html").data["drawings"]), 2)

    def test_memory_before_the_first_allocation_is_what_that_found(self):
        trace = Trace()
        trace.launch("kernel", 1000)
        trace.spend(500)
        trace.memory(1000, 5000, 64)
        bins = self.analyze(trace).tables["timeline"]
        self.assertEqual([bins[0]["allocated_bytes"], bins[-1]["allocated_bytes"]], [4000, 5000])
