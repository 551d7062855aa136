"""Public data sets, each as a training file, a test file and the name of the target."""

import gzip

from tests.shared_data import data_file


def lines_of(name):
    content = data_file(f"tables/{name}").read_bytes()
    return (gzip.decompress(content) if name.endswith(".gz") else content).splitlines(True)


def adult():
    test = b"".join(lines_of("adult-test.csv.gz")).replace(b"K.\n", b"K\n")
    return b"".join(lines_of("adult-train.csv.gz")), test, "income"


def letter():
    header, *rows = lines_of("letter-recognition.csv.gz")
    return b"".join([header, *rows[:16_000]]), b"".join([header, *rows[16_000:]]), "lettr"


def every_fifth(name, target):
    header, *rows = lines_of(name)
    kept = [row for number, row in enumerate(rows) if number % 5]
    return b"".join([header, *kept]), b"".join([header, *rows[::5]]), target


def ewt():
    return *(data_file(f"sequences/en_ewt-ud-{part}.conllu.gz") for part in ("dev", "test")), "upos"


SPLITS = {
    "titanic": lambda: every_fifth("titanic.csv", "Survived"),
    "adult": adult,
    "letter": letter,
    "housing": lambda: every_fifth("california-housing.csv.gz", "median_house_value"),
    "sms": lambda: every_fifth("sms-spam.csv.gz", "label"),
    "ewt": ewt,
}
