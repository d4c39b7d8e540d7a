"""Each stage kind and file format, run and as a compiled script, against the plainest way to do it on stock DuckDB."""

import math
import shutil
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from frame import Bench, Command, Table, Timing, query, ratio
from frame.jobs import Job, Stage, file, sql

NOTE = (
    "A cost is the time over the floor's, at each size. The floor takes no lock, is not atomic, checks no value and "
    "keeps no order inside a partition. DuckDB cannot write Avro, so that row's floor is Parquet."
)
KEY = "l_orderkey, l_linenumber"
TOTALS = "select l_shipmode, count(*) as n, max(columns('key|date|price|comment')) from {} group by all"
COPYING_PLUGIN = 'cp "$(dirname "$1")/input1.csv" "$(dirname "$1")/output1.csv"\n'


@dataclass(frozen=True)
class Case:
    """The stage `rows` is the data, and `tenth` a tenth of it. `seed` makes what is there before each run."""

    name: str
    stages: list[Stage]
    floor: str
    # A query that must give the same rows after each contender.
    result: str = ""
    seed: str = ""


def summed(source: str) -> str:
    return f"select count(*), sum(hash(concat_ws(',', {KEY}, l_comment)))::text from {source}"


def written(extension: str, options: str = "") -> Case:
    path = f"out/t.{extension}"
    return Case(f"write {extension}", [file("rows", path)], f"copy rows to '{path}' {options}", summed(f"'{path}'"))


def read(extension: str, options: str = "") -> Case:
    totals, seed = TOTALS.format(f"'t.{extension}'"), f"copy rows to 't.{extension}' {options}"
    stages = [sql("totals", totals), file("totals", "out/t.csv")]
    return Case(f"read {extension}", stages, f"copy ({totals}) to 'out/t.csv'", "from 'out/t.csv' order by all", seed)


def appended(extension: str) -> Case:
    path = f"out/t.{extension}"
    stages, floor = [{**file("tenth", path), "append": True}], f"copy (from '{path}' union all from tenth) to '{path}'"
    return Case(f"append a tenth to {extension}", stages, floor, summed(f"'{path}'"), f"copy rows to '{path}'")


def partitioned(name: str, options: dict[str, bool]) -> Case:
    stage = {**file("rows", "out/lake"), "partition_by": "l_shipmode", "options": options}
    floor = "copy rows to 'out/lake' (format parquet, partition_by l_shipmode)"
    return Case(name, [stage], floor, summed("'out/lake/*/*.parquet'"))


def table(name: str, keys: Stage, floor: str, seed: str = "") -> Case:
    attach, stage = "attach 'out/w.duckdb' as w;", {"type": "table", "input": "rows", "table": "t", **keys}
    return Case(name, [stage], f"{attach} {floor}", summed("read_duckdb('out/w.duckdb')"), seed and f"{attach} {seed}")


def file_cases() -> list[Case]:
    merge = {"type": "file", "path": "out/t.parquet", "merge_path": "out/part-*.parquet"}
    return [
        *map(read, ["parquet", "csv", "csv.zst", "jsonl"]),
        *map(written, ["parquet", "csv", "csv.gz", "csv.zst", "jsonl"]),
        written("json", "(array true)"),
        Case("write avro", [file("rows", "out/t.avro")], "copy rows to 'out/t.parquet'"),
        partitioned("partition_by", {}),
        partitioned("partition_by, in any order", {"preserve_order": False}),
        Case(
            "merge_path",
            [merge],
            "copy (from 'out/part-*.parquet') to 'out/t.parquet'",
            summed("'out/t.parquet'"),
            "copy rows to 'out/part-1.parquet'; copy tenth to 'out/part-2.parquet'",
        ),
        *map(appended, ["parquet", "csv", "jsonl"]),
    ]


def table_cases() -> list[Case]:
    filled = "create table w.t as from rows"
    merge = f"merge into w.t using tenth using ({KEY}) when matched then update when not matched then insert"
    return [
        table("new table", {}, filled),
        table("append to a table", {}, "insert into w.t from rows", filled),
        table("replace a table", {"mode": "replace"}, "create or replace table w.t as from rows", filled),
        table("upsert a tenth", {"input": "tenth", "mode": "upsert", "key": KEY.split(", ")}, merge, filled),
    ]


def other_cases() -> list[Case]:
    checks = {"not_null": ["l_partkey", "l_shipdate"], "accepted_values": {"l_linestatus": ["O", "F"]}}
    failures = "l_partkey is null or l_shipdate is null or l_linestatus not in ('O', 'F') or l_quantity <= 0"
    kept, keep = summed("'out/t.parquet'"), file("kept", "out/t.parquet")
    latest = "select max(l_shipdate) - 365 as since from rows"
    inner = {"stage": [sql("cheap", "from input1 where l_quantity < 10")]}
    return [
        Case(
            "assert, four checks",
            [{"type": "assert", "input": "rows", **checks, "where": "l_quantity > 0", "min_rows": 1}],
            f"select count(*), count(*) filter ({failures}) from rows",
        ),
        Case(
            "assert, a unique key",
            [{"type": "assert", "input": "rows", "unique": [KEY.split(", ")]}],
            f"select {KEY} from rows group by all having count(*) > 1",
        ),
        Case("stdout", [{"type": "stdout", "input": "rows"}], "from rows limit 30"),
        Case(
            "set",
            [
                sql("latest", latest),
                {"type": "set", "input": "latest"},
                sql("kept", "from rows where l_shipdate > {{ since }}"),
                keep,
            ],
            f"copy (from rows where l_shipdate > ({latest})) to 'out/t.parquet'",
            kept,
        ),
        Case(
            "sub_stage",
            [{"name": "kept", "type": "sub_stage", "input": "rows", "output": "cheap", "sub_stage": inner}, keep],
            "copy (from rows where l_quantity < 10) to 'out/t.parquet'",
            kept,
        ),
        Case(
            "shell",
            [file("tenth", "t.parquet"), {"type": "shell", "script": "mv t.parquet out"}],
            "copy tenth to 't.parquet';\n.shell mv t.parquet out\n",
            kept,
        ),
        Case(
            "a plugin that copies CSV",
            [{"name": "kept", "type": "copying", "input": "rows", "output": "output1"}, keep],
            "copy rows to 'a.csv';\n.shell cp a.csv b.csv\n"
            "copy (from read_csv('b.csv', all_varchar = true)) to 'out/t.parquet'",
            kept,
        ),
    ]


def run(bench: Bench) -> Iterator[Table]:
    counts = [100, bench.scaled(200_000), bench.scaled(2_000_000)]
    for count in counts:
        query(f"copy (from '{bench.tpch()}/lineitem.parquet' limit {count}) to '{bench.scratch}/{count}.parquet'")
    bench.write("plugins/copying.sh", COPYING_PLUGIN)
    sizes = " / ".join(f"{count:,}" for count in counts)
    columns = ["Job", "Floor, at the most rows", "Cost of `ulc run`", "Cost of the script", "Growth of `ulc run`"]
    results = Table(f"Against the floor, on {sizes} rows of lineitem", columns, NOTE)
    for case in (case for case in [*file_cases(), *table_cases(), *other_cases()] if bench.wants(case.name)):
        times = [race(bench, case, bench.scratch / f"{count}.parquet") for count in counts]
        costs = [" / ".join(cost(at_size, way) for at_size in times) for way in ("run", "script")]
        results.add(case.name, times[-1]["floor"], *costs, ratio(times[-1]["run"].seconds / times[-2]["run"].seconds))
    yield results


def cost(times: dict[str, Timing], way: str) -> str:
    return ratio(times[way].seconds / times["floor"].seconds if way in times else math.nan)


def race(bench: Bench, case: Case, data: Path) -> dict[str, Timing]:
    sources = {"rows": f"from '{data}'", "tenth": "from rows where l_orderkey % 10 = 1"}
    views = "".join(f"create temp view {name} as {text};\n" for name, text in sources.items())
    settings = {"database": "out/w.duckdb"} if case.stages[0].get("type") == "table" else {}
    job = Job("job", [*(sql(name, text) for name, text in sources.items()), *case.stages], settings).write(bench)
    arguments: dict[str, list[str | Path]] = {
        "floor": ["duckdb", "-bail", "-f", bench.write("floor.sql", f"{views}{case.floor};\n")],
        "run": [bench.ulc, "run", job],
    }
    compiled = subprocess.run([bench.ulc, "compile", job], check=True, capture_output=True, text=True)
    if "needs `ulc run`" not in compiled.stderr:
        arguments["script"] = ["duckdb", "-f", bench.write("script.sql", compiled.stdout)]
    prepare = seeded(bench, views + case.seed)
    commands = {name: Command(words, prepare=prepare) for name, words in arguments.items()}
    return bench.race(commands, digest=(lambda folder: query(case.result, folder)) if case.result else None)


def seeded(bench: Bench, script: str) -> Callable[[Path], object]:
    """Runs the script once, and gives what copies its files into a run's folder."""
    seed = bench.scratch / "seed"
    shutil.rmtree(seed, ignore_errors=True)
    (seed / "out").mkdir(parents=True)
    query(script, seed)
    return lambda folder: shutil.copytree(seed, folder, dirs_exist_ok=True)
