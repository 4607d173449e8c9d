import numpy as np
import pytest
from sklearn.svm import SVC

from weathercam.recognition.classifiers.svm_tree import SvmTree, merge_classes
from weathercam.recognition.serialization import decode_npz, encode_npz

CENTRES = {"clear": (0, 0), "overcast": (5, 0), "fog": (5, 8), "rain": (-12, -12)}


def make_clusters(row_count=40, std=1.0, seed=0, centres=CENTRES):
    rng = np.random.default_rng(seed)
    labels = [name for name in centres for _ in range(row_count)]
    return np.array([centres[name] for name in labels]) + rng.normal(0, std, (len(labels), 2)), labels


def test_the_papers_table_1_gives_the_papers_tree():
    clear, overcast, fog, rain = range(4)
    distances = np.array([[0, 0.1265, 0.2506, 0.3171], [0, 0, 0.1287, 0.3465], [0, 0, 0, 0.4414], [0, 0, 0, 0]])
    assert merge_classes(distances + distances.T) == [
        ((clear, overcast, fog), (rain,)),
        ((clear, overcast), (fog,)),
        ((clear,), (overcast,)),
    ]


def test_separable_classes_are_classified():
    tree = SvmTree.fit(*make_clusters())
    vectors, labels = make_clusters(seed=1, std=0.5)
    probabilities = tree.predict_probabilities(vectors)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert [tree.classes[index] for index in probabilities.argmax(axis=1)] == labels == tree.predict_by_sign(vectors)


def test_a_node_agrees_with_scikit_learn():
    vectors, labels = make_clusters(std=3, centres={"a": (0, 0), "b": (4, 0)})
    standardized = (vectors - vectors.mean(axis=0)) / vectors.std(axis=0)
    expected = SVC(C=3, gamma=0.25).fit(standardized, labels).decision_function(standardized)
    assert SvmTree.fit(vectors, labels, c=3, gamma=0.5).nodes[0].svm.compute_margins(vectors) == pytest.approx(
        expected, abs=0.01
    )


def test_confidence_matches_accuracy():
    tree = SvmTree.fit(*make_clusters(300, std=4))
    vectors, labels = make_clusters(1000, std=4, seed=1)
    probabilities = tree.predict_probabilities(vectors)
    is_correct = np.array(tree.classes)[probabilities.argmax(axis=1)] == labels
    assert probabilities.max(axis=1).mean() == pytest.approx(is_correct.mean(), abs=0.04)


def test_rare_and_common_classes_have_equal_weight():
    vectors, labels = make_clusters(400, centres={"clear": (0, 0), "fog": (2, 0)})
    tree = SvmTree.fit(vectors[:440], labels[:440], gamma=0.2)
    assert tree.predict_probabilities([[1, 0]])[0] == pytest.approx([0.5, 0.5], abs=0.15)


def test_fit_accepts_one_row_per_class_and_a_constant_feature():
    tree = SvmTree.fit([[0, 7], [1, 7], [3, 7]], ["a", "b", "c"], c=10)
    assert tree.predict_probabilities([[0, 7], [1, 7], [3, 7]]).argmax(axis=1).tolist() == [0, 1, 2]


def test_fit_rejects_a_single_class():
    with pytest.raises(ValueError, match="two classes"):
        SvmTree.fit([[0], [1]], ["fog", "fog"])


def test_decisions_lead_to_the_class_and_attribute_the_deciding_feature():
    tree = SvmTree.fit(*make_clusters())
    decisions = tree.trace_decisions(CENTRES["clear"], "clear")
    assert [decision.rejected for decision in decisions] == [("rain",), ("fog",), ("overcast",)]
    assert np.prod([decision.probability for decision in decisions]) == pytest.approx(
        tree.predict_probabilities([(0, 0)]).max()
    )
    assert decisions[-1].attributions[0] > 5 * abs(decisions[-1].attributions[1])


def test_tree_round_trips_through_npz():
    vectors, labels = make_clusters()
    tree = SvmTree.fit(vectors, labels)
    loaded = SvmTree.from_arrays(decode_npz(encode_npz(tree.to_arrays())))
    assert loaded.classes == tree.classes
    assert np.array_equal(loaded.predict_probabilities(vectors), tree.predict_probabilities(vectors))
