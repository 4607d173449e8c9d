import numpy as np

from weathercam.recognition.datasets.samples import subsample_stratified


def test_subsampling_keeps_all_rows_of_a_rare_class():
    strata = np.array(["clear"] * 1000 + ["fog"] * 10)
    rows = subsample_stratified(strata, max_count=100)
    assert (len(rows), (strata[rows] == "fog").sum(), rows[0], rows[89]) == (100, 10, 0, 999)
