"""Lists the files that each word occurs in: vonk submit inverted_index.py FOLDER"""

import re
import sys
from os.path import basename

from pyspark import SparkContext


def postings(file):
    path, text = file
    return [(word, basename(path)) for word in set(re.findall(r"\w+", text.lower()))]


def build(sc, folder):
    """Each word, with the names of its files."""
    return sc.wholeTextFiles(folder).flatMap(postings).groupByKey().mapValues(sorted)


if __name__ == "__main__":
    with SparkContext(appName="inverted index") as sc:
        for word, names in build(sc, sys.argv[1]).sortByKey().toLocalIterator():
            print(word, *names, sep="\t")
