"""Try smooth effects and interactions beside the straight lines."""

from headstart.methods.transfer.fit.marginal import MarginalLoss
from headstart.methods.transfer.fit.mixed_model import fit_mixed_model
from headstart.methods.transfer.fit.training import Training, clear_gain, held_out_loss
from headstart.methods.transfer.mean import interactions, linear, smooth
from headstart.methods.transfer.model.parts import shared_scores


def learn_curves(training: Training) -> Training:
    """They cost one more fit together, so they are judged together."""
    if not training.allows_curves:
        return training
    sample, straight = training.sample, training.fit
    # The timeline has taken in whatever marked each period, such as an offer at a low price.
    lasting = [term for term in straight.mean if term.is_bounded]
    scores = straight.scores[-1]
    if len(lasting) < len(straight.mean):
        scores = shared_scores(lasting, sample.batch.values, sample.matrix)
    (loss := MarginalLoss(sample, scores, straight.own_variances)).review()
    proposals = [
        linear.propose(sample),
        smooth.propose(sample, training.sources.rng),
        interactions.propose(sample, loss.derivatives(0.0, slice(None))[0]),
    ]
    # Beside curves a slope is ill defined, so its errors would say nothing of the predictions'.
    curved = fit_mixed_model(sample, proposals)._replace(errors=straight.errors)
    gains = held_out_loss(sample, straight) - held_out_loss(sample, curved)
    return training.with_fit(sample, curved) if clear_gain(gains) else training
