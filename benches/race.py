"""Times a job beside its rivals, and prints a row of a Markdown table for each."""

import argparse
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import duckdb
import harness
from harness import MAPC, Run, Timing, agreement, best, timed, totals

Totals = tuple[float, ...] | None
Rivals = dict[str, Run]


def file_totals(file: Path) -> Totals:
    """The count of rows and a sum for each column, weighted by the first column. It removes the file."""
    types = duckdb.read_parquet(str(file)).types
    names = [f"c{number}" for number in range(len(types))]
    checked = tuple(
        f"coalesce({name}, 0)" if type_.id in ("double", "decimal") else f"hash({name}::text) % 1000"
        for name, type_ in zip(names, types)
    )
    rows = f"(SELECT hash(c0::text) AS id, * FROM '{file}' t({', '.join(names)}))"
    result = duckdb.sql(totals(checked, rows)).fetchone()
    file.unlink()  # So that the next rival cannot pass with these rows.
    return result


@dataclass
class Race:
    chosen: list[str]
    runs: int
    limit: int
    has_peers: bool

    @staticmethod
    def from_arguments(description: str, names: Iterable[str]) -> "Race":
        parser = argparse.ArgumentParser(description=description, epilog=f"jobs: {' '.join(names)}")
        parser.add_argument("--only", nargs="+", default=["*"], help="names of jobs, in which * stands for any text")
        parser.add_argument("--runs", type=int, default=3)
        parser.add_argument("--limit", type=int, default=300, help="seconds to allow mapc or plain DuckDB a run")
        parser.add_argument("--no-peers", action="store_true", help="time mapc alone")
        args = parser.parse_args()
        for pattern in args.only:
            if not any(fnmatch(name, pattern) for name in names):
                parser.error(f"no job is called {pattern}; the jobs are {' '.join(names)}")
        chosen = [name for name in names if any(fnmatch(name, pattern) for pattern in args.only)]
        print("| Job | mapc s | Rows | Peer | Peer s | Ratio | Same rows |\n|---|--:|--:|---|--:|--:|---|")
        return Race(chosen, args.runs, args.limit, not args.no_peers)

    def mapc(self, file: Path, text: str, *options: str) -> Run:
        file.write_text(text)
        return partial(timed, ["timeout", str(self.limit), MAPC, "run", file.name, *options], file.parent)

    def plain_duckdb(self, file: Path, query: str, prelude: str = "") -> Run:
        """One query in the program that mapc runs, timed whole as mapc is."""
        file.write_text(f"{prelude}COPY ({query}) TO 'out.parquet';\n")
        return lambda: timed(
            ["timeout", str(self.limit), harness.duckdb_program(), "-no-init", "-bail", "-f", file.name], file.parent
        )

    def report(self, job: str, ours: Run, rivals: Rivals, rows: Callable[[], Totals]) -> None:
        """`rows` sums up the last result. A failure is a finding, so it fills a row and the race goes on."""

        def attempt(run: Run) -> tuple[Timing, Totals] | str:
            try:
                return best(self.runs, run), rows()
            except RuntimeError as error:
                reason = " ".join(str(error).partition("failed:")[2].replace("|", " ").split())
                return f"failed or over {self.limit}: {reason[:150]}"

        mine = attempt(ours)
        if isinstance(mine, str):
            row = f"| {job} | {mine} | |"
        else:
            row = f"| {job} | {mine[0].seconds:.2f} | {(mine[1] or (0,))[0]:,} |"
        if not self.has_peers:
            print(f"{row} | | | |", flush=True)
            return
        for name, run in rivals.items():
            theirs = attempt(run)
            if isinstance(theirs, str):
                cells = f"{theirs} | |"
            elif isinstance(mine, str):
                cells = f"{theirs[0].seconds:.3f} | |"
            else:
                same = agreement(mine[1], theirs[1], tolerance=1e-9)
                cells = f"{theirs[0].seconds:.3f} | {theirs[0].seconds / mine[0].seconds:.3g}x | {same}"
            print(f"{row} {name} | {cells} |", flush=True)
