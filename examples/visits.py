"""Groups Apache access logs into visits: vonk submit visits.py LOGS OUTPUT"""

import re
import sys
from collections import namedtuple
from datetime import datetime, timedelta

from pyspark import SparkContext

LINE = re.compile(r'(\S+) \S+ \S+ \[([^]]+)\] "\S+ (\S+) [^"]*" \d{3} \S+ "[^"]*" "([^"]*)"$')
GAP = timedelta(minutes=30)
Hit = namedtuple("Hit", "time path")
Visitor = namedtuple("Visitor", "address agent")


def parse(line, malformed):
    match = LINE.match(line)
    try:
        address, time, path, agent = match.groups() if match else ()
        yield Visitor(address, agent), Hit(datetime.strptime(time, "%d/%b/%Y:%H:%M:%S %z"), path)
    except ValueError:
        malformed.add(1)


def split_visits(hits):
    visit = []
    for hit in sorted(hits):
        if visit and hit.time - visit[-1].time >= GAP:
            yield visit
            visit = []
        visit.append(hit)
    yield visit


def describe(pair):
    visitor, hits = pair
    start, end = hits[0].time.isoformat(), hits[-1].time.isoformat()
    return "\t".join([*visitor, start, end, str(len(hits))])


if __name__ == "__main__":
    logs, output = sys.argv[1:]
    with SparkContext(appName="visits") as sc:
        malformed = sc.accumulator(0)
        hits = sc.textFile(logs).flatMap(lambda line: parse(line, malformed))
        hits.groupByKey().flatMapValues(split_visits).map(describe).saveAsTextFile(output)
        print(f"{malformed.value} malformed lines")
