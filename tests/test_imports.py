"""Imports point one way and never in a circle, type-only imports included."""

from collections import Counter
from graphlib import TopologicalSorter

import grimp
import pytest

# Each package's children, highest first. None may be left out.
LAYERS = {
    "headstart": "cli experiments evaluation report cluster meetings datasets reading methods core "
    "storage inference outcomes encoding data files records compute progress errors",
    "headstart.methods.transfer": "baselines classifier regressor estimator size pipeline explain "
    "adjust caution effects mean fit model",
}
MOST_MODULES = 12


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph("headstart", cache_dir=None)


@pytest.mark.parametrize("package", LAYERS)
def test_imports_point_down(graph, package):
    layers = [f"{package}.{name}" for name in LAYERS[package].split()]
    assert set(layers) == graph.find_children(package) - {"headstart.__main__"}
    for place, layer in enumerate(layers):
        for module in {layer} | graph.find_descendants(layer):
            for imported in graph.find_modules_directly_imported_by(module):
                higher = [each for each in layers[:place] if f"{imported}.".startswith(f"{each}.")]
                assert not higher, f"{module} imports {imported}"


def test_no_modules_import_each_other_in_a_circle(graph):
    """The package's own file loads nothing until a name is asked for."""
    modules = graph.modules - {"headstart"}
    imports = {each: graph.find_modules_directly_imported_by(each) & modules for each in modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(modules)


def test_no_folder_is_crowded(graph):
    files = [each for each in graph.modules if not graph.find_children(each)]
    folder, count = Counter(each.rpartition(".")[0] for each in files).most_common(1)[0]
    assert count <= MOST_MODULES, folder
