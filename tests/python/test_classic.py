"""ai.onnx.ml: trees against a walk in Python, and the rest against results worked out by hand."""

import operator
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
import tenon
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper
from tenon import ort

TESTS = {
    "BRANCH_LEQ": operator.le,
    "BRANCH_LT": operator.lt,
    "BRANCH_GTE": operator.ge,
    "BRANCH_GT": operator.gt,
    "BRANCH_EQ": operator.eq,
    "BRANCH_NEQ": operator.ne,
}
NUMBERS = np.array([-np.inf, -2.5, -1e-42, -0.0, 0, 1, 1.0000001, 3, np.inf, np.nan], np.float32)


def model_of(op: str, given: Any, outputs: str = "y", **attributes: Any) -> bytes:
    """One node, whose input has the type of an array, or is described by a TypeProto."""
    if not isinstance(given, onnx.TypeProto):
        element = helper.np_dtype_to_tensor_dtype(given.dtype)
        given = helper.make_tensor_type_proto(element, [None] * given.ndim)
    node = helper.make_node(op, ["x"], outputs.split(), domain="ai.onnx.ml", **attributes)
    results = [onnx.ValueInfoProto(name=name) for name in outputs.split()]
    graph = helper.make_graph([node], "one", [helper.make_value_info("x", given)], results)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())


def columns(prefix: str, rows: list[dict[str, Any]]) -> dict[str, list[Any]]:
    return {prefix + key: [row[key] for row in rows] for key in rows[0]}


class Forest:
    """Random trees of uneven depth, with every kind of test on awkward numbers."""

    def __init__(self, trees: int, targets: int, per_leaf: int) -> None:
        self.random = np.random.default_rng(trees)
        self.targets, self.per_leaf = targets, per_leaf
        self.nodes: list[dict[str, Any]] = []
        self.weights: list[dict[str, Any]] = []
        self.roots = [self.grow(tree, tree % 14) for tree in range(trees)]

    def grow(self, tree: int, depth: int) -> int:
        index = len(self.nodes)
        node = {
            "treeids": tree,
            "nodeids": index,
            "featureids": int(self.random.integers(1, 5)),
            "modes": str(self.random.choice(list(TESTS))) if depth > 0 else "LEAF",
            "values": float(self.random.choice(NUMBERS)),
            "missing_value_tracks_true": int(self.random.integers(2)),
            "truenodeids": 0,
            "falsenodeids": 0,
        }
        self.nodes.append(node)
        if depth > 0:
            sides = self.random.permutation(["truenodeids", "falsenodeids"])
            node[sides[0]], node[sides[1]] = self.grow(tree, depth - 1), self.grow(tree, depth - 5)
        for i in range(self.per_leaf if depth <= 0 else 0):
            weight = float(self.random.integers(-99, 99))
            target = (tree + i) % self.targets
            self.weights.append(
                {"treeids": tree, "nodeids": index, "ids": target, "weights": weight}
            )
        return index

    def leaf(self, index: int, row: Any) -> int:
        while (node := self.nodes[index])["modes"] != "LEAF":
            x = float(row[node["featureids"]])
            is_missing = node["missing_value_tracks_true"] and np.isnan(x)
            passes = is_missing or TESTS[node["modes"]](x, node["values"])
            index = node["truenodeids" if passes else "falsenodeids"]
        return index

    def predict(self, row: Any, combine: Any) -> list[float]:
        leaves = {self.leaf(root, row) for root in self.roots}
        reached = [weight for weight in self.weights if weight["nodeids"] in leaves]
        return [
            combine([w["weights"] for w in reached if w["ids"] == target] or [0])
            for target in range(self.targets)
        ]

    def attributes(self) -> dict[str, Any]:
        lists = columns("nodes_", self.nodes) | columns("target_", self.weights)
        return {"n_targets": self.targets, **lists}


@pytest.mark.parametrize("backend", ["interpreter", "cpu:threads=1", "cpu:threads=3"])
@pytest.mark.parametrize(
    ("trees", "targets", "per_leaf", "aggregate"),
    [(1, 1, 1, sum), (99, 1, 1, sum), (101, 3, 1, sum), (16, 5, 2, sum), (3, 4, 1, max)],
)
def test_trees(backend: str, trees: int, targets: int, per_leaf: int, aggregate: Any) -> None:
    forest = Forest(trees, targets, per_leaf)
    x = forest.random.choice(NUMBERS, (43, 6))
    expected = np.array([forest.predict(row, aggregate) for row in x])
    kind = aggregate.__name__.upper()
    file = model_of("TreeEnsembleRegressor", x, aggregate_function=kind, **forest.attributes())
    model = tenon.load(file, backends=backend)
    for rows in (0, 1, 8, 43):
        assert_array_equal(model(x[:rows]), expected[:rows])
    assert_array_equal(model(np.tile(x, (60, 1))), np.tile(expected, (60, 1)))
    if trees > 1:
        with pytest.raises(tenon.Error, match="the input has 2"):
            model(x[:, :2])


STUMP = {
    "nodes_treeids": [0, 0, 0],
    "nodes_nodeids": [0, 1, 2],
    "nodes_featureids": [0, 0, 0],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
    "nodes_values": [0.0, 0.0, 0.0],
    "nodes_truenodeids": [1, 0, 0],
    "nodes_falsenodeids": [2, 0, 0],
    "class_treeids": [0, 0],
    "class_nodeids": [1, 2],
    "class_ids": [0, 0],
    "class_weights": [0.25, 0.75],
    "classlabels_strings": ["no", "yes"],
}
SIDES = np.array([[-1], [1]], np.float32)


def test_two_classes_share_one_score() -> None:
    labels, scores = tenon.load(model_of("TreeEnsembleClassifier", SIDES, "l s", **STUMP))(SIDES)
    assert labels.tolist() == ["no", "yes"]
    assert_array_equal(scores, [[0.75, 0.25], [0.25, 0.75]])
    margins = STUMP | {"class_weights": [-np.log(3), np.log(3)], "post_transform": "LOGISTIC"}
    _, scores = tenon.load(model_of("TreeEnsembleClassifier", SIDES, "l s", **margins))(SIDES)
    assert_allclose(scores, [[0.75, 0.25], [0.25, 0.75]], rtol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "leads back to itself"),
        ({"nodes_truenodeids": [7, 0, 0]}, "tree 0 has no node 7"),
        ({"nodes_nodeids": [0, 1, 1]}, "has node 1 twice"),
        ({"nodes_featureids": [0]}, "nodes_featureids has 1 items"),
        ({"nodes_modes": ["BRANCH", "LEAF", "LEAF"]}, "where a mode should be"),
        ({"class_ids": [0, 2]}, "out of range"),
    ],
)
def test_damaged_trees(change: dict[str, Any], message: str) -> None:
    with pytest.raises(tenon.Error, match=message):
        tenon.load(model_of("TreeEnsembleClassifier", SIDES, "l s", **STUMP | change))


WORDS = np.array(["b", "?", "a"], object)
ROW = np.array([[3, np.nan, -4]], np.float32)


@pytest.mark.parametrize(
    ("op", "x", "attributes", "expected"),
    [
        ("Scaler", SIDES, {"offset": [1.0], "scale": [2.0]}, [[-4], [0]]),
        ("Normalizer", np.array([[3, -4], [0, 0]]), {"norm": "L2"}, [[0.6, -0.8], [0, 0]]),
        (
            "Imputer",
            ROW,
            {"imputed_value_floats": [9.0], "replaced_value_float": np.nan},
            [[3, 9, -4]],
        ),
        ("FeatureVectorizer", SIDES, {"inputdimensions": [2]}, [[-1, 0], [1, 0]]),
        ("OneHotEncoder", WORDS, {"cats_strings": ["b", "a"]}, [[1, 0], [0, 0], [0, 1]]),
        ("CategoryMapper", WORDS, {"cats_strings": ["b", "a"], "cats_int64s": [5, 6]}, [5, -1, 6]),
        (
            "LabelEncoder",
            ROW,
            {"keys_floats": [np.nan, 3.0], "values_int64s": [1, 2]},
            [[2, 1, -1]],
        ),
        ("LabelEncoder", WORDS, {"classes_strings": ["a", "b"]}, [1, -1, 0]),
        ("LinearRegressor", SIDES, {"coefficients": [2.0], "intercepts": [1.0]}, [[-1], [3]]),
        ("SVMRegressor", SIDES, {"coefficients": [2.0], "rho": [1.0], "one_class": 1}, [[-1], [1]]),
    ],
)
def test_one_operator(op: str, x: Any, attributes: dict[str, Any], expected: Any) -> None:
    assert_allclose(tenon.load(model_of(op, x, **attributes))(x), expected, rtol=1e-6)


def test_zip_map_gives_dictionaries(tmp_path: Path) -> None:
    keys = ['"q"\n', "é"]
    x = np.array([[0.25, 0.75]], np.float32)
    file = model_of("ZipMap", x, classlabels_strings=keys)
    expected = [dict(zip(keys, [0.25, 0.75], strict=True))]
    session = ort.InferenceSession(file)
    assert session.get_outputs()[0].type == "seq(map(string,tensor(float)))"
    assert session.run(None, {"x": x}) == [expected]
    model = tenon.load(file)
    model.save(tmp_path / "maps.json")
    for same in (
        model.clone(),
        pickle.loads(pickle.dumps(model)),
        tenon.load(tmp_path / "maps.json"),
    ):
        assert same(x) == expected
    assert tenon.load(model_of("ZipMap", x, classlabels_int64s=[-7, 2]))(x) == [{-7: 0.25, 2: 0.75}]


def test_dict_vectorizer_takes_a_dictionary() -> None:
    values = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    given = helper.make_map_type_proto(TensorProto.STRING, values)
    model = tenon.load(model_of("DictVectorizer", given, string_vocabulary=["a", "b", "c"]))
    assert_array_equal(model(x={"c": 2.5, "a": 1, "other": 9}), [[1, 0, 2.5]])


@pytest.mark.parametrize(("form", "expected"), [("DENSE", [7, 5]), ("SPARSE", [0, 7, 0, 5])])
def test_cast_map(form: str, expected: list[int]) -> None:
    values = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    given = helper.make_map_type_proto(TensorProto.INT64, values)
    model = tenon.load(model_of("CastMap", given, map_form=form, max_map=4, cast_to="TO_INT64"))
    assert model({3: 5.5, 1: 7.0}).tolist() == [expected]
