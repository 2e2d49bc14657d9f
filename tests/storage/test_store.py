import copy

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from headstart.data.batch import Rows, canonical
from headstart.data.vocabulary import Vocabulary
from headstart.storage.memory import MemoryStore

NAMES = list("abcdef")
rows = st.lists(
    st.tuples(st.sampled_from(NAMES), st.integers(0, 5), st.integers(0, 99)),
    min_size=1,
    max_size=90,
)


def batch_of(triples, keyed):
    names, keys, values = zip(*triples, strict=True)
    blank = Rows.unlabelled(np.array(values, np.float32)[:, None])
    tasks = np.unique(np.array(names, object), return_inverse=True)
    return canonical(*tasks, blank._replace(keys=np.array(keys, np.uint64)), keyed, True)


def add(store, new, keyed):
    def merged(held):
        both = held.joined(new)
        return canonical(both.names, both.owners, both.rows, keyed, True)

    store.update(new.names, merged)


def contents(store):
    batch = store.scan()
    return sorted(zip(batch.names[batch.owners], batch.rows.keys, batch.values[:, 0], strict=True))


@given(rows, st.lists(rows | st.sampled_from(NAMES), max_size=12), st.booleans())
def test_the_store_behaves_like_a_list(first, changes, keyed):
    def kept(triples):
        return list({row[:2]: row for row in triples}.values()) if keyed else triples

    store, plain = MemoryStore(batch_of(first, keyed), Vocabulary()), kept(first)
    for change in changes:
        snapshot, before = copy.deepcopy(store), sorted(plain)
        if isinstance(change, str):
            store.delete(np.array([change], object))
            plain = [row for row in plain if row[0] != change]
        else:
            add(store, batch_of(change, keyed), keyed)
            plain = kept(plain + change)
        assert contents(store) == sorted(plain)
        assert contents(snapshot) == before
