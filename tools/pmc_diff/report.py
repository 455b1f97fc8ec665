"""Reads a JSON report of format 1, and refuses anything else with one line."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

Path = tuple[str, ...]
Value = TypeVar("Value")


class Refusal(Exception):
    """Something that the user has to put right. The text is the whole message."""


class Malformed(Exception):
    """A part of the JSON that no release of pmc writes."""


class Percentiles(NamedTuple):
    min: int
    p50: int
    p99: int
    max: int


class Count(NamedTuple):
    total: int
    self: int | None
    estimated: bool
    self_estimated: bool
    per_call: Percentiles | None = None


# The commonest count by far, which is worth reading at a glance and keeping only once.
NOTHING = Count(0, 0, False, False, Percentiles(0, 0, 0, 0))
NOTHING_IN_JSON = {"quality": "exact", "coverage": 1, "total": 0, "self": 0, "min": 0, "p50": 0,
                   "p99": 0, "max": 0, "correction": 0}


class Scope(NamedTuple):
    calls: int
    outer_calls: int  # without recursive calls, which are counted as part of the call around them
    dropped: int
    items: int
    counts: dict[str, Count]  # by event_key(); an event that was not counted is absent
    latency: Percentiles | None = None  # of a task; the minimum is 0, as reports do not give it
    samples: dict[str, int] | None = None  # by function
    effective_samples: int = 0  # if some stand for several, as many as would have the same error
    open_calls: int = 0  # which were running, and are in no count
    oldest_open: int = 0  # nanoseconds
    threads: int = 1
    estimated_calls: int = 0  # among `calls`, which is then an estimate too
    runs: tuple[Scope, ...] = ()  # if this is the median of several reports, the scope in each


class Event(NamedTuple):
    name: str  # as people read it, which may end in :u where its key does not
    is_time: bool
    encoding: tuple[object, object]
    source: str
    reason: str
    distorted: bool
    revision: object = 1  # of its meaning


class Sampling(NamedTuple):
    event: str
    period: int  # 0 if the event was sampled at a frequency
    revision: object = 1  # the first left out the kernel's time

    @property
    def is_of_time(self) -> bool:
        return event_key(self.event).startswith(("cpu-clock", "task-clock"))


@dataclass
class Report:
    file: str
    machine: dict[str, str]
    events: dict[str, Event]  # by event_key()
    scopes: dict[Path, Scope]
    unrecorded_calls: int
    notes: list[str]
    sampling: Sampling | None
    # Of several reports, the paths that some lack, each as it is in the others.
    occasional: dict[Path, Scope] = field(default_factory=dict)

    def has_counts(self, event: str) -> bool:
        return any(event in scope.counts for scope in self.scopes.values())


def event_key(name: str) -> str:
    """pmc takes an event's name in any letter case, and with _ for -."""
    return name.strip().lower().replace("_", "-")


def checked(value: object, kind: type[Value], what: str) -> Value:
    if not isinstance(value, kind):
        raise Malformed(what)
    return value


def whole_number(value: object, what: str) -> int:
    if type(value) is int and 0 <= value <= 2**64:
        return value
    # Tools that hold every number as a double write large ones as 1e+17.
    if isinstance(value, float) and value.is_integer() and 0 <= value <= 2**64:
        return int(value)
    raise Malformed(what)


def read_event(entry: dict[str, Any]) -> Event:
    return Event(checked(entry.get("label", entry.get("name")), str, "an event's name"),
                 entry.get("unit") == "ns",
                 (entry.get("type"), entry.get("config")),
                 checked(entry.get("source", ""), str, "an event's source"),
                 checked(entry.get("reason", ""), str, "an event's reason"),
                 entry.get("distorted") is True, entry.get("revision", 1))


def read_percentiles(entry: dict[str, Any]) -> Percentiles | None:
    if "p50" not in entry:
        return None
    p50 = entry["p50"]
    p99 = entry.get("p99", p50)
    return Percentiles(whole_number(entry.get("min", 0), "a minimum"),
                       whole_number(p50, "a percentile"), whole_number(p99, "a percentile"),
                       whole_number(entry.get("max", p99), "a maximum"))


def read_samples(functions: object) -> dict[str, int]:
    samples: dict[str, int] = {}
    for function in checked(functions, list, "a scope's functions"):
        name = checked(checked(function, dict, "a function").get("name"), str, "a function's name")
        samples[name] = samples.get(name, 0) + whole_number(function.get("samples"), "samples")
    return samples


def read_scope(row: dict[str, Any], names: dict[str, str]) -> Scope:
    given = checked(row.get("counts"), dict, "a scope's counts")
    counts = {}
    for key, name in names.items():
        count = checked(given.get(name, {}), dict, "a count")
        quality = count.get("quality")
        if count == NOTHING_IN_JSON:
            counts[key] = NOTHING
        elif quality in ("exact", "scaled"):
            own = whole_number(count["self"], "a self count") if "self" in count else None
            counts[key] = Count(whole_number(count.get("total"), "a total"), own,
                                quality == "scaled",
                                "scaled" in (quality, count.get("self_quality")),
                                read_percentiles(count))
    calls = whole_number(row.get("calls"), "a scope's calls")
    recursive = whole_number(row.get("recursive_calls", 0), "a scope's recursive calls")
    running = checked(row.get("open", {}), dict, "a scope's open calls")
    return Scope(calls, max(calls - recursive, 0),
                 whole_number(row.get("dropped", 0), "a scope's dropped calls"),
                 whole_number(row.get("items", 0), "a scope's items"), counts,
                 read_percentiles(checked(row.get("latency", {}), dict, "a task's latency")),
                 read_samples(row["functions"]) if "functions" in row else None,
                 whole_number(row.get("effective_samples", 0), "samples"),
                 whole_number(running.get("calls", 0), "a scope's open calls"),
                 whole_number(running.get("longest", 0), "a scope's open calls"),
                 whole_number(row.get("threads", 1), "a scope's threads"),
                 whole_number(row.get("estimated_calls", 0), "a scope's estimated calls"))


def read_contents(file: str, data: dict[str, Any]) -> Report:
    events: dict[str, Event] = {}
    names: dict[str, str] = {}
    for entry in checked(data.get("events"), list, "the list of events"):
        event = read_event(checked(entry, dict, "an event"))
        name = checked(entry.get("name"), str, "an event's name")
        events.setdefault(event_key(name), event)
        names.setdefault(event_key(name), name)

    scopes: dict[Path, Scope] = {}
    repeats: dict[Path, int] = {}
    for row in checked(data.get("scopes"), list, "the list of scopes"):
        path = tuple(checked(checked(row, dict, "a scope").get("path"), list, "a scope's path"))
        if set(map(type, path)) != {str}:
            raise Malformed("a scope's path")
        while path in scopes:  # names that are not UTF-8 can read the same once escaped
            repeats[path] = repeats.get(path, 1) + 1
            path = (*path[:-1], f"{path[-1]} #{repeats[path]}")
        scopes[path] = read_scope(row, names)

    machine = checked(data.get("machine", {}), dict, "the machine")
    unrecorded = checked(data.get("unrecorded", {}), dict, "the unrecorded calls")
    sampling = checked(data.get("sampling", {}), dict, "the sampling")
    return Report(file, {key: str(machine[key]) for key in ("cpu", "arch", "kernel")
                         if machine.get(key) not in (None, "", "unknown")},
                  events, scopes,
                  sum(whole_number(calls, "the unrecorded calls") for calls in unrecorded.values()),
                  [str(note) for note in checked(data.get("notes", []), list, "the notes")],
                  Sampling(checked(sampling.get("event"), str, "the sampled event"),
                           whole_number(sampling.get("period", 0), "the sampling period"),
                           sampling.get("revision", 1))
                  if sampling else None)


def without_thread_rows(content: bytes) -> bytes:
    """They are most of a large report, and are not compared. No JSON string holds a line break."""
    start = content.find(b'\n "by_thread": [')
    end = content.find(b'\n "', start + 1)  # the next key, if the layout is pmc's own
    if (start < 0 or not content.startswith(b'\n "unrecorded": {', end)
            or content.count(b'\n "by_thread": [') > 1):
        return content
    return content[:start] + b"\n" * content.count(b"\n", start, end) + content[end:]


def read_file(file: str) -> bytes:
    try:
        with open(file, "rb") as stream:
            return without_thread_rows(stream.read())
    except OSError as error:
        raise Refusal(f"cannot read {file}: {error.strerror}") from None


def read_json(file: str, content: bytes) -> dict[str, Any]:
    not_a_report = f"{file} is not a JSON report of pmc's; PMC_OUTPUT=NAME.json writes one"
    if not content or content.isspace():
        raise Refusal(f"{file} is empty")
    try:
        data = json.loads(content)
    except (ValueError, RecursionError) as error:
        if b'"format"' not in content[:32]:
            raise Refusal(not_a_report) from None
        if isinstance(error, json.JSONDecodeError) and error.msg == "Extra data":
            raise Refusal(f"{file} has other text after the report, from line {error.lineno}") \
                from None
        raise Refusal(f"{file} is cut short or damaged: {error}") from None

    if not isinstance(data, dict) or not isinstance(data.get("format"), (int, float)):
        raise Refusal(not_a_report)
    if data["format"] != 1:
        raise Refusal(f"{file} has format {data['format']}, from a newer pmc; this pmc-diff reads "
                      "format 1")
    return data


def read_report(file: str, data: dict[str, Any]) -> Report:
    try:
        return read_contents(file, data)
    except Malformed as error:
        raise Refusal(f"{file} is damaged: cannot read {error}") from None
