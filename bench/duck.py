"""wordcount, sort and join in DuckDB: WORKLOAD DATA OUTPUT SCALE."""

import json
import sys
import time
from pathlib import Path

import duckdb

LINES = "read_csv($path, header=false, delim='\x01', quote='', columns={'line': 'varchar'})"
ORDERS = "read_csv($orders, header=false, columns={'id': 'int8', 'who': 'int8', 'cents': 'int8'})"
USERS = "read_csv($users, header=false, columns={'who': 'int8', 'name': 'text', 'land': 'text'})"


def main(workload: str, data: str, output: str) -> list[float]:
    if workload == "join":
        query = (
            f"select sum(cents) from {ORDERS} join {USERS} using (who) group by land order by land"
        )
        files = {"orders": f"{data}/orders.txt", "users": f"{data}/users.txt"}
        return [total for (total,) in duckdb.execute(query, files).fetchall()]
    words = f"select unnest(string_split(line, ',')) as word from {LINES}"
    counts = f"select '(' || word || ',' || count(*) || ')' from ({words}) group by word"
    query, path = f"{counts} order by count(*) desc", data
    if workload == "sort":
        query, path = f"select line from {LINES} order by line[:10]", f"{data}/records.txt"
    Path(output).mkdir()
    save = f"copy ({query}) to $output (format csv, header false, quote '', delimiter '\x01')"
    duckdb.execute(save, {"path": path, "output": f"{output}/part-00000"})
    return []


if __name__ == "__main__":
    started = time.perf_counter()
    answer = main(*sys.argv[1:4])
    print(json.dumps({"seconds": time.perf_counter() - started, "answer": answer}))
