import pandas as pd
import pytest
from postgres import PASSWORD
from simulated import people

import headstart as hs
from headstart.cli import main

FIT = ["fit", "old.csv", "--task", "person", "--label", "buys", "--effort", "linear"]


@pytest.fixture(autouse=True)
def tables(run):
    for name, (X, y) in {"old": people(6), "new": people(2, 4, seed=1, prefix="new")}.items():
        X.assign(buys=y, day=range(len(X))).to_csv(f"{name}.csv", index=False)


def test_every_command_does_in_a_database_what_it_does_to_a_file(run, url, monkeypatch):
    monkeypatch.setenv("PEOPLE", url)
    said = {}
    for place in "file.headstart", "env:PEOPLE":
        said[place] = [
            run(*FIT, "--order", "day", "-o", place),
            run("adapt", place, "new.csv"),
            run("forget", place, "p0", "nobody"),
            run("refresh", place),
            run("predict", place, "new.csv", "--reasons"),
            run("suggest", place, "new.csv"),
            run("rank", place, "new.csv", "--for", "NEW0"),
            run("rank", place, "new.csv", "--for", "new9"),
            run("explain", place, "new1"),
            run("changes", place),
        ]
    shown = url.replace(PASSWORD, "***")
    for in_file, in_database in zip(*said.values(), strict=True):
        assert in_database.out == in_file.out
        assert "".join(in_database.err.split()) == "".join(
            in_file.err.replace("file.headstart", shown).split()
        )


def test_a_live_model_is_replaced_only_on_request(run, url):
    run(*FIT, "-o", "file")
    run("copy", "file", url)
    run("adapt", url, "new.csv", "-o", "more")
    assert len(hs.load("more").tasks_) == 8 and len(hs.connect(url).tasks_) == 6
    for words in [*FIT, "-o"], ["copy", "more"], ["refresh", "more", "-o"]:
        assert "use --overwrite" in run(*words, url, status=2).err
    run("copy", "more", url, "--overwrite")
    run("copy", url, "back")
    pd.testing.assert_frame_equal(hs.load("back").labels(), hs.load("more").labels())


def test_an_output_file_cannot_replace_a_database(run):
    run(*FIT, "-o", "sqlite:///a.csv")
    assert (
        "SQLite database"
        in run("predict", "sqlite:///a.csv", "new.csv", "-o", "a.csv", status=2).err
    )
    assert "SQLite database" in run(*FIT, "-o", "a.csv", status=2).err
    assert "No such file" in run(*FIT, "-o", "sqlite:///missing/a.db", status=2).err


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("URL", "invalid choice"),
        ("refresh model URL", "unrecognized"),
        ("predict model URL", "only a model"),
        ("predict model new.csv -o URL", "only a model"),
        ("refresh jdbc:URL", "is not a URL"),
        ("predict model 'URL'", "is not a URL"),
        ("refresh env:UNSET", "UNSET is not set"),
        ("refresh env:OTHER", "OTHER holds no URL"),
    ],
)
def test_misplaced_urls_show_no_password(words, said, capsys, monkeypatch):
    monkeypatch.setenv("OTHER", f"user=app password={PASSWORD}")
    with pytest.raises(SystemExit):
        main(words.replace("URL", f"postgresql://app:{PASSWORD}@127.0.0.1/db").split())
    assert said in (printed := capsys.readouterr().err) and PASSWORD not in printed
