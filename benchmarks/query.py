"""CPU time of `run_query` against plain SQLite on the same in-memory table. Usage: query.py [ROW_COUNT]"""

import random
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from desktop_agent.documents.tables.table import Table
from desktop_agent.operators.query import run_query
from desktop_agent.storage.blobs import BlobStore
from desktop_agent.workspace.draft import Draft
from desktop_agent.workspace.files import Workspace
from desktop_agent.workspace.path_policy import PathPolicy

QUERIES = {
    "filtered sum": "SELECT SUM(amount) FROM t WHERE payee = 'Shop 7'",
    "sum by group": "SELECT payee, SUM(amount) FROM t GROUP BY payee",
    "sum by accented group": "SELECT city, SUM(amount) FROM t GROUP BY city",
    "sum by month": "SELECT strftime('%Y-%m', day) AS month, SUM(amount) FROM t GROUP BY month",
    "ten largest": "SELECT payee, amount FROM t ORDER BY amount DESC LIMIT 10",
}


def build_table(row_count):
    generator = random.Random(0)
    indexes = range(row_count)
    columns = {
        "day": [f"2024-{generator.randint(1, 12):02}-{generator.randint(1, 28):02}" for _ in indexes],
        "payee": [f"Shop {generator.randrange(500)}" for _ in indexes],
        "city": [generator.choice(["Zürich", "Łódź", "Москва", "Leeds"]) for _ in indexes],
        "amount": [generator.randrange(100_000) / 100 for _ in indexes],
    }
    return Table(list(columns), list(columns.values()), [])


def run_plain_query(table, sql):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"CREATE TABLE t ({', '.join(table.columns)})")
        connection.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", zip(*table.values, strict=True))
        return connection.execute(sql).fetchall()


def measure_cpu_seconds(function, *args, **kwargs):
    start = time.process_time()
    function(*args, **kwargs)
    return time.process_time() - start


def main():
    table = build_table(int(sys.argv[1]) if len(sys.argv) > 1 else 200_000)
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory, "workspace")
        root.mkdir()
        workspace = Workspace(Draft(PathPolicy(root), BlobStore(Path(directory))))
        for name, sql in QUERIES.items():
            plain_seconds = measure_cpu_seconds(run_plain_query, table, sql)
            seconds = measure_cpu_seconds(run_query, workspace, sql, tables={"t": table})
            print(f"{name:22} {seconds:.2f} s, {seconds / plain_seconds:.1f} times plain SQLite")


if __name__ == "__main__":
    main()
