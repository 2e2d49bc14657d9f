import pytest
from simulated import people
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import headstart as hs


def test_a_grid_search_finds_that_tasks_differ():
    X, y = people(16, 40, spread=2)
    grid, scorer = {"spread": [0.01, 1.0]}, hs.FewShotScorer("person", shots=16)
    search = GridSearchCV(hs.LearnedPriorLogistic("person"), grid, scoring=scorer, cv=GroupKFold(2))
    assert search.fit(X, y, groups=X.person).best_params_ == {"spread": 1.0}


def test_a_pipeline_scores_as_its_last_step_does():
    (X, y), model = people(8), hs.LearnedPriorLogistic("person")
    settings = {"groups": X.person, "cv": GroupKFold(2), "scoring": hs.FewShotScorer("person")}
    piped = cross_val_score(make_pipeline(FunctionTransformer(), model), X, y, **settings)
    assert piped.tolist() == cross_val_score(model, X, y, **settings).tolist()


def test_the_model_is_left_alone_and_its_own_tasks_refused(fitted):
    X, y = people(3, prefix="new")
    assert 0 < hs.FewShotScorer("person", 2, measure="accuracy", draws=1)(fitted, X, y) <= 1
    assert "new0" not in fitted.tasks_
    with pytest.raises(hs.InputError, match="GroupKFold"):
        hs.FewShotScorer("person")(fitted, *people(3))
    with pytest.raises(hs.InputError, match="more than 24 rows"):
        hs.FewShotScorer("person", 24)(fitted, X, y)


@pytest.mark.filterwarnings("error::headstart.NewLevelWarning")
def test_scoring_does_not_announce_the_new_levels_of_its_throwaway_copies():
    model, (X, y) = hs.LearnedPriorLogistic("person").fit(*people()), people(3, prefix="new")
    assert hs.FewShotScorer("person")(model, X.assign(colour="pink"), y) < 0
    with pytest.raises(hs.NewLevelWarning):
        model.adapt(X.assign(colour="pink"), y)
