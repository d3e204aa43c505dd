"""The ASVspoof 5 metrics, on arrays. Higher scores mean bona fide, or target; rates are fractions."""

from spoofsmith.metrics.calibration import Calibration
from spoofsmith.metrics.costs import Costs
from spoofsmith.metrics.countermeasure import act_dcf, cllr, min_cllr, min_dcf
from spoofsmith.metrics.curves import eer
from spoofsmith.metrics.fusion import Fusion
from spoofsmith.metrics.tandem import min_tdcf, teer
from spoofsmith.metrics.verification import AsvRates, asv_rates, min_adcf, threshold_at_false_match_rate

__all__ = [
    "AsvRates",
    "Calibration",
    "Costs",
    "Fusion",
    "act_dcf",
    "asv_rates",
    "cllr",
    "eer",
    "min_adcf",
    "min_cllr",
    "min_dcf",
    "min_tdcf",
    "teer",
    "threshold_at_false_match_rate",
]
