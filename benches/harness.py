"""What the benchmarks share: the data, the database, and timing a process."""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import city
import duckdb
import psycopg
import zones

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("MAPC_BENCH_DATA", ROOT / "target" / "bench"))
MAPC = os.environ.get("MAPC", str(ROOT / "target" / "release" / "mapc"))
LAYERS = ("roads", "trees", "sensors", "stations", "grid", "districts")


@dataclass
class Timing:
    seconds: float
    megabytes: float
    stdout: str = ""


Run = Callable[[], Timing]


def timed(command: list[str], folder: Path) -> Timing:
    """The whole process. Memory is the peak of the largest process that it ran, itself included."""
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=stdout, stderr=stderr)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        stdout.seek(0)
        stderr.seek(0)
        if status != 0:
            raise RuntimeError(f"{' '.join(command)} failed:\n{stderr.read()[-3000:]}")
        return Timing(seconds, usage.ru_maxrss / 1024, stdout.read())


def timed_insert(connection: psycopg.Connection, table: str, query: str) -> Timing:
    connection.execute(f"DROP TABLE IF EXISTS {table}; CREATE TABLE {table} AS {query} WITH NO DATA")
    start = time.perf_counter()
    connection.execute(f"INSERT INTO {table} {query}")
    return Timing(time.perf_counter() - start, 0)


def best(runs: int, run: Run) -> Timing:
    """The quickest of several runs; a job that takes long is run once."""
    first = run()
    return min([first, *(run() for _ in range(runs - 1 if first.seconds < 10 else 0))], key=lambda t: t.seconds)


def peer(name: str, job: str, folder: Path) -> Timing:
    timing = timed([sys.executable, str(Path(__file__).with_name("peers.py")), name, job], folder)
    if name == "duck soup":  # A command, like mapc, so it too is timed whole.
        return timing
    return Timing(float(timing.stdout.split()[-1]), timing.megabytes)


def totals(checked: tuple[str, ...], table: str) -> str:
    sums = "".join(f", sum((id % 97 + 1) * ({value}))::float8" for value in checked)
    return f"SELECT count(*){sums} FROM {table}"


def agreement(ours: tuple[float, ...] | None, theirs: tuple[float, ...] | None, *, tolerance: float = 1e-5) -> str:
    assert ours and theirs
    is_same = ours[0] == theirs[0] and all(math.isclose(a, b, rel_tol=tolerance) for a, b in zip(ours, theirs))
    return "yes" if is_same else f"NO: {ours} against {theirs}"


def install_extensions() -> None:
    """From their wheels, so that the peers need no other download. DuckDB checks their signatures."""
    for name in ("spatial", "postgres_scanner"):
        spec = find_spec(f"duckdb_extension_{name}")
        assert spec and spec.origin, "run the benchmarks with benches/run"
        duckdb.install_extension(str(next(Path(spec.origin).parent.rglob("*.duckdb_extension"))))


def duckdb_program() -> str:
    """The one that mapc runs, which its first run installs unless that version is on `PATH`."""
    cache = os.environ.get("MAPC_CACHE") or Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "mapc"
    installed = map(str, Path(cache).glob(f"duckdb-{duckdb.__version__}-*/duckdb"))
    return os.environ.get("MAPC_DUCKDB") or next(installed, "duckdb")


def city_folder(scale: int) -> Path:
    folder = DATA / f"city{scale}"
    city.write(folder, scale)
    return folder


def spatialbench_folder() -> Path:
    folder = DATA / "spatialbench"
    if not (folder / "zone.parquet").exists():
        generator = str(Path(sys.executable).with_name("spatialbench-cli"))
        tables = "building,customer,trip"
        subprocess.run([generator, "-s", "1", "-T", tables, "-f", "parquet", "-o", folder], check=True)
        zones.write(folder / "zone.parquet")
    return folder


def file_sources(layers: tuple[str, ...] = LAYERS) -> str:
    return "".join(f"source {name} = file '{name}.parquet'\n" for name in layers)


def table_sources(scale: int, layers: tuple[str, ...] = LAYERS) -> str:
    return "".join(f"source {name} = table city{scale}.{name}\n" for name in layers)


def database(scale: int, extra: tuple[str, ...] = ()) -> str:
    """The URL of a server that has the city's layers as an expert would keep them: typed, keyed and indexed."""
    url, folder = os.environ["MAPC_TEST_POSTGRES"], city_folder(scale)
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA IF NOT EXISTS city{scale}")
        for name in (*LAYERS, *extra):
            table = f"city{scale}.{name}"
            if connection.execute("SELECT to_regclass(%s)", [f"{table}_pkey"]).fetchone() != (None,):
                continue
            (folder / "load.map").write_text(f"{file_sources((name,))}mapping m from {name} {{ into table {table} }}")
            timed([MAPC, "run", "load.map", "--db", url], folder)
            first = connection.execute(f"SELECT GeometryType(geom), ST_SRID(geom) FROM {table} LIMIT 1").fetchone()
            assert first
            connection.execute(
                f"ALTER TABLE {table} ALTER geom TYPE geometry({first[0]}, {first[1]}), ADD PRIMARY KEY (id)"
            )
            connection.execute(f"VACUUM ANALYZE {table}")
    return url
