"""The papers' experiments, written with the public interface alone."""

EXPERIMENTS = {
    "pairs": "Marx figure 1: naive Bayes from one source, on every ordered pair",
    "ensemble": "Marx figure 2: logistic regression from all the other tasks",
    "domains": "Marx figure 3: within and across the military and research groups",
    "best-source": "Marx figure 4: naive Bayes from the best and the worst source",
    "bitmap-one": "Zhang experiment 1: a more and a less related source",
    "bitmap-all": "Zhang experiment 2: all sources together",
    "find-source": "Our own aim: finding figure 4's best source from the few labels alone",
}
TAKE_A_TABLE = ("pairs", "ensemble", "best-source", "find-source")
