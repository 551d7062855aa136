import numpy as np
import polars as pl
import pytest

from service.datasets import parts, store
from service.datasets.reading import read_rows
from tests.service.datasets.files import TABLE_FORMATS, read, written

pytestmark = pytest.mark.sqlite_only

FILES = {
    "csv": "*,ends,on,ok\n" + "".join(f"{n},{n / 4},2024-01-{n + 10},true\n" for n in range(11)),
    "conll": "\n".join("".join(f"w{n}{m} T\n" for m in range(n)) for n in (1, 2, 7, 1, 3)),
    "libsvm": "1\n" + "".join(f"{n % 2} {n + 1}:0.1 40:{n}.5\n" for n in range(10)),
}


@pytest.fixture(params=FILES)
def stored(request, service, monkeypatch):
    """A dataset that is stored in several parts, and its id."""
    monkeypatch.setattr(parts, "_LEAST_ROWS", 4)
    monkeypatch.setattr(parts, "_PART_BYTES", 0)
    dataset = read(FILES[request.param], request.param)
    return dataset, store.save_dataset(service.db, dataset, "parts").id


def contents(*datasets):
    return (
        [row for dataset in datasets for row in dataset.frame.rows(named=True)],
        [n for dataset in datasets if dataset.lengths is not None for n in dataset.lengths],
        [r for d in datasets if d.sparse is not None for r in d.sparse.toarray().tolist()],
    )


def test_a_dataset_comes_back_as_it_was_read(service, stored):
    dataset, dataset_id = stored
    loaded = store.load_dataset(service.db, dataset_id)
    assert contents(loaded) == contents(dataset)
    assert (loaded.columns, loaded.token) == (dataset.columns, dataset.token)
    assert contents(loaded.take(np.array([3, 1]))) == contents(dataset.take(np.array([3, 1])))


def test_only_the_columns_asked_for_are_loaded(service, stored):
    dataset, dataset_id = stored
    last = dataset.columns[-1].name
    loaded = store.load_dataset(service.db, dataset_id, [last, "absent"])
    assert loaded.frame.equals(dataset.frame[last].to_frame())
    assert loaded.column(last) == dataset.column(last)


def test_batches_add_up_to_the_dataset(service, stored):
    dataset, dataset_id = stored
    batches = list(store.dataset_batches(service.db, dataset_id, 3))
    assert contents(*batches) == contents(dataset)
    assert all(batch.n_rows <= 3 or len(batch) == 1 for batch in batches)


def test_a_preview_runs_across_parts(service, stored):
    dataset, dataset_id = stored
    everything = store.preview(service.db, dataset_id, 0, 100)
    assert len(everything) == dataset.n_rows
    assert store.preview(service.db, dataset_id, 5, 5) == everything[5:10]
    assert store.preview(service.db, dataset_id, 99, 5) == []


def test_every_float_comes_back_exactly(service):
    normal = np.random.default_rng(0).normal(size=25_000)
    frame = pl.DataFrame(
        {
            "decimals": normal.round(6),
            "gaps": pl.Series(normal.round(2)).scatter([0, 7], None),
            "one longer": pl.Series(normal.round(1)).scatter(7, 0.1 + 0.2),
            "one huge": pl.Series(normal.round(1)).scatter(7, 1e308),
            "full": normal,
        }
    )
    dataset_id = store.save_dataset(service.db, read(frame.write_csv()), "floats").id
    loaded = store.load_dataset(service.db, dataset_id).frame
    assert (loaded.schema, loaded.rows()) == (frame.schema, frame.rows())


@pytest.mark.parametrize("format", TABLE_FORMATS)
def test_a_table_of_over_a_thousand_columns_keeps_them_all(service, format):
    names = [f"c{n}" for n in range(1100)]
    rows = [(*(n + row / 4 for n in range(1099)), row == 1) for row in (1, 2)]
    dataset_id = store.save_dataset(service.db, read([names, *rows], format), "wide").id
    rules = {
        column.name: column.rule for column in store.get_dataset(service.db, dataset_id).columns
    }
    sent = read_rows(written([names, *rows], format), None, rules)
    for frame in (store.load_dataset(service.db, dataset_id).frame, sent):
        assert (frame.columns, frame.rows()) == (names, rows)
