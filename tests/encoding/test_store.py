import copy

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from headstart.encoding.batch import Rows
from headstart.encoding.text import as_texts
from headstart.storage.memory import TaskStore, sorted_batch

NAMES = list("abcdef")
rows = st.lists(
    st.tuples(st.sampled_from(NAMES), st.integers(0, 5), st.integers(0, 99)),
    min_size=1,
    max_size=90,
)


def arrays(triples):
    names, keys, values = zip(*triples, strict=True)
    blank = Rows.unlabelled(np.array(values, np.float32)[:, None])
    return as_texts(pd.Series(names)), blank._replace(keys=np.array(keys, np.uint64))


def contents(store):
    batch = store.everything()
    return sorted(zip(batch.names[batch.owners], batch.rows.keys, batch.values[:, 0], strict=True))


@given(rows, st.lists(rows | st.sampled_from(NAMES), max_size=12), st.booleans())
def test_the_store_behaves_like_a_list(first, changes, keyed):
    def kept(triples):
        return list({row[:2]: row for row in triples}.values()) if keyed else triples

    store, plain = TaskStore(sorted_batch(*arrays(first), keyed)), kept(first)
    for change in changes:
        snapshot, before = copy.deepcopy(store), sorted(plain)
        if isinstance(change, str):
            store.remove(np.array([change], object))
            plain = [row for row in plain if row[0] != change]
        else:
            store.add(*arrays(change), keyed)
            plain = kept(plain + change)
        assert contents(store) == sorted(plain)
        assert contents(snapshot) == before
